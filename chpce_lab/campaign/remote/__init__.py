"""Reaching a node: Dask's scheduler and workers, SSH, and calls to the node's agent."""
