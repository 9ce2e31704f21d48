"""Causes in how the kernel treats the workload."""
