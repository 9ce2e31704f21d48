"""Moving results between a store and other programs' files: import and export."""
