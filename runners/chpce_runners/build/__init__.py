"""Compiling bundled programs, for this node or for an emulated architecture."""
