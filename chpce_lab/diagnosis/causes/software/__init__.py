"""Causes in the program, its libraries and its environment variables."""
