"""The timed trials of one comparison, counted as the store counts them."""

from typing import Any, NamedTuple

from chpce_lab.store.journal import Record
from chpce_lab.store.records import Cell, unpacked


class Entry(NamedTuple):
    """A timed trial. `value` is None if it failed or lacks the tally's metric."""

    env: str
    succeeded: bool
    value: float | None


class Tally:
    """Keeps one headline value of each trial: that of `metric`, at `keys`."""

    def __init__(self, baseline: Cell) -> None:
        self._metrics = baseline.metrics
        self.metric, self.keys = "", dict[str, Any]()
        self._design = ""
        self._whole: list[Entry] = []
        self._round, self._in_round = "", list[Entry]()

    @property
    def entries(self) -> list[Entry]:
        """The trials of whole rounds, and of the round that is under way."""
        return self._whole + self._in_round

    def add_stored(self, env: str, trial: Record) -> None:
        """Add a trial that the store counts."""
        self._design = trial.get("design", "rounds")
        self._whole.append(self._entry(env, trial))

    def add(self, env: str, trial: Record) -> None:
        """Add a trial that has just run."""
        if trial["design"] != self._design:  # Ordinary rounds replace the sliced ones.
            self._design, self._whole = trial["design"], []
        if trial["round"] != self._round:  # What is left belongs to a round that was broken off.
            self._round, self._in_round = trial["round"], []
        self._in_round.append(self._entry(env, trial))
        if len(self._in_round) == trial["round_size"]:
            self._whole += self._in_round
            self._in_round = []

    def end(self) -> None:
        """Drop the round that was under way, which the store does not count either."""
        self._in_round = []

    def _entry(self, env: str, trial: Record) -> Entry:
        if trial["status"] != "ok":
            return Entry(env, False, None)
        found = [(name, dict(at), value) for name, value, at, _ in map(unpacked, trial["values"])]
        known = [each for each in found if each[0] in self._metrics]
        if known and not self.metric:
            self.metric, self.keys, _ = max(known, key=lambda each: self._rank(*each[:2]))
        wanted = (value for name, at, value in found if (name, at) == (self.metric, self.keys))
        return Entry(env, True, next(wanted, None))

    def _rank(self, name: str, keys: dict[str, Any]) -> tuple[bool, bool]:
        metric = self._metrics[name]
        return metric["headline"], all(keys.get(k) in at for k, at in metric["headline_at"].items())
