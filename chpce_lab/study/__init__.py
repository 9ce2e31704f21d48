"""The study file, its validation, and the plan of trials."""

from chpce_lab.study.loader import Study, load_study

__all__ = ["Study", "load_study"]
