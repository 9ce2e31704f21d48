"""Causes in where the workload keeps its files."""
