"""Notebook widgets that browse a store, and that run a study in the background."""

from chpce_lab.explorer.browser import Explorer, explore
from chpce_lab.explorer.live.experiment import Experiment, start

__all__ = ["Experiment", "Explorer", "explore", "start"]
