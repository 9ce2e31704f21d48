"""Causes in how ranks and other processes reach each other."""
