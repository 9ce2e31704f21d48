"""The table and sentences of `ab`. They are apart from the campaign, so as not to load Dask."""
