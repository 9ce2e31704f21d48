"""The warnings of a verdict table: noise, weak rows, disturbed nodes and missing results."""
