"""Tables: reading files in batches, formulas, and the coding of columns."""
