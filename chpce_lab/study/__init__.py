"""The study file and its validation. `load_study` is the entry point."""

from chpce_lab.study.loader import Study, load_study

__all__ = ["Study", "load_study"]
