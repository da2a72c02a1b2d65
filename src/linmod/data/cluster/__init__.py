"""Rows that Dask's workers read for themselves. Importing its modules loads Dask."""
