"""The verdict table that `compare` returns: its columns, wording, formats and CI gate."""
