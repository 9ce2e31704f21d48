"""The folder that holds results. docs/store.md describes its format.

`Store` reads one, and `writer.Writer` adds to one. The journal and the raw output are the record,
and `datasets` derives xarray datasets from them.
"""

from chpce_lab.store.store import Store, open_store

__all__ = ["Store", "open_store"]
