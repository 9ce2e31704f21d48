"""Choosing the part of a store, and of a metric, that a page shows."""
