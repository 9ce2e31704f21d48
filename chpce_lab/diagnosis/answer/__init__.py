"""The answer of `chpce why`, as a table and as text."""
