"""Reading the records of the observer (`native/observer/`) into plain data without secrets.

The keys are the fields of the dataclasses in `chpce_lab.diagnosis.observation`.
"""

OUTPUT = "chpce-observation"
"""Begins the name of each node's part of an observation among a trial's outputs."""
