"""Rewording messages about a study for a user of `ab`, who wrote none."""

import re

_PLACE_IN_STUDY = re.compile(r"(?m)^the study: (?:(\S+): )?")
_OPTIONS = ("repeats", "budget", "warmup", "margin", "threads", "better")
_REMEDIES = {
    r"in that folder": "in the current folder",
    r" under `by_env`, or set `programs: node`.*": ", or install it there.",
    r"to do without (\S+), remove that or set `baseline: \S+`": r"leave out the --env of \1",
    r"; set `launcher:` to the right one": "",
}


def in_ab_terms(message: str) -> str:
    """Name options instead of places in a study, and give remedies that need no study file."""
    for pattern, replacement in _REMEDIES.items():
        message = re.sub(pattern, replacement, message)
    message = _PLACE_IN_STUDY.sub(_option_at, message)
    if re.search(r"`\w+:", message):
        message += " (Such settings need a study file, which --save-study writes.)"
    return message


def _option_at(place: re.Match[str]) -> str:
    keys = (place[1] or "").split(".")
    if options := [key for key in keys if key in _OPTIONS]:
        return f"{options[0]}: "
    if "metrics" in keys:
        return "metric: "
    return f"{keys[1]}: " if keys[0] == "environments" and keys[1:] else ""
