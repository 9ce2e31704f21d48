"""Observing one job, without a study."""

from chpce_lab.diagnosis.observed import read_observation
from chpce_runners.execution.observing import run_observed


def observe(run, job):
    """Return the Observation of a job that `run` turns into an Outcome."""
    outcome = run_observed(run, job, "a key")
    assert outcome.status == "ok", (outcome.reason, outcome.outputs)
    return read_observation(outcome.outputs, outcome.seconds)
