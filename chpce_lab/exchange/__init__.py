"""Moving results into and out of a store: import, export, merge, and reading again."""
