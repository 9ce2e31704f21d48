"""What to run where a store has nothing for a figure."""

import fnmatch
import re
from collections.abc import Sequence

from chpce_lab.shipped import shipped

_IMPORT = "chpce import LOGS --store DIR --env NAME"


def how_to_measure(tools: Sequence[str], entry: str = "", key: str = "") -> tuple[str, str]:
    """Return a sentence, and the lines of a study that measure one of these tools or patterns.

    `entry` replaces those lines. A shipped study is suggested only if it has the word `key`.
    """
    from chpce_lab.benchmarks import BENCHMARKS

    sentence = "This store has no results for this."
    tools = list(dict.fromkeys(name for tool in tools for name in fnmatch.filter(BENCHMARKS, tool)))
    if not tools and not entry:
        return f"{sentence} No study runs this tool; take in its output:", _IMPORT
    if studies := _studies_with(tools, key):
        sentence += f" The study {' or '.join(studies[:2])} measures them; or add to your own:"
    else:
        sentence += " To measure them, add to a study:"
    return sentence, entry or f"benchmarks: [{', '.join(tools)}]"


def _studies_with(tools: Sequence[str], key: str) -> list[str]:
    folder = shipped("data") / "studies"
    found = []
    for path in sorted(folder.rglob("*.y*ml")):
        words = set(re.findall(r"[\w-]+", re.sub(r"#.*", "", path.read_text(encoding="utf-8"))))
        if (not tools or words & set(tools)) and (not key or key in words):
            found.append(f"data/studies/{path.relative_to(folder)}")
    return found
