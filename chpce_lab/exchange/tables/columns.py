"""What each column of a table holds: a label, a metric, or something else."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace

from chpce_lab.errors import LabError
from chpce_lab.exchange.labels import Labels
from chpce_lab.exchange.tables import layout
from chpce_lab.exchange.tables.metric_metadata import better_by_unit
from chpce_lab.exchange.tables.sheets import Sheet

_ROLES = (*layout.LABELS, "metric", "value", "unit", "dimension", "ignore")
_METRIC_ROLE = re.compile(r"(lower|higher)(?::(.*))?")
_FOR_REP = ("iteration", "run", "replicate")
_IN_WIDE_TABLES = {
    "rep": ("trial", "iter"),
    "env": ("experiment", "runtime", "container", "platform"),
    "benchmark": ("application", "app", "workload"),
}
_BRACKETS = re.compile(r"(.*?) ?[(\[]([^()\[\]]+)[)\]]")
_COUNTED = "[kmgt]i?b|[kmgtp]?flop|bytes|bits|ops|steps|samples|images|items|messages|updates"
_PER_TIME = re.compile(rf"(?i)(?:([a-z]+)[ _]per|\b({_COUNTED}|ns))[ _](s|sec|second|hour|day)$")
_BETTER_BY_WORD = {
    "lower": "time|runtime|walltime|elapsed|duration|latency|rss|energy",
    "higher": "bandwidth|bw|throughput|speedup|efficiency|utili[sz]ation|score|fom|performance",
}
# With any unit, so that `12 s` is refused as no number, and does not become a dimension.
_QUANTITY = re.compile(r"[-+]?[\d.,' ]+(?:[eE][-+]?\d+)? ?[^\d\s]*")
_NO_METRIC = re.compile(r"\b(start|end|submit|stamp|timeout|limit|interval|time ?step)\b")
_NO_HEADLINE = re.compile(r"\b(utili[sz]ation|sd|std|stdev|stddev|err|error|ci|min|max)\b")


@dataclass(frozen=True)
class MetricColumn:
    """A column of a wide table, as the cells that a long table has beside each of its values."""

    metric: str
    unit: str
    better: str
    headline: str = ""


@dataclass(frozen=True)
class Columns:
    """The columns of a sheet."""

    names: list[str]
    """One for each column. It is empty for a column that is left out."""
    metrics: dict[str, MetricColumn]
    """The columns of a wide table that hold values. A long table has none."""
    dimensions: set[str]
    """The columns that the user has called dimensions."""


def parse_roles(terms: Iterable[str]) -> dict[str, str]:
    """Parse `--column` terms.

    >>> parse_roles(["Test Bed=env", "fom=higher:zones/s"])
    {'test_bed': 'env', 'fom': 'higher:zones/s'}
    """
    roles = {}
    for term in terms:
        title, _, role = term.rpartition("=")
        if not title or not (role in _ROLES or _METRIC_ROLE.fullmatch(role)):
            raise LabError(
                f"Cannot read --column {term!r}. Write NAME=lower or NAME=higher for a metric, "
                f"with any unit as in time=lower:ms, or NAME= and one of {', '.join(_ROLES)}."
            )
        roles[layout.column_name(title)] = role
    return roles


def columns_of(
    sheet: Sheet, roles: Mapping[str, str], given: Labels, warnings: list[str]
) -> Columns:
    """Name a sheet's columns by the user's `roles`, and else by their titles."""
    roles = dict.fromkeys(set(given.ignore) - layout.KNOWN, "ignore") | dict(roles)
    renamed = {name: role for name, role in roles.items() if role in layout.KNOWN}
    renamed |= {name: "" for name, role in roles.items() if role == "ignore"}
    names = [renamed.get(name, name) for name in sheet.header]
    where = f"the sheet {sheet.name!r}" if sheet.name else "its header"
    if twice := [name for name in names if name and names.count(name) > 1]:
        raise LabError(f"{where} would have two columns for {twice[0]}; ignore one with --column")
    if ("metric" in names) != ("value" in names):
        has, lacks = ("metric", "value") if "metric" in names else ("value", "metric")
        raise LabError(
            f"{where} has the column `{has}` and not `{lacks}`; add it, or name the column that "
            f"holds it with --column NAME={lacks}"
        )
    metrics = {} if "value" in names else _metric_columns(sheet, names, roles)
    if "value" not in names and not metrics:
        raise LabError(
            f"{where} lacks the columns `metric` and `value`, and no column is named like a time "
            "or a rate; name each metric with --column NAME=lower or --column NAME=higher"
        )
    guessed = {name: one.better for name, one in metrics.items() if name not in roles}
    read_as = [f"{name} as a metric ({better} is better)" for name, better in guessed.items()]
    for label, words in (("rep", _FOR_REP), *(_IN_WIDE_TABLES.items() if metrics else ())):
        free = (word for word in words if word in names and word not in (*roles, *metrics))
        if label not in (*names, *given.given()) and (word := next(free, None)):
            names[names.index(word)] = label
            read_as.append(f"{word} as {label}")
    if read_as:
        warnings.append(f"read {', '.join(read_as)}; --column NAME=ROLE changes that")
    return Columns(names, metrics, {name for name, role in roles.items() if role == "dimension"})


def _metric_columns(
    sheet: Sheet, names: list[str], roles: Mapping[str, str]
) -> dict[str, MetricColumn]:
    found = {}
    for at, (name, title) in enumerate(zip(names, sheet.titles or names, strict=True)):
        metric, unit = _name_and_unit(title)
        if said := _METRIC_ROLE.fullmatch(roles.get(name, "")):
            found[name] = MetricColumn(metric, said[2] or unit, said[1])
            continue
        words = name.replace("_", " ")
        by_word = (way for way, any_of in _BETTER_BY_WORD.items() if _has_word(any_of, words))
        by_name = next(by_word, "")
        better = better_by_unit(unit) or by_name
        if not better or name != sheet.header[at] or name in roles or _NO_METRIC.search(words):
            continue
        if any(_QUANTITY.fullmatch(str(row[at])) for _, row in sheet.rows if at < len(row)):
            headline = "false" if _NO_HEADLINE.search(words) else ""
            found[name] = MetricColumn(metric, unit, better, headline)
    if len({one.metric for one in found.values()}) < len(found):
        return {name: replace(one, metric=name) for name, one in found.items()}
    return found


def _has_word(any_of: str, words: str) -> bool:
    return bool(re.search(rf"\b(?:{any_of})\b", words))


def _name_and_unit(title: str) -> tuple[str, str]:
    """Split a title.

    >>> [_name_and_unit(title) for title in ("Time (ms)", "wall_seconds", "read_mb_s", "size")]
    [('time', 'ms'), ('wall_seconds', 'seconds'), ('read_mb_s', 'MB/s'), ('size', '')]
    """
    name, words = layout.column_name(title), title.replace("_", " ")
    if match := _BRACKETS.fullmatch(title):
        return layout.column_name(match[1]) or name, match[2].strip()
    if match := _PER_TIME.search(words):
        counted = match[1] or match[2]
        # Only a title in mixed case, such as rate_Mb_s, can tell bits from bytes.
        if re.fullmatch("(?i)[kmgt]i?b", counted) and (counted.islower() or match[3].isupper()):
            counted = counted.upper().replace("I", "i")
        return name, f"{counted}/{match[3].lower()}"
    if "percent" in name or "%" in title:
        return name, "%"
    last = words.rpartition(" ")[2]
    # As a title of its own, or as `min`, a short word means something else.
    is_unit = better_by_unit(last) and last.lower() != "min" and (last != words or len(last) > 2)
    if not is_unit:
        return name, ""
    return name, last.lower() if better_by_unit(last) == "lower" else last
