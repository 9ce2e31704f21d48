"""Tables of results in CSV, TSV or xlsx files: their layout, and how they are read."""
