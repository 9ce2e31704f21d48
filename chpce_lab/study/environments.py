"""The `environments:` part of a study."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from chpce_lab.errors import EntryError, suggest
from chpce_lab.study.cluster import read_hosts
from chpce_lab.study.document import KeyPath
from chpce_lab.study.sweeps import count_combinations, expand_sweeps
from chpce_lab.study.validation import check_name, field_types
from chpce_runners.changes import borrowed_files, check_change
from chpce_runners.environments import RUNTIMES, EnvSpec
from chpce_runners.system.preloading import holds_paths


def read_environments(entries: Mapping[str, Any], study_folder: Path) -> dict[str, EnvSpec]:
    """Return each env by name. A swept setting makes one env per value, named `name-value`."""
    specs: dict[str, EnvSpec] = {}
    for name, entry in entries.items():
        place = ("environments", name)
        for full_name, spec in _read_entry(check_name(name, place), entry or {}, study_folder):
            if full_name in specs or (full_name != name and full_name in entries):
                raise EntryError(place, f"Two environments are called {full_name}. Rename one.")
            specs[check_name(full_name, place)] = spec
    return {env: _with_sources(spec, specs, entry_of(env, entries)) for env, spec in specs.items()}


def count_environments(entries: Mapping[str, Any]) -> int:
    """Count the envs without expanding their sweeps. An invalid entry counts as one."""
    count = 0
    for name, entry in entries.items():
        settings = dict(entry) if isinstance(entry, dict) else {}
        runtime = _pop_runtime(name, settings, has_hosts=bool(settings.pop("ssh", ())))
        if isinstance(runtime, str) and runtime in RUNTIMES:
            kind = RUNTIMES[runtime].settings_type
            count += count_combinations(kind, settings, ("environments", name))
        else:
            count += 1
    return count


def entry_of(env: str, written: Iterable[str]) -> str:
    """Return the study's entry that an env came from, such as `vm` for the swept `vm-4`."""
    return max((name for name in written if env.startswith(name)), key=len)


def _read_entry(name: str, entry: Any, study_folder: Path) -> list[tuple[str, EnvSpec]]:
    place = ("environments", name)
    if not isinstance(entry, dict):
        raise EntryError(place, f"Expected settings like {{image: host}}, but found {entry!r}.")
    settings = dict(entry)
    hosts = read_hosts(settings.pop("ssh", ()), (*place, "ssh"))
    runtime = _pop_runtime(name, settings, has_hosts=bool(hosts))
    if not isinstance(runtime, str) or runtime not in RUNTIMES:
        remedy = suggest(str(runtime), RUNTIMES)
        if "runtime" in entry:
            raise EntryError((*place, "runtime"), f"Unknown runtime {runtime!r}. {remedy}")
        for key in entry:
            if suggest(key, ["runtime"]).startswith("Did"):
                raise EntryError((*place, key), "Unknown key. Did you mean 'runtime'?")
        raise EntryError(place, f"No runtime has this name. {remedy} Otherwise add `runtime:`.")
    kind = RUNTIMES[runtime].settings_type
    _check_variables(settings.get("env"), (*place, "env"))
    for key in (settings.keys() & field_types(kind).keys()) - {"env"}:
        settings[key] = _relative_to_study(settings[key], study_folder)
    if isinstance(variables := settings.get("env"), dict):
        settings["env"] = {
            key: ":".join(_relative_to_study(value.split(":"), study_folder))
            if holds_paths(key) and isinstance(value, str)
            else value
            for key, value in variables.items()
        }
    return [
        (
            "-".join([name, *(Path(v).name or v for v in choice.values())]),
            EnvSpec(runtime, made, hosts),
        )
        for choice, made in expand_sweeps(kind, _as_text(settings), place)
    ]


def _pop_runtime(name: str, settings: dict[str, Any], has_hosts: bool) -> Any:
    return settings.pop("runtime", "baremetal" if has_hosts and name not in RUNTIMES else name)


def _with_sources(spec: EnvSpec, specs: Mapping[str, EnvSpec], entry: str) -> EnvSpec:
    """Check an env's `changes`, and add the envs from which they take libraries."""
    place = ("environments", entry, "changes")
    for position, change in enumerate(spec.settings.changes):
        try:
            check_change(change)
        except ValueError as error:
            raise EntryError((*place, position), str(error)) from None
    names = [file.env for file in borrowed_files(spec.settings.changes) if file.env]
    if unknown := next((name for name in names if name not in specs), None):
        message = f"{unknown!r} is not among the environments. {suggest(unknown, specs)}"
        raise EntryError(place, message)
    return replace(spec, sources={name: specs[name] for name in names})


def _check_variables(variables: Any, place: KeyPath) -> None:
    for name, value in variables.items() if isinstance(variables, dict) else ():
        if not name or "=" in name or "\0" in f"{name}{value}":
            raise EntryError(
                (*place, name), "A process cannot have this variable. Write NAME: value."
            )


def _relative_to_study(value: Any, study_folder: Path) -> Any:
    """Make a path that starts with ./ or ../ absolute, from the folder of the study file."""
    if isinstance(value, list):
        return [_relative_to_study(item, study_folder) for item in value]
    if isinstance(value, str) and value.startswith(("./", "../")):
        return f"{study_folder}/{value.removeprefix('./')}"
    return value


def _as_text(value: Any) -> Any:
    """Turn scalars into text, so that a study from a dict is read like one from a file."""
    if isinstance(value, dict):
        return {key: _as_text(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_as_text(item) for item in value]
    return value if value is None else str(value).lower() if isinstance(value, bool) else str(value)
