"""The one layout of tables, which `chpce export` writes and `chpce import` reads."""

LABELS = ("benchmark", "env", "arch", "threads", "ranks", "nodes", "rep")
MEASUREMENT = ("metric", "value", "unit", "better", "headline")
OF_TRIAL = ("status", "reason", "parameters", "emulated")
PROVENANCE = ("trial", "round", "started", "host", "cpu", "kernel", "runtime", "settings", "source")
REMARKS = ("note", "notes", "comment", "comments", "remark", "remarks", "date", "timestamp")
"""People add these to a table. Like the provenance, they tell no result from another."""
SYNONYMS = {"units": "unit", "environment": "env", "repetition": "rep", "repeat": "rep"}

_READ_AS_FORMULA = ("=", "+", "-", "@", "\t", "\r", "\n", "'")


def as_plain_text(text: str) -> str:
    """Keep a spreadsheet from running a cell of a CSV file as a formula.

    >>> as_plain_text("=1+1"), from_plain_text(as_plain_text("=1+1"))
    ("'=1+1", '=1+1')
    """
    return f"'{text}" if text.lstrip(" ").startswith(_READ_AS_FORMULA) else text


def from_plain_text(cell: str) -> str:
    return cell[1:] if cell[:1] == "'" and as_plain_text(cell[1:]) == cell else cell
