"""The study that compares some commands or environments."""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from string import ascii_lowercase
from typing import Any

import yaml

from chpce_lab.campaign.ab.commands import CommandLine, as_line, needs_shell, study_words
from chpce_lab.campaign.ab.environments import environment_entry, environment_names
from chpce_lab.campaign.ab.pipes import with_watched_pipes
from chpce_lab.errors import LabError
from chpce_lab.store.folder import replace_file
from chpce_runners.system.facts import node_facts
from chpce_runners.system.variables import CONTROLLED

_BUDGET = "60s"
# So many that the budget ends even a comparison of commands that do nothing.
_OPEN_ENDED = {"min": 6, "max": 10_000}
_HEADER = "# Written by chpce ab. Run it with: chpce run FILE\n"


@dataclass(frozen=True)
class AbRequest:
    """What the user asked for. `lab.ab` describes each field."""

    commands: Sequence[CommandLine]
    env: Sequence[str] = ()
    repeats: int | None = None
    budget: float | str | None = None
    warmup: int = 1
    margin: float | str | None = None
    threads: int | Sequence[int | str] | None = None
    mpi: bool = False
    metric: str | None = None
    better: str = "lower"
    interleave: str = "slices"


def build_study(request: AbRequest, name: str) -> tuple[dict[str, Any], dict[str, str]]:
    """Return a study with one benchmark, and what each of its environments stands for."""
    lines = [as_line(command) for command in request.commands]
    # If one command needs a shell, all get one, so that its start is no part of a difference.
    shell = any(map(needs_shell, lines))
    sides = _sides(lines, request.env)
    benchmark: dict[str, Any] = {"run_in": str(Path.cwd())}
    if len(lines) == 1:
        benchmark["command"] = _words(lines[0], shell)
    else:
        benchmark["by_env"] = {
            env: {"command": _words(line, shell)} for env, (line, _) in sides.items()
        }
    benchmark |= _metrics(request.metric, request.better)
    if request.mpi:
        benchmark["mpi"] = True
    study: dict[str, Any] = {
        "name": name,
        "baseline": next(iter(sides)),
        "environments": {env: dict(entry) for env, (_, entry) in sides.items()},
        "benchmarks": [{name: benchmark}],
        "threads": request.threads,
        "repeats": dict(_OPEN_ENDED) if request.repeats is None else request.repeats,
        "budget": _BUDGET if request.budget is None and request.repeats is None else request.budget,
        "warmup": request.warmup,
        "interleave": request.interleave,
        "margin": request.margin,
    }
    if request.threads is None:
        _run_as_in_a_shell(study, benchmark)
    descriptions = {
        env: _description(line, entry if request.env else {}, shell)
        for env, (line, entry) in sides.items()
    }
    return {key: value for key, value in study.items() if value is not None}, descriptions


def save_study(study: dict[str, Any], path: Path) -> None:
    """Write a study file. Only a file that an earlier call wrote is replaced."""
    text = yaml.safe_dump(
        study, sort_keys=False, default_flow_style=None, allow_unicode=True, width=100
    )
    try:
        if path.exists() and not (path.is_file() and _was_saved(path)):
            raise LabError(f"{path} exists, and chpce ab did not write it. Name another file.")
        replace_file(path, (_HEADER + text).encode())
    except OSError as error:
        raise LabError(f"Cannot write {path}: {error.strerror}. Name another file.") from error


def _words(line: str, shell: bool) -> list[str]:
    return study_words(with_watched_pipes(line) if shell else line, shell)


def _was_saved(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(len(_HEADER)) in (_HEADER.encode(), b"")


def _sides(lines: list[str], envs: Sequence[str]) -> dict[str, tuple[str, dict[str, str]]]:
    """Return every command in every environment, by name. The first is the baseline."""
    entries = [environment_entry(text) for text in envs or ["baremetal"]]
    if len(lines) * len(entries) < 2:
        raise LabError(
            "There is nothing to compare. Give two commands, each in quotes, or one command and "
            "two environments: chpce ab --env baremetal --env chpce 'COMMAND'"
        )
    if len(lines) > len(ascii_lowercase):
        raise LabError(f"There are {len(lines)} commands, and the limit is 26. Write a study.")
    letters = list(ascii_lowercase) if len(lines) > 1 else [""]
    names = environment_names(entries) if len(entries) > 1 else [""]
    pairs = product(zip(letters, lines, strict=False), zip(names, entries, strict=True))
    return {
        "-".join(filter(None, [letter, name])): (line, entry)
        for (letter, line), (name, entry) in pairs
    }


def _description(line: str, entry: dict[str, str], shell: bool) -> str:
    location = ":".join(entry[key] for key in ("runtime", "image") if key in entry)
    notes = ", ".join(
        filter(None, [f"in {location}" if location else "", "by sh -c" if shell else ""])
    )
    return f"{line}  ({notes})" if notes else line


def _metrics(regex: str | None, better: str) -> dict[str, Any]:
    if regex is None:
        if better != "lower":
            raise LabError("Without a metric the time is compared, and lower is better. Add one.")
        return {}
    named = re.search(r"\(\?P<(\w+)>", regex)
    return {"metrics": {named[1] if named else "metric": {"regex": regex, "better": better}}}


def _run_as_in_a_shell(study: dict[str, Any], benchmark: dict[str, Any]) -> None:
    """Add no binding. Keep the user's own thread settings, and without any offer every core."""
    cores, wanted = len(node_facts().cores), os.environ.get("OMP_NUM_THREADS", "")
    per_process = int(wanted) if re.fullmatch(r"[1-9][0-9]{0,5}", wanted) else None
    study |= {"threads": per_process or cores, "binding": "none"}
    if per_process and benchmark.get("mpi"):
        benchmark["threads_per_rank"] = per_process
        study["threads"] = max(cores // per_process, 1) * per_process
    own = {n: os.environ[n] for n in CONTROLLED if n in os.environ and n not in ("PWD", "TMPDIR")}
    for entry in study["environments"].values() if own else ():
        entry["env"] = dict(own)
