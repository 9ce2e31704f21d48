"""The statistics, on plain NumPy arrays. Nothing here knows of labels, tables or stores."""
