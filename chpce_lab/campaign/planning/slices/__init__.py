"""Choosing between sliced and ordinary rounds. docs/slices.md has the rules."""
