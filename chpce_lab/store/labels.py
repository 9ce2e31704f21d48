"""Validation of the text that labels a coordinate, such as an env or an arch."""

import re

from chpce_lab.errors import LabError

MAX_NAME_BYTES = 80
_CONTROL = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\ud800-\udfff]")


def checked_label(name: str, text: str) -> str:
    """Return `text` stripped, or raise `LabError` if it cannot label the coordinate `name`."""
    if not text.strip() or _CONTROL.search(text) or len(text.encode()) > MAX_NAME_BYTES:
        raise LabError(
            f"{text[:100]!r} cannot be the {name}: give printable text of {MAX_NAME_BYTES} bytes "
            "at most"
        )
    if name in ("benchmark", "metric") and not text[0].isalnum():
        raise LabError(f"{text!r} cannot be the {name}: start it with a letter or a digit")
    return text.strip()
