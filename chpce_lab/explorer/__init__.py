"""Widgets for a notebook: browsing a store, and running a study while the notebook stays free."""

from chpce_lab.explorer.browser import Explorer, explore
from chpce_lab.explorer.experiment import Experiment, start

__all__ = ["Experiment", "Explorer", "explore", "start"]
