"""Table files as people save them: reading in batches, and writing CSV."""
