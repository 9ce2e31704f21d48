"""A study's nodes, and the environments and programs that are ready on each."""
