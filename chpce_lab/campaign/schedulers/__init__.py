"""Batch schedulers: a class for each, and the jobs that Dask workers run in."""
