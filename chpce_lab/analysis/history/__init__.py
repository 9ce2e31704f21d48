"""`history`: every row of a store over time, with its steps. docs/history.md gives the method."""

from chpce_lab.analysis.history.dataset import history_dataset
from chpce_lab.analysis.history.gating import history_gate
from chpce_lab.analysis.history.pipeline import history
from chpce_lab.analysis.history.text import opening_sentences

__all__ = ["history", "history_dataset", "history_gate", "opening_sentences"]
