"""Verdicts and summaries. docs/statistics.md gives the method."""
