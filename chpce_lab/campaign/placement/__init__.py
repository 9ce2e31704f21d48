"""Which nodes, and which of their cores, each comparison gets."""
