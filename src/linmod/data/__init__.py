"""Sources of row batches: frames and files, and the example data."""
