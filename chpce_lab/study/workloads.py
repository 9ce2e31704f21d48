"""The `benchmarks:` part of a study."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from chpce_lab.analysis.table.columns import COLUMNS
from chpce_lab.benchmarks import BENCHMARKS
from chpce_lab.benchmarks.base import Benchmark, Override, Strict
from chpce_lab.errors import EntryError, suggest
from chpce_lab.store.records import HEADLINE_ROWS, OTHER_ROWS, STOPPING_RULE
from chpce_lab.study.document import KeyPath
from chpce_lab.study.own_program import working_form
from chpce_lab.study.schema import CountList
from chpce_lab.study.sweeps import count_combinations, expand_sweeps
from chpce_lab.study.validation import check_name, errors_at, field_types, validate
from chpce_runners.programs import Program

_DIMENSIONS = ("env", "arch", "threads", "nodes", "ranks", "rep")
_COORDINATES = (
    *("round", "instance", "cell", "binary", "emulated", "oversubscribed"),
    *("min_rounds", "max_rounds", "peak_gflops", STOPPING_RULE, HEADLINE_ROWS, OTHER_ROWS),
)
# These affect how a trial is run and not its result, so they cannot be a dimension.
_NOT_SWEPT = ("timeout",)

ByEnvKeys = Mapping[str, Sequence[str]]
"""For each env, the baseline first, the keys of `by_env` that apply to it."""


@dataclass(frozen=True)
class Workload:
    """A benchmark of the study, at one combination of its swept values."""

    name: str
    tool: str
    benchmark: Benchmark[Any]
    program: Program
    """The baseline's program."""
    sweep: Mapping[str, Any]
    threads: tuple[int, ...]
    place: KeyPath
    programs: Mapping[str, Program] = field(default_factory=dict)
    """Each env's program, if the benchmark has `by_env`."""

    def program_in(self, env: str) -> Program:
        """Return the program that an env runs."""
        return self.programs.get(env, self.program)

    @property
    def sweep_label(self) -> str:
        """The swept values as text, like `n=8, nb=4`."""
        return ", ".join(f"{key}={value}" for key, value in self.sweep.items())


class _OwnThreads(Strict):
    at_threads: CountList


def read_workloads(
    entries: Any,
    threads: tuple[int, ...],
    study_folder: Path,
    envs: ByEnvKeys | None = None,
    sliced: bool = False,
) -> list[Workload]:
    """Return every benchmark at every combination of its swept values."""
    workloads: list[Workload] = []
    names = set()
    for name, entry, place in _named_entries(entries):
        if name in names:
            remedy = f"Sweep a parameter, or give one another name and `tool: {name}`."
            raise EntryError(place, f"Two benchmarks have this name. {remedy}")
        names.add(name)
        given = dict(entry or {})
        workloads += _read_entry(name, given, place, threads, study_folder, envs or {}, sliced)
    if not workloads:
        raise EntryError(("benchmarks",), "This is empty. Name a benchmark, such as micro-stream.")
    return workloads


def count_workloads(entries: Any, threads: tuple[int, ...]) -> int:
    """Count the benchmarks at each swept value and thread count, without expanding them."""
    count = 0
    for name, given, place in _named_entries(entries):
        entry = dict(given or {})
        kind = BENCHMARKS[_tool_of(name, entry, place)]
        own = _threads_of(entry, threads, place)
        _check_parameter_names(entry, kind, place)
        count += len(own) * count_combinations(kind.parameters_type, entry, place)
    return count


def _threads_of(entry: dict[str, Any], threads: tuple[int, ...], place: KeyPath) -> tuple[int, ...]:
    if "at_threads" not in entry:
        return threads
    return validate(_OwnThreads, {"at_threads": entry.pop("at_threads")}, place).at_threads


def _named_entries(entries: Any) -> Iterator[tuple[str, dict[str, Any] | None, KeyPath]]:
    for name, entry, place in _entries_as_written(entries):
        try:
            check_name(name, place)
        except EntryError as error:
            given = entry.get("command") if isinstance(entry, dict) else entry
            raise EntryError(place, f"{error} {working_form(given or name)}") from None
        if not isinstance(entry, dict | None):
            reason = f"Expected settings like {{n: 2000}}, but found {entry!r}."
            is_built_in = name in BENCHMARKS and name != "command"
            form = working_form(entry, None if name == "command" else name)
            raise EntryError(place, reason if is_built_in else f"{reason} {form}")
        yield name, entry, place


def _entries_as_written(entries: Any) -> Iterator[tuple[Any, Any, KeyPath]]:
    if isinstance(entries, dict):
        yield from ((name, entry, ("benchmarks", name)) for name, entry in entries.items())
        return
    for index, item in enumerate(entries if isinstance(entries, list) else [entries]):
        place: KeyPath = ("benchmarks", index)
        if not isinstance(item, dict):
            yield item, None, place
        elif len(item) == 1:
            yield from ((name, entry, (*place, name)) for name, entry in item.items())
        else:
            remedy = "Indent its settings further than its name."
            if "command" in item:
                name = item.get("name") or next((k for k, v in item.items() if v is None), None)
                remedy += f" {working_form(item['command'], name)}"
            raise EntryError(place, f"An item of this list is one benchmark. {remedy}")


def _read_entry(
    name: str,
    entry: dict[str, Any],
    place: KeyPath,
    threads: tuple[int, ...],
    study_folder: Path,
    envs: ByEnvKeys,
    sliced: bool,
) -> Iterator[Workload]:
    tool = _tool_of(name, entry, place)
    kind = BENCHMARKS[tool]
    threads = _threads_of(entry, threads, place)
    _check_parameter_names(entry, kind, place)
    keys = _by_env_keys(entry, envs, place)
    if tool == "command" and keys and entry.get("command") is None:
        entry["command"] = _baseline_command(entry["by_env"], keys, envs, place)
    last: dict[str, Program] = {}
    for choice, written in expand_sweeps(kind.parameters_type, entry, place):
        by_env = {env: written.by_env[key] for env, key in keys.items()}
        parameters = written.model_copy(update={"by_env": by_env}) if by_env else written
        benchmark = kind(parameters)
        for metric in benchmark.metrics():
            check_name(metric, (*place, "metrics", metric))
            if "/" in metric or metric in (*_DIMENSIONS, *_COORDINATES, *choice):
                reason = "A metric's name cannot hold a slash, or be that of a dimension."
                raise EntryError((*place, "metrics", metric), f"{reason} Rename it.")
        programs: dict[str, Program] = {}
        for env in envs if by_env else [""]:
            with errors_at((*place, "by_env", keys[env]) if env in keys else place):
                own = benchmark.in_env(env)
                program = (own.program_for_slices if sliced else own.program)(study_folder)
            # Reuse an equal program, so that its inputs are held in memory only once.
            known = (each for each in (*programs.values(), *last.values()) if each == program)
            programs[env] = next(known, program)
        first, last = next(iter(programs.values())), programs
        sweep = {key: getattr(parameters, key) for key in choice}
        yield Workload(name, tool, benchmark, first, sweep, threads, place, last if by_env else {})


def _by_env_keys(entry: Mapping[str, Any], envs: ByEnvKeys, place: KeyPath) -> dict[str, str]:
    """Return the key under `by_env` for each env that has one."""
    if not isinstance(given := entry.get("by_env"), dict):
        return {}
    known = {key for keys in envs.values() for key in keys}
    if unknown := [key for key in given if key not in known]:
        message = f"The study has no such environment. {suggest(unknown[0], known)}"
        raise EntryError((*place, "by_env", unknown[0]), message)
    for env, override in given.items():
        # Otherwise this env would silently run the same program as the others.
        if isinstance(override, dict) and (blank := [k for k, v in override.items() if v is None]):
            raise EntryError((*place, "by_env", env, blank[0]), "This is empty. Give it a value.")
    found = {env: [key for key in keys if key in given] for env, keys in envs.items()}
    return {env: keys[0] for env, keys in found.items() if keys}


def _baseline_command(
    by_env: Mapping[str, Any], keys: Mapping[str, str], envs: ByEnvKeys, place: KeyPath
) -> Any:
    """Return the baseline's command, for a benchmark that has commands only under `by_env`."""
    commands = {}
    for env, key in keys.items():
        commands[env] = validate(Override, by_env[key] or {}, (*place, "by_env", key)).command
    if lacking := [env for env in envs if not commands.get(env)]:
        remedy = "Give it one here, or give the benchmark a `command`."
        raise EntryError((*place, "by_env"), f"{lacking[0]} has no command. {remedy}")
    return list(commands[next(iter(envs))] or ())


def _tool_of(name: str, entry: dict[str, Any], place: KeyPath) -> str:
    if "tool" in entry:
        tool = entry.pop("tool")
        if not isinstance(tool, str) or tool not in BENCHMARKS:
            remedy = suggest(str(tool), BENCHMARKS)
            raise EntryError((*place, "tool"), f"Unknown benchmark {tool!r}. {remedy}")
        return tool
    if "command" in entry:
        return "command"
    if name in BENCHMARKS:
        return name
    if "by_env" in entry:
        return "command"
    for key in entry:
        if (remedy := suggest(key, ["command", "tool"])).startswith("Did"):
            raise EntryError((*place, key), f"Unknown key. {remedy}")
    remedy = f"{suggest(name, BENCHMARKS)} {working_form(name if not entry else None, name)}"
    raise EntryError(place, f"Unknown benchmark {name!r}. {remedy}")


def _check_parameter_names(
    entry: Mapping[str, Any], kind: type[Benchmark[Any]], place: KeyPath
) -> None:
    reserved = {*_DIMENSIONS, *_COORDINATES, *COLUMNS, *kind.keys}
    if taken := (entry.keys() - field_types(kind.parameters_type).keys()) & reserved:
        key = min(taken)
        remedy = {
            "threads": "Use `at_threads` for this benchmark's own thread counts.",
            "env": "Variables belong to an environment, under its `env:`.",
        }.get(key, "Rename it.")
        reason = "A parameter cannot take the name of a dimension or of a column of the verdicts."
        raise EntryError((*place, key), f"{reason} {remedy}")
    for key in _NOT_SWEPT:
        if isinstance(entry.get(key), list):
            raise EntryError((*place, key), "This cannot be swept. Give one value.")
