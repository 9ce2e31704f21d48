"""A file for each of the explorer's tabs."""
