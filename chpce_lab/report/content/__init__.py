"""The sentences and tables of the pages."""
