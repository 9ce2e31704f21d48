"""The folder that holds results: its journal, its raw output and its datasets."""

from chpce_lab.store.store import Store, open_store

__all__ = ["Store", "open_store"]
