"""Batch schedulers: Slurm's commands, and the jobs that Dask workers run in."""
