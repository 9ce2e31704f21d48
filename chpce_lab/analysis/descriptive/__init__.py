"""Selections and summaries of datasets, with no verdict: centres, scaling and profile tables."""
