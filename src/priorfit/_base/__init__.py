"""What every layer shares: errors, checks, threads, kernels, progress, text and files."""
