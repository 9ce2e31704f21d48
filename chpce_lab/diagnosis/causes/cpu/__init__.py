"""Causes in which CPUs the workload gets, and what they can do."""
