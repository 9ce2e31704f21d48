"""Which further columns of a table are dimensions, and the coordinates that their cells give."""

import re
from collections import Counter
from collections.abc import Sequence

from chpce_lab.errors import LabError
from chpce_lab.exchange.labels import typed
from chpce_lab.exchange.tables.numbers import number
from chpce_lab.model import Key

_SIZE_NAME = re.compile(r"n|(?:.*_)?(?:size|bytes|length|count)")
_RUN_NAME = re.compile(
    r"(?:slurm_|pbs_|lsb_)?job_?(?:id|no|number)?|(?:run|task|build)_?id|uuid|pid|id|unnamed_\d+"
    r"|(?:start|end|begin|stop|submit|finish|create)(?:e?d|ted)?(?:_?(?:time|at|date))?|datetime"
)
_MOMENT = re.compile(r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d.*")
_MOSTLY = 0.8
_MIN_IN_EACH_ENV = 3
_MIN_IN_ONE_ENV = 50
_ENDS_IN_ZERO = re.compile(r"\d+\.\d*[1-9]0+")


def describes_runs(
    name: str, texts: Sequence[str], envs: Sequence[str], metrics: Sequence[str]
) -> bool:
    """Return whether a column describes single runs, as a job's id does, and is no dimension.

    The sequences have one item for each row.
    """
    distinct = set(texts) - {""}
    if _SIZE_NAME.fullmatch(name) or not distinct:
        return False
    if _RUN_NAME.fullmatch(name) or all(map(_MOMENT.fullmatch, distinct)):
        # A setting such as `start` has the same few values in every environment.
        return "job" in name or len(set(envs)) < 2 or _differs_between(texts, envs, 1)
    if len(set(envs)) > 1:
        return _differs_between(texts, envs, _MIN_IN_EACH_ENV)
    differs_in_each_row = len(set(zip(texts, metrics, strict=True))) > _MOSTLY * len(texts)
    return differs_in_each_row and len(distinct) > _MIN_IN_ONE_ENV


def _differs_between(texts: Sequence[str], envs: Sequence[str], at_least: int) -> bool:
    """Return whether two environments have `at_least` values each, and hardly any in common."""
    pairs = {(text, env) for text, env in zip(texts, envs, strict=True) if text}
    per_text, per_env = (Counter(pair[side] for pair in pairs) for side in (0, 1))
    unshared = sum(count == 1 for count in per_text.values())
    return sum(n >= at_least for n in per_env.values()) > 1 and unshared > _MOSTLY * len(per_text)


def coordinates(name: str, texts: Sequence[str], mark: str) -> dict[str, Key]:
    """Map a column's cells to coordinates: 1024, 1024.0 and 1,024 are one; 4.1 and 4.10 are two.

    >>> coordinates("ompi", ["4.1", "4.10"], "."), coordinates("cutoff", ["1.25", "1.50"], ".")
    ({'4.1': 4.1, '4.10': '4.10'}, {'1.25': 1.25, '1.50': 1.5})
    """
    distinct = dict.fromkeys(text for text in texts if text)
    decimals = {len(text.partition(".")[2]) for text in distinct}
    padded = len(decimals) == 1 and len(distinct) > 1 and not re.search("ver|release|python", name)
    return {
        text: text
        if mark == "." and not padded and _ENDS_IN_ZERO.fullmatch(text)
        else _number_or_text(text, mark)
        for text in distinct
    }


def _number_or_text(text: str, mark: str) -> Key:
    if text[:1].isdigit() and not (text[0] == "0" and text[1:2].isdigit()):
        try:
            found = number(text, mark, "")
        except LabError:
            return typed(text)
        if found is not None and abs(found) < 2**53:
            return int(found) if found.is_integer() else found
    return typed(text)
