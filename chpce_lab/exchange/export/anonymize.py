"""Replacing host names, user names and paths in what is exported."""

import getpass
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache

import numpy as np
import pandas as pd
import xarray as xr

from chpce_lab.benchmarks import BENCHMARKS
from chpce_lab.exchange.export.rows import text_columns
from chpce_lab.readers.formats import FORMATS
from chpce_lab.store import Store
from chpce_runners.environments import RUNTIMES

_PATH = r"(?<![\w.~/])(?:~[\w.-]*|\.{0,2})/[^\s'\",;:=()\[\]{}]+"
_QUOTED_PATH = r"(?<=['\"])~?/[^'\"\n]+(?=['\"])"
_ADDRESS = (
    r"\b[\w.+-]{1,64}@[\w-]{1,64}(?:\.[\w-]{1,64}){0,8}|\b\d{1,3}(?:\.\d{1,3}){3}\b(?![.-]\d)"
)
_HOME = re.compile(r"(?:/(?:home\w{0,8}|[Uu]sers?|u|scratch)/|(?<![\w/])~)([\w.-]{2,64})")
_HOST_IN_OUTPUT = re.compile(r"\[([\w.-]{2,80}):\d+\]|\b(?:on node|ON) ([\w.-]{2,80})")
_KEPT_COLUMNS = ("unit", "better", "status", "trial", "round", "started", "kernel", "cpu")
_NOT_PERSONAL = {"root", "user", "localhost", "unknown", "native", "container", "vm", "singularity"}
_NOT_PERSONAL |= {"x86_64", "aarch64", "ppc64le"}


class Anonymizer:
    """Replaces each name or path by a pseudonym such as `host-1`, the same one throughout."""

    def __init__(self, store: Store) -> None:
        self._pseudonyms: dict[str, dict[str, str]] = {}
        hosts, texts = set(), set(_texts(store))
        for results in map(store.results, store.benchmarks()):
            hosts |= {str(context.node.get("host", "")) for context in results.contexts.values()}
        hosts |= {a or b for text in texts for a, b in _HOST_IN_OUTPUT.findall(text)}
        hosts |= {host.partition(".")[0] for host in hosts}
        users = {user for text in texts for user in _HOME.findall(text)}
        with suppress(KeyError, OSError):
            users.add(getpass.getuser())
        common = impersonal_names()
        patterns = {
            "path": f"{_QUOTED_PATH}|{_PATH}",
            "address": _ADDRESS,
            "host": _any_of(hosts, common),
            "user": _any_of(users, common),
        }
        self._regex = re.compile("|".join(f"(?P<{k}>{p})" for k, p in patterns.items()))
        self.text = cache(self._text)

    def table(self, table: pd.DataFrame) -> pd.DataFrame:
        """Return a copy of a table with its text columns anonymized."""
        table = table.copy()
        for name in (name for name in text_columns(table) if name not in _KEPT_COLUMNS):
            replace = self._whole(name) if name in ("source", "host") else self.text
            table[name] = table[name].map(replace, na_action="ignore").astype("string")
        return table

    def dataset(self, dataset: xr.Dataset) -> xr.Dataset:
        """Return a copy of a dataset with its text coordinates and attributes anonymized."""
        texts = {
            name: (coord.dims, np.vectorize(self.text, otypes=[object])(coord).astype(str))
            for name, coord in dataset.coords.items()
            if coord.dtype.kind in "OUT" and coord.size
        }
        copy = dataset.assign_coords(texts).copy()
        holders: list[xr.Dataset | xr.Variable] = [copy, *copy.data_vars.variables.values()]
        for holder in holders:
            attrs = holder.attrs.items()
            holder.attrs = {k: self.text(v) if isinstance(v, str) else v for k, v in attrs}
        return copy

    def _text(self, text: str) -> str:
        return self._regex.sub(lambda match: self._pseudonym(match.lastgroup or "", match[0]), text)

    def _whole(self, column: str) -> Callable[[str], str]:
        return lambda text: text and self._pseudonym("path" if column == "source" else column, text)

    def _pseudonym(self, kind: str, name: str) -> str:
        known = self._pseudonyms.setdefault(kind, {})
        return known.setdefault(name, f"{kind}-{len(known) + 1}")


def _texts(store: Store) -> Iterator[str]:
    """Yield every text that may contain a home folder, and so a user's name."""
    for results in map(store.results, store.benchmarks()):
        yield from (f"{c.parameters} {c.settings}" for c in results.cells.values())
        yield from (f"{c.argv} {c.variables}" for c in results.contexts.values())
        yield from (f"{t['reason']} {t.get('source', '')}" for t in results.trials)
        yield from results.unsliced.values()


def impersonal_names() -> set[str]:
    """Return names such as docker or stream: they identify nobody, and labels contain them."""
    tools = {*RUNTIMES, *BENCHMARKS, *FORMATS}
    return _NOT_PERSONAL | tools | {word for name in tools for word in re.split("[-_]", name)}


def _any_of(names: set[str], common: set[str]) -> str:
    personal = (name for name in names if name and name.lower() not in common)
    longest_first = sorted(personal, key=lambda name: (-len(name), name))
    if not longest_first:
        return "(?!)"
    return rf"(?<![^\W_])(?i:{'|'.join(map(re.escape, longest_first))})(?![^\W_])"
