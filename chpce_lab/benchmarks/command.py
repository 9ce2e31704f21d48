"""The user's own program, with metrics that regular expressions pick from its output."""

import os
import re
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import suppress
from pathlib import Path, PurePosixPath
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    ConfigDict,
    Field,
    ValidationInfo,
    model_serializer,
    model_validator,
)

from chpce_lab.benchmarks.base import (
    Benchmark,
    Metric,
    MpiParameters,
    Reading,
    Strict,
    Task,
    Value,
)
from chpce_lab.benchmarks.common.inputs import read_inputs
from chpce_lab.benchmarks.common.placeholders import fill, placeholders
from chpce_lab.errors import EntryError, suggest
from chpce_lab.fields import Names, Words
from chpce_lab.readers.detection import find_runs
from chpce_lab.readers.files import Unreadable
from chpce_lab.readers.precision import step_of
from chpce_runners.jobs import Layout, Step
from chpce_runners.launchers.srun import names_srun
from chpce_runners.programs import Program
from chpce_runners.system.capture import parts_of

_OF_LAYOUT = ("threads", "ranks", "threads_per_rank")
_OF_MPI = ("threads_per_rank", "launcher", "ranks_regex")
_SCRIPTS = (".sh", ".bash", ".py", ".pl", ".rb", ".jl", ".R", ".lua", ".jar", ".so")
_PROGRAM_NAME = re.compile(r"(?<![\w.+/=$-])(?:\.?/)?[\w.+][\w.+/-]*(?![\w.+/=-])")
_MOST_WRAPPED = 32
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
    step: Annotated[float, Field(ge=0, allow_inf_nan=False)] | None = None
    """The number's resolution, if it is not its last printed digit. 0 is an exact count."""

    @model_serializer(mode="wrap")
    def _without_unset_step(self, dump: Callable[[Self], dict[str, Any]]) -> dict[str, Any]:
        """Keep a rule equal to its stored form from before `step`, which is not a changed rule."""
        return {key: v for key, v in dump(self).items() if key != "step" or v is not None}


class CommandParameters(MpiParameters):
    """Any further key is the user's own parameter, which the command must use as `{name}`."""

    model_config = ConfigDict(extra="allow")

    command: Annotated[Words, Field(min_length=1)]
    metrics: dict[str, MetricRule] = Field(default_factory=dict)
    mpi: bool = False
    ranks_regex: Regex | None = None
    inputs: Names = ()
    build: Words = ()
    run_in: Annotated[str, Field(pattern=r"^[^\x00]+$")] | None = None

    @property
    def own(self) -> dict[str, Any]:
        """The user's own parameters."""
        return self.model_extra or {}

    @property
    def _metric_files(self) -> list[str]:
        return sorted({rule.file for rule in self.metrics.values() if rule.file})

    def identity(self) -> dict[str, Any]:
        """Other rules can be applied to the stored output, if it holds the files that they read."""
        return super().identity() | {"metrics": self._metric_files, "ranks_regex": None}

    @model_validator(mode="before")
    @classmethod
    def _no_stray_keys(cls, entry: Any, info: ValidationInfo) -> Any:
        # A stored cell has one environment's command, which need not use every parameter.
        if not isinstance(entry, dict) or info.context == "stored":
            return entry
        commands = str([entry.get(key) for key in ("command", "build", "by_env")])
        used = placeholders([commands]) | set(re.findall(r"\{'(\w+)': None\}", commands))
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
        commands = {("by_env", env, "command"): own.command for env, own in self.by_env.items()}
        for place, words in [*commands.items(), (("command",), self.command)]:
            _check_placeholders(place, (words or ())[:1], [*self.own])
            _check_placeholders(place, (words or ())[1:], [*self.own, *_OF_LAYOUT])
        _check_placeholders(("build",), self.build, [*self.own])
        of_mpi: list[tuple[str, ...]] = [
            *((key,) for key in _OF_MPI if key in self.model_fields_set),
            *(("by_env", env, "launcher") for env, own in self.by_env.items() if own.launcher),
        ]
        if of_mpi and not self.mpi:
            raise EntryError(of_mpi[0], "This applies to MPI programs only. Add `mpi: true`.")
        if self.run_in and (self.inputs or self.build or self._metric_files):
            raise EntryError(
                ("run_in",),
                "`inputs`, `build` and a metric's `file` belong to the scratch folder, which the "
                "command does not run in. Remove them, or `run_in`.",
            )
        return self


def _check_placeholders(place: tuple[str, ...], words: Sequence[str], known: list[str]) -> None:
    if unknown := placeholders(words) - set(known):
        name = min(unknown)
        remedy = f"{suggest(name, known)} For the braces themselves, write {{{{{name}}}}}."
        raise EntryError(place, f"Nothing fills {{{name}}} here. {remedy}")


def _typed(value: Any) -> Any:
    """Make a number of text only if it prints the same again, so that 007 stays 007."""
    for kind in (int, float):
        with suppress(ValueError):
            if isinstance(value, str) and str(kind(value)) == value and value[-1].isdigit():
                return kind(value)
    return value


class Command(Benchmark[CommandParameters]):
    """A command of the user's. Without `metrics`, its wall time is measured."""

    description = "Your own program"
    parameters_type = CommandParameters
    optional = False
    turns = "stop and continue"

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
        run_in = given.run_in or ""
        if run_in and not run_in.startswith("~"):
            run_in = os.path.normpath(study_folder / run_in)
        if run_in:
            remedy = "Install it on the node, or give its path, such as ./solver in that folder."
        elif "/" in executable and not executable.startswith(("/", "~")):
            if given.build:
                remedy = "Check that `build` makes it, or list it under `inputs`."
            else:
                names.append(executable)
                if ".." in executable.split("/"):
                    executable = f"./{Path(executable).name}"
        inputs, build = read_inputs(study_folder, names), fill(given.build, given.own)
        # Not every file among the arguments: an output would change the hash with each run.
        words = [word for word in given.command[1:] if not placeholders([word])]
        scripts = [w for w in words if w.endswith(_SCRIPTS) and (run_in or w.startswith("/"))]
        # The arguments are only a guess at the MPI program, so a named mpiexec goes before them.
        guess_mpi = given.mpi and names_srun(given.launcher or "srun")
        wrapped = _PROGRAM_NAME.findall(" ".join(given.command[1:])) if guess_mpi else []
        return Program(
            executable,
            inputs,
            build,
            given.mpi,
            given.launcher,
            remedy,
            scripts=tuple(scripts),
            run_in=run_in,
            wrapped=tuple(dict.fromkeys(wrapped))[:_MOST_WRAPPED],
            failure_hint="" if run_in else _unshipped_hint(words, inputs, study_folder),
        )

    def layout(self, threads: int) -> Layout:
        return super().layout(threads) if self.parameters.mpi else Layout(1, threads)

    def task(self, executable: str, layout: Layout) -> Task:
        given = self.parameters
        values = given.own | {name: getattr(layout, name) for name in _OF_LAYOUT}
        step = Step((executable, *fill(given.command[1:], values)), mpi=given.mpi)
        return Task((step,), collect=tuple(r.file for r in given.metrics.values() if r.file))

    def read(self, outputs: Mapping[str, str]) -> Reading:
        values, notes = [], []
        for name, rule in self.parameters.metrics.items():
            found = _last_match(rule.regex, outputs, rule.file)
            if cut := _cut_before_match(rule, outputs):
                if found is not None or rule.headline:
                    return Reading(problem=f"the last match of {name} may be in the cut of {cut}")
                notes.append(f"{name} may be in the cut of {cut}")
            if found is None and not rule.headline:
                continue
            if found is None:
                place = rule.file or "the output"
                return Reading(problem=f"nothing in {place} matches the regex of {name}")
            text = found.upper().replace("D", "E")  # Fortran writes exponents with a D.
            try:
                number, step = float(text), step_of(text) if rule.step is None else rule.step
            except ValueError:
                return Reading(problem=f"the regex of {name} found {found[:40]!r}, not a number")
            values.append(Value(name, number, rule.unit, step=step))
        if not self.parameters.ranks_regex:
            is_alone = self.parameters.mpi and _ran_alone(outputs)
            return Reading(values, ranks=1 if is_alone else None, note="; ".join(notes))
        ranks = _last_match(self.parameters.ranks_regex, outputs, None) or ""
        if not re.fullmatch(r"\d{1,9}", ranks):
            return Reading(problem="ranks_regex finds no rank count in the output")
        return Reading(values, ranks=int(ranks), note="; ".join(notes))


def _unshipped_hint(words: Sequence[str], inputs: Collection[str], study_folder: Path) -> str:
    """Return a hint where an argument names a file beside the study that no trial will find."""
    for word in words:
        is_local = not word.startswith("/") and os.path.isfile(study_folder / word)  # noqa: PTH113 (it never raises)
        if is_local and os.path.normpath(word) not in inputs:
            return f"Trials run in a scratch folder: to have {word} there, list it under `inputs`."
    return ""


def _ran_alone(outputs: Mapping[str, str]) -> bool:
    """Tell whether the output is that of a known MPI program which saw only one rank."""
    try:
        runs = find_runs(outputs.get("stdout", ""))
    except Unreadable:
        return False
    return {run.ranks for run in runs if run.ranks} == {1}


def _last_match(pattern: str, outputs: Mapping[str, str], file: str | None) -> str | None:
    for name in [file] if file else ["stdout", "stderr"]:
        for part in reversed(parts_of(outputs.get(name, ""))):
            if matches := _matches(pattern, part):
                return matches[-1]
    return None


def _cut_before_match(rule: MetricRule, outputs: Mapping[str, str]) -> str:
    """Name the output, if any, whose missing middle may hold the match that counts."""
    for name in [rule.file] if rule.file else ["stdout", "stderr"]:
        if len(parts := parts_of(outputs.get(name, ""))) > 1:
            return "" if _matches(rule.regex, parts[-1]) else name
        if re.search(rule.regex, _plain(parts[0]), re.MULTILINE):
            break
    return ""


def _matches(pattern: str, text: str) -> list[str]:
    return re.findall(pattern, _plain(text), re.MULTILINE)


def _plain(text: str) -> str:
    return _COLOUR_CODE.sub("", text).replace("\r\n", "\n")
