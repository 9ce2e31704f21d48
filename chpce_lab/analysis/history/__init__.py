"""`history`: every row of a store over time, with its steps. docs/history.md gives the method."""

from chpce_lab.analysis.history.gating import history_gate
from chpce_lab.analysis.history.pipeline import history

__all__ = ["history", "history_gate"]
