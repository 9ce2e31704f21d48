"""What to run where a store has nothing for a figure."""

import fnmatch
from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from typing import Any

import yaml

from chpce_lab.shipped import shipped

_IMPORT = "chpce import LOGS --store DIR --env NAME"


def how_to_measure(tools: Sequence[str], entry: str = "", key: str = "") -> tuple[str, str]:
    """Return a sentence, and the lines of a study that measure one of these tools or patterns.

    `entry` has those lines, or those of the environments. A shipped study is suggested only if it
    runs one of the tools, and has the setting, swept parameter or instrument `key`.
    """
    from chpce_lab.benchmarks import BENCHMARKS

    sentence = "This store has no results for this."
    tools = list(dict.fromkeys(name for tool in tools for name in fnmatch.filter(BENCHMARKS, tool)))
    if not tools and not entry:
        return f"{sentence} No study runs this tool; take in its output:", _IMPORT
    if studies := [name for name, study in _studies().items() if _measures(study, tools, key)]:
        sentence += f" The study {' or '.join(studies[:2])} measures them; or add to your own:"
    else:
        sentence += " To measure them, add to a study:"
    if tools and "benchmarks:" not in entry:
        entry = f"{entry}\nbenchmarks: [{', '.join(tools)}]".strip()
    return sentence, entry


@cache
def _studies() -> dict[str, Any]:
    folder = shipped("data") / "studies"
    return {
        f"data/studies/{path.relative_to(folder)}": yaml.safe_load(path.read_bytes())
        for path in sorted(folder.rglob("*.y*ml"))
    }


def _measures(study: Mapping[str, Any], tools: Sequence[str], key: str) -> bool:
    entries = [
        own
        for name, own in _entries(study.get("benchmarks", ()))
        if not tools or own.get("tool", "command" if "command" in own else name) in tools
    ]
    keys = {name for _, settings in _entries(study.get("environments", ())) for name in settings}
    keys |= {name for name, _ in _entries(study.get("instruments", ()))} | set(study)
    for own in entries:
        keys |= {name for name, value in own.items() if isinstance(value, list) and len(value) > 1}
        keys |= {name for _, metric in _entries(own.get("metrics", ())) for name in metric}
    return bool(entries) and (not key or key in keys)


def _entries(section: Sequence[Any] | dict[str, Any]) -> Iterator[tuple[str, Mapping[str, Any]]]:
    """Yield the names and options in a mapping, or in a list of names and such mappings."""
    for item in [section] if isinstance(section, dict) else section:
        for name, options in (item if isinstance(item, dict) else {item: {}}).items():
            yield name, options if isinstance(options, dict) else {}
