"""From `RUNTIME[:IMAGE]` to an environment of a study, with a readable name."""

import os
import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from chpce_lab.errors import LabError, suggest
from chpce_lab.paths import expanded
from chpce_lab.study.validation import field_types
from chpce_runners.environments import RUNTIMES

_HOST = "host"
_IN_AN_IMAGE_FOLDER = ("usr/bin", "bin/echo", "oci-layout")
_ENDING = re.compile(r"\.(?:sif|tgz|tar(?:\.\w+)?)$")
_LONGEST_LABEL = 30


def environment_entry(text: str) -> dict[str, str]:
    """Return the settings of an environment. With an image, the program is the image's.

    >>> environment_entry("podman:solver:2")
    {'runtime': 'podman', 'image': 'solver:2', 'programs': 'image'}
    """
    runtime, colon, image = text.partition(":")
    if runtime not in RUNTIMES:
        remedy = suggest(runtime, RUNTIMES)
        raise LabError(f"{text!r} is not RUNTIME or RUNTIME:IMAGE. {remedy}")
    if not colon:
        return {"runtime": runtime}
    if "image" not in field_types(RUNTIMES[runtime].settings_type):
        raise LabError(f"{runtime} takes no image. Name a container runtime, like chpce:{image}.")
    if not image:
        raise LabError(f"{text!r} names no image. Add one, or leave out the colon.")
    if image == _HOST:
        return {"runtime": runtime, "image": image}
    if _is_path(image):
        image = os.path.abspath(expanded(image))  # noqa: PTH100 (a link keeps its name)
    return {"runtime": runtime, "image": image, "programs": "image"}


def environment_names(entries: Sequence[dict[str, str]]) -> list[str]:
    """Name each by its runtime, then by its image too, and then by a number, until all differ.

    >>> environment_names([environment_entry(e) for e in ("baremetal", "chpce:v1", "chpce:v2")])
    ['baremetal', 'chpce-v1', 'chpce-v2']
    """
    runtimes = Counter(entry["runtime"] for entry in entries)
    names: list[str] = []
    for entry in entries:
        name = entry["runtime"]
        if runtimes[name] > 1 and "image" in entry:
            label = re.sub(r"[^\w.]+", "-", _ENDING.sub("", Path(entry["image"]).name), flags=re.A)
            name = f"{name}-{label[:_LONGEST_LABEL]}".rstrip("-")
        names.append(unused_name(name, names))
    return names


def unused_name(name: str, taken: Sequence[str]) -> str:
    """Return the name itself, or else the first of `name-2`, `name-3`... that is not taken."""
    candidates = [name, *(f"{name}-{number}" for number in range(2, len(taken) + 2))]
    return next(candidate for candidate in candidates if candidate not in taken)


def _is_path(image: str) -> bool:
    """Tell whether this names an image on disk.

    A folder counts only if it looks like one, since a project's folder often has its image's name.
    """
    if image.startswith(("/", ".", "~")) or image.endswith(("/", ".sif")):
        return True
    inside = (f"{image}/{name}" for name in _IN_AN_IMAGE_FOLDER)
    return os.path.isfile(image) or any(map(os.path.lexists, inside))  # noqa: PTH113
