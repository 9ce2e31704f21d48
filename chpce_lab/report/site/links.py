"""Linking a result to the figure that draws it, which only the whole site knows."""

import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import PurePosixPath
from typing import Any
from urllib.parse import unquote

_PLACEHOLDER = re.compile(r'<a data-figure="([^" ]*) ([^" ]*)">')


def with_links(body: str, figures: Iterable[tuple[str, Sequence[Mapping[str, Any]]]]) -> str:
    """Give an address to each placeholder for which a figure exists.

    `figures` has each page's address and its figures, which are named `benchmark-metric-...`.
    """
    drawn = [(address, figure) for address, own in figures for figure in own]

    def link(found: re.Match[str]) -> str:
        result, env = map(unquote, found.groups())
        for address, figure in drawn:
            if f"{figure['name']}-".startswith(f"{result}-") and env in figure["envs"]:
                return f'<a href="{address}#{PurePosixPath(figure["file"]).stem}">'
        return "<a>"

    return _PLACEHOLDER.sub(link, body)
