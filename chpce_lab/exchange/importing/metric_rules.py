"""Reading any program's log with the rules of a study's `metrics`."""

import json
import re
from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property, lru_cache
from pathlib import Path, PurePosixPath
from typing import Annotated, Any

from pydantic import AfterValidator, Field

from chpce_lab.benchmarks.command import Command, CommandParameters, MetricRule, Regex
from chpce_lab.exchange.labels import checked_name
from chpce_lab.fields import Strict
from chpce_lab.readers import Run
from chpce_lab.readers.files import Unreadable, decode, load
from chpce_lab.readers.jobs import FLUX_FAILURE, JOB_KILLED, job_failure
from chpce_lab.readers.prefixes import ever_barer
from chpce_lab.readers.runs import pieces

_TOOL = "command"


def _compiles(pattern: str) -> str:
    try:
        re.compile(pattern)
    except (re.error, OverflowError, RecursionError) as error:
        raise ValueError(f"This is no regular expression: {error}. Correct it.") from None
    return pattern


def _usable_names(metrics: dict[str, MetricRule]) -> dict[str, MetricRule]:
    for name in metrics:
        checked_name(name.replace("-", "_"), "metric")
    return metrics


class MetricRules(Strict):
    """`metrics` and `ranks_regex` as in a study, and the line with which each run begins."""

    metrics: Annotated[dict[str, MetricRule], AfterValidator(_usable_names)] = Field(
        default_factory=dict
    )
    ranks_regex: Regex | None = None
    run_start: Annotated[str, AfterValidator(_compiles)] | None = None


class RuleReader:
    """Applies `MetricRules` to logs."""

    def __init__(self, rules: MetricRules) -> None:
        self._rules = rules

    def other_files(self, log: Path) -> dict[str, str]:
        """Return the text of the files that the rules name, which lie beside the log."""
        names = [rule.file for rule in self._rules.metrics.values() if rule.file]
        folder = log.parent
        if len(names) == len(self._rules.metrics):
            # No rule reads a log, so the first rule's file stands for the run.
            parts = PurePosixPath(names[0]).parts
            if log.parts[-len(parts) :] != parts:
                raise Unreadable(f"the metrics are read from files named {names[0]}")
            folder = log.parents[len(parts) - 1]
        texts = {}
        for name in dict.fromkeys(names):
            try:
                texts[name] = decode(load(folder / name))
            except Unreadable:
                texts[name] = ""  # Its metric is then reported as missing.
        return texts

    def runs(self, log: str, files: Mapping[str, str]) -> list[Run]:
        """Return the runs in a log, or raise `Unreadable` if no rule matches anything."""
        text, most = log, (0, False)
        # A rule may be written for the program's own output, or for the log with its prefixes.
        for bare in ever_barer(log):
            start = self._rules.run_start
            starts = not start or bool(re.search(start, bare, re.MULTILINE))
            if (matched := (len(self._matches(bare, files)), starts)) > most:
                text, most = bare, matched
            if most == (len(self._rules.metrics), True):
                break
        if not most[0]:
            raise Unreadable(f"nothing in it matches the regex of {', '.join(self._rules.metrics)}")
        if not self._rules.run_start:
            return [self._run(text, files, "")]
        (_, preamble), *parts = pieces(text, self._rules.run_start)
        if not parts:
            raise Unreadable("no line in it matches the regex for the start of a run")
        # Flux reports a failure above the job's output.
        above = [""] * (len(parts) - 1) + [preamble]
        return [self._run(part, files, top) for (_, part), top in zip(parts, above, strict=True)]

    @cached_property
    def _command(self) -> Command:
        ranks = {"mpi": True, "ranks_regex": regex} if (regex := self._rules.ranks_regex) else {}
        entry = {"command": [_TOOL], "metrics": self._rules.metrics, **ranks}
        return Command(CommandParameters.model_validate(entry))

    def _run(self, text: str, files: Mapping[str, str], preamble: str) -> Run:
        reading = self._command.read({**files, "stdout": text})
        repeated = [name for name, times in self._matches(text, files).items() if times > 1]
        run = Run(
            benchmark=_TOOL,
            values=reading.values,
            metrics=self._command.metrics(),
            problem=reading.problem,
            ranks=reading.ranks,
        )
        if repeated and not self._rules.run_start:
            note = (
                f"the regex of {repeated[0]} matches several times, and the last match counts; "
                "if the file holds several runs, pass --run-start"
            )
            run = replace(run, note=note)
        if failure := FLUX_FAILURE.search(preamble + text) or JOB_KILLED.search(text):
            run = replace(run, problem=job_failure(failure), whole=not reading.problem)
        return run

    def _matches(self, text: str, files: Mapping[str, str]) -> dict[str, int]:
        """Return how often each rule matches, for those that do."""
        counts = {
            name: len(re.findall(rule.regex, files.get(rule.file or "", text), re.MULTILINE))
            for name, rule in self._rules.metrics.items()
        }
        return {name: times for name, times in counts.items() if times}


def reader_of(rules: Mapping[str, Any]) -> RuleReader:
    """Return the reader for rules in the plain form in which they are stored."""
    return _reader(json.dumps(rules))


@lru_cache(maxsize=64)
def _reader(rules: str) -> RuleReader:
    return RuleReader(MetricRules.model_validate_json(rules))
