"""A benchmark's results as xarray datasets, and their NetCDF copies."""
