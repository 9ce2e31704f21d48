"""The steps of `compare`, in order: sources, contrasts, pairing, verdicts."""

from chpce_lab.analysis.comparison.pipeline import compare

__all__ = ["compare"]
