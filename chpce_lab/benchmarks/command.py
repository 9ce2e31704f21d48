"""The user's own program, with metrics that regular expressions pick from its output."""

import re
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path, PurePosixPath
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, ConfigDict, Field, model_validator

from chpce_lab.benchmarks.base import (
    Benchmark,
    Metric,
    MpiParameters,
    Reading,
    Strict,
    Task,
    Value,
)
from chpce_lab.benchmarks.common.arguments import Names, Words
from chpce_lab.benchmarks.common.inputs import read_inputs
from chpce_lab.benchmarks.common.placeholders import fill, placeholders
from chpce_lab.errors import EntryError, suggest
from chpce_runners.jobs import Layout, Step
from chpce_runners.programs import Program

_OF_LAYOUT = ("threads", "ranks", "threads_per_rank")
_SCRIPTS = (".sh", ".bash", ".py", ".pl", ".rb", ".jl", ".R", ".lua", ".jar", ".so")
_COLOUR_CODE = re.compile(r"\x1b\[[0-9;]*[A-Za-z]")


def _valid_regex(pattern: str) -> str:
    try:
        groups = re.compile(pattern).groups
    except (re.error, OverflowError, RecursionError) as error:
        raise ValueError(f"This is no regular expression: {error}. Correct it.") from None
    if groups != 1:
        raise ValueError(
            f"The expression has {groups} groups and needs one, around the number, "
            r"as in 'elapsed (\S+)'. Write others as (?:...)."
        )
    return pattern


def _inside_scratch(name: str) -> str:
    if not name or name.startswith("/") or ".." in name.split("/") or re.search(r"[*?[]", name):
        raise ValueError("Name one file in the trial's working folder, by its relative path.")
    return str(PurePosixPath(name))


Regex = Annotated[str, AfterValidator(_valid_regex)]


class MetricRule(Strict):
    """Where a metric stands in the output. The last match counts."""

    regex: Regex
    better: Literal["higher", "lower"]
    unit: str = ""
    file: Annotated[str, AfterValidator(_inside_scratch)] | None = None
    headline: bool = True


class CommandParameters(MpiParameters):
    """Any further key is the user's own parameter, which the command must use as `{name}`."""

    model_config = ConfigDict(extra="allow")

    command: Annotated[Words, Field(min_length=1)]
    metrics: dict[str, MetricRule] = Field(default_factory=dict)
    mpi: bool = False
    ranks_regex: Regex | None = None
    inputs: Names = ()
    build: Words = ()

    @property
    def own(self) -> dict[str, Any]:
        return self.model_extra or {}

    def identity(self) -> dict[str, Any]:
        """Other rules can be applied to the stored output, if it holds the files that they read."""
        files = sorted({rule.file for rule in self.metrics.values() if rule.file})
        return super().identity() | {"metrics": files, "ranks_regex": None}

    @model_validator(mode="before")
    @classmethod
    def _no_stray_keys(cls, entry: Any) -> Any:
        if not isinstance(entry, dict):
            return entry
        used = placeholders([str(entry.get("command")), str(entry.get("build"))])
        used |= set(
            re.findall(r"\{'(\w+)': None\}", str([entry.get("command"), entry.get("build")]))
        )
        own = {key: value for key, value in entry.items() if key not in cls.model_fields}
        for key, value in own.items():
            if key not in used:
                remedy = suggest(key, [*cls.model_fields, *used])
                reason = f"This is no setting, and the command does not use it as {{{key}}}."
                raise EntryError((key,), f"{reason} {remedy}")
            if not isinstance(value, bool | int | float | str):
                raise EntryError((key,), "A parameter is one value, or a list of values to sweep.")
        return entry | {key: _typed(value) for key, value in own.items()}

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        for key, words, known in (
            ("command", self.command[:1], [*self.own]),
            ("command", self.command[1:], [*self.own, *_OF_LAYOUT]),
            ("build", self.build, [*self.own]),
        ):
            for name in sorted(placeholders(words) - set(known)):
                remedy = f"{suggest(name, known)} For the braces themselves, write {{{{{name}}}}}."
                raise EntryError((key,), f"Nothing fills {{{name}}} here. {remedy}")
        for key in ("threads_per_rank", "launcher", "ranks_regex"):
            if key in self.model_fields_set and not self.mpi:
                raise EntryError((key,), "This applies to MPI programs only. Add `mpi: true`.")
        return self


def _typed(value: Any) -> Any:
    """Make a number of text only if it prints the same again, so that 007 stays 007."""
    for kind in (int, float):
        with suppress(ValueError):
            if isinstance(value, str) and str(kind(value)) == value and value[-1].isdigit():
                return kind(value)
    return value


class Command(Benchmark[CommandParameters]):
    parameters_type = CommandParameters
    optional = False

    def metrics(self) -> Mapping[str, Metric]:
        rules = self.parameters.metrics
        if not rules:
            return {"wall_time": Metric("s", "lower", headline=True, wall_clock=True)}
        return {name: Metric(rule.unit, rule.better, rule.headline) for name, rule in rules.items()}

    def program(self, study_folder: Path) -> Program:
        given = self.parameters
        (executable,) = fill(given.command[:1], given.own)
        names = list(given.inputs)
        remedy = "Install it on the node, or give its path, such as ./solver beside the study file."
        if "/" in executable and not executable.startswith(("/", "~")):
            if given.build:
                remedy = "Check that `build` makes it, or list it under `inputs`."
            else:
                names.append(executable)
                if ".." in executable.split("/"):
                    executable = f"./{Path(executable).name}"
        inputs, build = read_inputs(study_folder, names), fill(given.build, given.own)
        # Not every file among the arguments: an output would change the hash with each run.
        words = (word for word in given.command[1:] if not placeholders([word]))
        scripts = tuple(word for word in words if word.startswith("/") and word.endswith(_SCRIPTS))
        return Program(
            executable, inputs, build, given.mpi, given.launcher, remedy, scripts=scripts
        )

    def layout(self, threads: int) -> Layout:
        return super().layout(threads) if self.parameters.mpi else Layout(1, threads)

    def task(self, executable: str, layout: Layout) -> Task:
        given = self.parameters
        values = given.own | {name: getattr(layout, name) for name in _OF_LAYOUT}
        step = Step((executable, *fill(given.command[1:], values)), mpi=given.mpi)
        return Task((step,), collect=tuple(r.file for r in given.metrics.values() if r.file))

    def read(self, outputs: Mapping[str, str]) -> Reading:
        values = []
        for name, rule in self.parameters.metrics.items():
            found = _last_match(rule.regex, outputs, rule.file)
            if found is None and not rule.headline:
                continue
            if found is None:
                place = rule.file or "the output"
                return Reading(problem=f"nothing in {place} matches the regex of {name}")
            try:
                # Fortran writes exponents with a D.
                values.append(Value(name, float(found.upper().replace("D", "E")), rule.unit))
            except ValueError:
                return Reading(problem=f"the regex of {name} found {found[:40]!r}, not a number")
        if not self.parameters.ranks_regex:
            return Reading(values)
        ranks = _last_match(self.parameters.ranks_regex, outputs, None) or ""
        if not re.fullmatch(r"\d{1,9}", ranks):
            return Reading(problem="ranks_regex finds no rank count in the output")
        return Reading(values, ranks=int(ranks))


def _last_match(pattern: str, outputs: Mapping[str, str], file: str | None) -> str | None:
    for name in [file] if file else ["stdout", "stderr"]:
        text = _COLOUR_CODE.sub("", outputs.get(name, "")).replace("\r\n", "\n")
        if matches := re.findall(pattern, text, re.MULTILINE):
            return str(matches[-1])
    return None
