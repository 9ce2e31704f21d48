"""The columns of the tables that `chpce export` writes and `chpce import` reads."""

import re

LABELS = ("benchmark", "env", "arch", "threads", "ranks", "nodes", "rep")
MEASUREMENT = ("metric", "value", "unit", "better", "headline")
STEP = "value_step"
"""The worth of a value's last digit. Where it is empty, the value's own digits tell."""
OF_TRIAL = ("status", "reason", "parameters", "emulated")
PROVENANCE = (
    *("trial", "round", "started", "host", "cpu", "kernel", "runtime", "settings", "source"),
    "round_design",
)
REMARKS = ("note", "notes", "comment", "comments", "remark", "remarks", "date", "timestamp")
"""Free-text columns that people add. Like the provenance, they are ignored on import."""
SYNONYMS = {"units": "unit", "environment": "env", "repetition": "rep", "repeat": "rep"}
KNOWN = {*LABELS, *MEASUREMENT, STEP, *OF_TRIAL, *PROVENANCE, *REMARKS}

_READ_AS_FORMULA = ("=", "+", "-", "@", "\t", "\r", "\n", "'")


def column_name(title: str) -> str:
    """Return the name of a column with this title.

    >>> column_name("Job ID"), column_name("Units")
    ('job_id', 'unit')
    """
    name = re.sub(r"\W+", "_", title.lower()).strip("_")
    return SYNONYMS.get(name, name)


def escape_formula(text: str) -> str:
    """Keep a spreadsheet from running a cell of a CSV file as a formula.

    >>> escape_formula("=1+1"), unescape_formula(escape_formula("=1+1"))
    ("'=1+1", '=1+1')
    """
    return f"'{text}" if text.lstrip(" ").startswith(_READ_AS_FORMULA) else text


def unescape_formula(cell: str) -> str:
    """Undo `escape_formula`."""
    return cell[1:] if cell[:1] == "'" and escape_formula(cell[1:]) == cell else cell
