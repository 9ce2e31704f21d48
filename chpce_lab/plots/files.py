"""Safe file names, and CSV files in which a user's text cannot become a formula."""

from __future__ import annotations

import hashlib
import os
import re
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import pandas as pd

_LONGEST_NAME = 100
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")
_SIGNED_NUMBER = re.compile(r"[+-][\d.,]+%?")


def file_name(text: str) -> str:
    """Return a name that is safe in any folder and link. Different texts stay different.

    Examples
    --------
    >>> file_name("hpcc-HPL_Tflops"), file_name("../a b")[:4]
    ('hpcc-HPL_Tflops', 'a_b-')
    """
    name = re.sub(r"[^A-Za-z0-9_-]+", "_", text).strip("_-")[:_LONGEST_NAME]
    if name and name == text:
        return name
    return f"{name or 'unnamed'}-{hashlib.sha256(os.fsencode(text)).hexdigest()[:8]}"


def write_csv(table: pd.DataFrame, path: Path) -> None:
    """Write CSV that a spreadsheet decodes as UTF-8, with no text that it reads as a formula."""
    safe = table.astype(object).map(_inert).rename(columns=_inert)
    safe.to_csv(path, index=False, encoding="utf-8-sig")


def _inert(value: Any) -> Any:
    risky = isinstance(value, str) and value.startswith(_FORMULA_STARTS)
    return f"'{value}" if risky and not _SIGNED_NUMBER.fullmatch(value) else value
