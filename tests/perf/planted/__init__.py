"""Slowdowns with known causes, on which why_score.py scores `chpce why`."""
