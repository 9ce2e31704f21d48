"""Two real environments, what differs between them, and what each change does to that."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path

import yaml

from chpce_lab.diagnosis.causes import Side
from chpce_lab.diagnosis.changes import apply
from chpce_lab.diagnosis.differences import differences
from chpce_lab.study.environments import read_environments
from chpce_runners.changes import borrowed_files
from chpce_runners.execution.block import probe_environment, run_once
from chpce_runners.jobs import Job, Step
from support.observing import observe

BARE = {"runtime": "baremetal"}
# It depends on the other tests that run at the same time.
_OF_THE_MOMENT = "contention"


def wrapper(script):
    """Return an environment of which the study tells nothing. The script ends with the command."""
    return {"runtime": "command", "prefix": ["sh", "-ec", f'{script} "$@"', "sh"]}


def job(*argv):
    return Job((Step(tuple(map(str, argv))),), bind=False, timeout=120)


@dataclass
class Pair:
    node: object
    job: Job
    slow: dict
    fast: dict

    def __post_init__(self):
        self.specs = self._read(self.slow)
        self.sides = {name: self._side(name, spec) for name, spec in self.specs.items()}
        self.found = self._differences()
        for difference in self.found:  # For the report of a failure.
            print(difference.score, difference.text("fast", "slow"), difference.remedy)

    @property
    def keys(self):
        return [difference.key for difference in self.found]

    def __getitem__(self, key):
        assert key in self.keys
        return self.found[self.keys.index(key)]

    def closing(self, key):
        """Return which of the difference's changes it has, after checking that each removes it."""
        difference, ways = self[key], []
        for way, name in (("undo", "slow"), ("impose", "fast")):
            if change := getattr(difference, way):
                self._check_gone(key, name, apply(self.specs, name, [change]))
                ways.append(way)
        if lines := difference.remedy.study:
            self._check_gone(key, "slow", self._read(self.slow | yaml.safe_load(lines))["slow"])
            ways.append("remedy")
        assert bool(difference.untestable) != difference.testable
        return " ".join(ways)

    def left_after_undoing(self, keys):
        """Undo several differences at once, and return those that are still there."""
        left = self._left("slow", apply(self.specs, "slow", [self[key].undo for key in keys]))
        return [key for key in keys if key in left]

    def _check_gone(self, key, name, spec):
        assert key not in self._left(name, spec), spec.settings

    def _left(self, name, spec):
        if borrowed_files(spec.settings.changes):
            self.node.call(probe_environment, spec)
        return [each.key for each in self._differences(**{name: self._side(name, spec)})]

    def _read(self, slow):
        return read_environments({"fast": self.fast, "slow": slow}, Path("/"))

    def _side(self, name, spec):
        return Side.of(name, observe(partial(self.node.call, run_once, spec), self.job), spec)

    def _differences(self, **changed):
        found = differences(**self.sides | changed)
        return [difference for difference in found if difference.kind != _OF_THE_MOMENT]
