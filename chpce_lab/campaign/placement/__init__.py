"""Placing comparisons on nodes and cores."""
