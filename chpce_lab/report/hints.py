"""What to run where a store has nothing for a figure."""

import re
from collections.abc import Sequence

from chpce_lab.shipped import shipped


def how_to_measure(tools: Sequence[str], entry: str = "", key: str = "") -> tuple[str, str]:
    """Return a sentence and the lines of a study that measure one of these tools.

    `entry` replaces those lines. `key` is a word that a fitting study must also contain.
    """
    sentence = "This store has no results for this."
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
