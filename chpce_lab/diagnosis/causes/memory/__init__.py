"""Causes in how much memory the workload gets, and of what kind."""
