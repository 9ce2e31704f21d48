"""Summaries of one dataset, with no verdict: centres, scaling and tables of profiles."""
