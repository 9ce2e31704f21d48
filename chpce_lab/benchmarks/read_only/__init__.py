"""The tools whose output can be imported, and that a study cannot name."""
