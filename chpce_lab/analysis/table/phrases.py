"""How a row's verdict and overhead are worded, wherever they are shown.

An overhead is a percentage up to a factor of 2, and a factor from there on. A rate cannot lose
more than 100%, so as a percentage a hundredfold slowdown would look like a twofold one.
"""

import math
import re
from collections import Counter
from collections.abc import Sequence

from chpce_lab.analysis.table.wording import Row, counted, percent

SLOWER, FASTER, EQUIVALENT, UNDECIDED = "slower", "faster", "equivalent", "undecided"
MAYBE_SLOWER, MAYBE_FASTER = "slower, not confirmed", "faster, not confirmed"
NO_DATA = "no data"
VERDICTS = (SLOWER, MAYBE_SLOWER, FASTER, MAYBE_FASTER, UNDECIDED, NO_DATA, EQUIVALENT)
STALLS, ROUNDED, TIMEOUTS = "stalls", "rounded", "timeouts"
TIME_LIMIT_HIT = "the slowest runs hit the time limit and are not counted"
AT_RATE_ZERO = "down to a rate of 0"
TOO_FEW_DIGITS = "too few digits are printed to tell more"
MEDIANS_DIFFER = (
    "An overhead is the typical ratio of two runs, from one round where they are paired. In noisy "
    "data it differs from the ratio of the baseline's and the environment's own typical values."
)

_CAVEATS = {STALLS: "stalls matter", TIMEOUTS: "timed out", ROUNDED: "rounding limits"}
CAVEAT_MEANINGS = {
    STALLS: "a few slow runs put the mean past the margin",
    TIMEOUTS: TIME_LIMIT_HIT,
    ROUNDED: TOO_FEW_DIGITS,
}
_LARGE = 2
# The overhead and the ratio of the medians are told apart from this quotient on.
_NOTICEABLE = 1.02
_DIGITS = (2, 3)
_SIZE_UNITS = ("B", "kB", "KB", "MB", "GB", "KiB", "MiB", "GiB", "bytes")


def verdict(row: Row) -> str:
    """Return a row's verdict, which is one of VERDICTS."""
    if row["rounds"] == 0:
        return NO_DATA
    if row["verdict"] in (SLOWER, FASTER) and not row["confirmed"]:
        return MAYBE_SLOWER if row["verdict"] == SLOWER else MAYBE_FASTER
    return str(row["verdict"])


def change(overhead: float, better: str, units: str = "") -> str:
    """Return an overhead as a percentage, or as a factor if it is large.

    Examples
    --------
    >>> change(0.052, "lower"), change(6.1, "lower"), change(0.99545, "higher")
    ('+5.2%', '7.1 times as slow', '220 times as slow')
    >>> change(-2, "higher"), change(3, "lower", "MB")
    ('3.0 times as fast', '4.0 times as large')
    """
    return _change(overhead, {"better": better, "units": units}, 2)


def amount(row: Row, column: str = "overhead") -> str:
    """Return a row's `overhead`, `low` or `high`, or nothing if it has none."""
    if is_open_ended(row):
        return _bound(row) if column == "overhead" else ""
    return _change(row[column], row, _digits(row))


def interval(row: Row) -> str:
    """Return a row's interval as it reads after `amount`, or nothing if it has none."""
    factor, *ends = (cost_factor(row[name], row["better"]) for name in ("overhead", "low", "high"))
    if not span(row) or factor in (0, math.inf):
        return ""
    digits = _digits(row)
    if is_large(factor) and all(0 < end < math.inf and (end > 1) == (factor > 1) for end in ends):
        return " to ".join(_times(end, digits) for end in sorted(max(e, 1 / e) for e in ends))
    return span(row)


def span(row: Row) -> str:
    """Return a row's interval as it reads by itself, or nothing if it has none."""
    if math.isnan(row["low"]) or is_open_ended(row):
        return ""
    return f"{amount(row, 'low')} to {amount(row, 'high')}"


def estimate(row: Row, name: str = "") -> str:
    """Return a row's overhead with its interval, which may be given a name.

    Examples
    --------
    >>> estimate({"overhead": 0.9, "low": 0.875, "high": 0.92, "better": "higher"})
    '10 times as slow (8.0 to 13)'
    >>> estimate({"overhead": 0.3, "low": -0.1, "high": 2.0, "better": "lower"}, "95% interval")
    '+30.0% (95% interval -10.0% to 3.0 times as slow)'
    """
    ends = interval(row)
    return f"{amount(row)} ({f'{name} {ends}'.strip()})" if ends else amount(row)


def phrase(row: Row) -> str:
    """Return a row's verdict and estimate, like `slower: +10.0% (+9.1% to +11.0%)`."""
    return "; ".join([": ".join(filter(None, [verdict(row), estimate(row)])), *remarks(row)])


def caveats(row: Row) -> list[str]:
    """Return a word for each of `remarks`, for where there is no room for them."""
    return [word for word, column in _CAVEATS.items() if row.get(column) == 1]


def caveat_notes(rows: Sequence[Row]) -> list[str]:
    """Return what each of these rows' `caveats` means, for a caption."""
    used = {word for row in rows for word in caveats(row)}
    return [
        f"{word.capitalize()}: {text}." for word, text in CAVEAT_MEANINGS.items() if word in used
    ]


def remarks(row: Row) -> list[str]:
    """Return what a reader must know beside a row's verdict: stalls, timeouts and rounding."""
    return [stalls(row) if word == STALLS else CAVEAT_MEANINGS[word] for word in caveats(row)]


def share_text(row: Row) -> str:
    """Return the `share` of a gap that a cause accounts for, with its interval.

    >>> share_text({"share": 0.97, "low": 0.81, "high": 1.2})
    '97% (81% to 120%)'
    """
    if not math.isfinite(row["share"]):
        return "an unknown share"
    ends = [f"{round(100 * row[end])}%" for end in ("low", "high") if math.isfinite(row[end])]
    return f"{round(100 * row['share'])}%" + (f" ({' to '.join(ends)})" if len(ends) == 2 else "")


def advice(row: Row) -> str:
    """Return the `remedy` of a row of `why` without its lines to copy, which have own columns."""
    return re.split(r"(?:^|\s)(?:In the study|By hand): ", row["remedy"])[0]


def stalls(row: Row) -> str:
    """Return how often a row stalls, and what that costs."""
    mean = row["mean overhead"]
    who, side = ("it", "value") if mean > 0 else ("the baseline", "baseline")
    times = int(row[f"{side} stalls"])
    runs = f"{times} of {row['rounds']} runs" if row["paired"] else counted(times, "run")
    if cost_factor(mean, row["better"]) in (0, math.inf):
        return f"{who} stalls in {runs}, {AT_RATE_ZERO}"
    return f"{who} stalls in {runs}, so the mean is {_change(mean, row, 2)}"


def is_open_ended(row: Row) -> bool:
    """Tell whether a value that is printed as 0 leaves a row with one bound at most."""
    factor, *ends = (cost_factor(row[name], row["better"]) for name in ("overhead", "low", "high"))
    if not 0 < factor < math.inf:
        return False
    has_zero = math.isnan(ends[0]) and 0 in (row.get("baseline"), row.get("value"))
    return has_zero or ends[0] == 0 or ends[1] == math.inf


def cost_factor(overhead: float, better: str) -> float:
    """Return how many times as slow an overhead is. Below 1 is a gain."""
    if better == "lower":
        return 1 + overhead
    return math.inf if overhead >= 1 else 1 / (1 - overhead)


def is_large(factor: float) -> bool:
    """Tell whether a cost factor is worded as a factor."""
    return round(factor, 9) >= _LARGE or round(factor, 9) <= 1 / _LARGE


def leading_rows(rows: Sequence[Row]) -> list[Row]:
    """Return the rows whose verdict stands for all of them, the largest change first.

    That is the worst verdict. One row in twenty differs by chance, though, so a difference that
    is neither confirmed nor past the margin leads only if it is the most common open verdict.
    """
    words = [verdict(row) for row in rows]
    clear = {w for w, r in zip(words, rows, strict=True) if r["confirmed"] or r["beyond_margin"]}
    counts = Counter(word for word in words if word != EQUIVALENT)
    if clear:
        leading = min(clear, key=VERDICTS.index)
    else:
        leading = max(
            counts, key=lambda word: (counts[word], word == UNDECIDED), default=EQUIVALENT
        )
    alike = [row for row, word in zip(rows, words, strict=True) if word == leading]
    # Against a baseline of 0, any cost is infinite, and says less than a finite factor does.
    return sorted(
        alike, key=lambda r: (abs(r["overhead"]) != math.inf, printed_size(r)), reverse=True
    )


def worse_than(leading: Row, rows: Sequence[Row]) -> Row | None:
    """Return the largest slowdown among some rows, if it is beyond their leading row's.

    A leading row is a headline or confirmed one, so another may be worse. Only a slowdown counts
    whose interval excludes zero, and whose estimate is past the margin.
    """
    least = printed_size(leading) if leading["verdict"] == SLOWER else 0
    slower = (r for r in rows if verdict(r) == MAYBE_SLOWER and r["overhead"] > r["margin"])
    larger = (row for row in slower if least < printed_size(row) < math.inf)
    return max(larger, key=printed_size, default=None)


def ratio_of_medians(row: Row) -> str:
    """Return the overhead that a row's two summary values give, if it is not the row's own.

    Examples
    --------
    >>> ratio_of_medians({"baseline": 34.56, "value": 23.51, "overhead": 0.368, "better": "higher"})
    '+32.0%'
    """
    if not (row["baseline"] > 0 and row["value"] > 0):
        return ""
    ratio = row["value"] / row["baseline"]
    overhead = ratio - 1 if row["better"] == "lower" else 1 - ratio
    own, other = (cost_factor(each, row["better"]) for each in (row["overhead"], overhead))
    if not 0 < own < math.inf or 1 / _NOTICEABLE < own / other < _NOTICEABLE:
        return ""
    text = _change(overhead, row, 2)
    return "" if text == _change(row["overhead"], row, 2) else text


def distance(row: Row) -> float:
    """Return how far a row is from its baseline, on one scale for times, rates and gains."""
    factor = cost_factor(row["overhead"], row["better"])
    return -1 if math.isnan(factor) else abs(math.log(factor)) if factor > 0 else math.inf


def printed_size(row: Row) -> float:
    """Return a `distance` that orders rows as their amounts read.

    A rate at +48% is as slow as a time at +92%, but no reader would call it the larger.
    """
    factor = cost_factor(row["overhead"], row["better"])
    is_percentage = 0 < factor < math.inf and not is_large(factor)
    return math.log1p(abs(row["overhead"])) if is_percentage else distance(row)


def widest(rows: Sequence[Row]) -> str:
    """Return the range that these rows' intervals cover together, or nothing if they have none."""
    bounded = [row for row in rows if not math.isnan(row["low"])]
    if not bounded or any(map(is_open_ended, bounded)):
        return ""
    best = min(bounded, key=lambda row: cost_factor(row["low"], row["better"]))
    worst = max(bounded, key=lambda row: cost_factor(row["high"], row["better"]))
    return f"{amount(best, 'low')} to {amount(worst, 'high')}"


def _bound(row: Row) -> str:
    for end, excludes_zero in (("low", row["low"] > 0), ("high", row["high"] < 0)):
        if excludes_zero:
            return f"at least {_change(row[end], row, 2)}"
    is_typical = 0 in (row.get("baseline", 0), row.get("value", 0))
    return "no ratio, printed as 0" if is_typical else "no interval, some values are 0"


def _change(overhead: float, row: Row, digits: int) -> str:
    factor, is_lower = cost_factor(overhead, row["better"]), row["better"] == "lower"
    if factor in (0, math.inf):
        return "down to 0" if (factor == 0) == is_lower else "up from 0"
    if not is_large(factor):
        return percent(overhead)
    is_size = is_lower and row.get("units") in _SIZE_UNITS
    worse, improved = ("large", "small") if is_size else ("slow", "fast")
    return f"{_times(max(factor, 1 / factor), digits)} times as {worse if factor > 1 else improved}"


def _digits(row: Row) -> int:
    """Return two digits, or more if the estimate, its interval's ends and 1 would read alike."""
    factors = [cost_factor(row[name], row["better"]) for name in ("overhead", "low", "high")]
    sizes = [1, *(max(factor, 1 / factor) for factor in factors if 0 < factor < math.inf)]
    return max(_DIGITS, key=lambda digits: len({f"{size:.{digits}g}" for size in sizes}))


def _times(factor: float, digits: int) -> str:
    rounded = float(f"{factor:.{digits}g}")
    if rounded >= 1e7:
        return f"{rounded:.{digits}g}"
    return f"{rounded:,.{max(digits - 1 - math.floor(math.log10(rounded)), 0)}f}"
