"""What an experiment does to an environment, and how several such changes are combined."""

import shlex
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from chpce_runners.changes import borrowed_files
from chpce_runners.environments import EnvSpec


@dataclass(frozen=True, kw_only=True)
class Change:
    """A change of one environment, after which it is still an ordinary environment.

    Parameters
    ----------
    actions
        Entries for its `changes:`, such as `set OMP_NUM_THREADS=1`. They act just before the
        program starts, and so win over a wrapper and over an image's ENV.
    settings
        New values for its own settings.
    add_args, drop_args
        Options of the runtime to add to its `args:` and to remove, each as one word.
    note
        What a reader of the result must know, such as that the change imitates the difference.
    """

    actions: tuple[str, ...] = ()
    settings: Mapping[str, Any] = field(default_factory=dict)
    add_args: tuple[str, ...] = ()
    drop_args: tuple[str, ...] = ()
    note: str = ""

    def __str__(self) -> str:
        parts = [*self.actions, *(f"{name}: {value}" for name, value in self.settings.items())]
        parts += [f"with {shlex.quote(option)}" for option in self.add_args]
        parts += [f"without {shlex.quote(option)}" for option in self.drop_args]
        return "; ".join(parts)


def actions(*entries: str, note: str = "") -> Change:
    """Return the change that consists of these entries for `changes:`."""
    return Change(actions=entries, note=note)


def combine(changes: Iterable[Change]) -> Change:
    """Return one change that makes all of these.

    Parameters
    ----------
    changes
        In any order: the same set always gives the same result, and so the same cell.

    Returns
    -------
    Change
    """
    ordered = sorted(changes, key=str)

    def joined(name: str) -> tuple[str, ...]:
        return tuple(dict.fromkeys(part for change in ordered for part in getattr(change, name)))

    return Change(
        actions=joined("actions"),
        settings={name: value for change in ordered for name, value in change.settings.items()},
        add_args=joined("add_args"),
        drop_args=joined("drop_args"),
        note=" ".join(dict.fromkeys(change.note for change in ordered if change.note)),
    )


def apply(environments: Mapping[str, EnvSpec], env: str, changes: Iterable[Change]) -> EnvSpec:
    """Return an environment with changes made.

    Parameters
    ----------
    environments
        The study's, since a change may take a library from another of them.
    env
        The one to change.
    changes
        Any number, in any order.

    Returns
    -------
    EnvSpec
        For `Study.environments`, under a name of its own.
    """
    spec, change = environments[env], combine(changes)
    values = {**change.settings, "changes": (*spec.settings.changes, *change.actions)}
    if change.add_args or change.drop_args:
        values["args"] = changed_args(getattr(spec.settings, "args"), change)  # noqa: B009
    files = borrowed_files(change.actions)
    sources = {file.env: environments[file.env] for file in files if file.env}
    return replace(
        spec, settings=replace(spec.settings, **values), sources={**spec.sources, **sources}
    )


def changed_args(args: Sequence[str], change: Change) -> tuple[str, ...]:
    """Return a runtime's `args:` after a change."""
    kept = (words for option, words in split_options(args) if option not in change.drop_args)
    return (*(word for words in kept for word in words), *change.add_args)


def split_options(args: Sequence[str]) -> list[tuple[str, tuple[str, ...]]]:
    """Return each option among a runtime's `args:` as one word, with the words that it came from.

    Examples
    --------
    >>> split_options(["--cpus", "2", "--init"])
    [('--cpus=2', ('--cpus', '2')), ('--init', ('--init',))]
    """
    groups: list[list[str]] = []
    for word in args:
        if word.startswith("-") or not groups:
            groups.append([])
        groups[-1].append(word)
    return [("=".join(words), tuple(words)) for words in groups]
