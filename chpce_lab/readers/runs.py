"""`Run`, and the helpers for writing the reader of a tool's output."""

import math
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise

from chpce_lab.model import Key, Metric, Reading, Value
from chpce_lab.readers.precision import step_of
from chpce_lab.readers.text import clean

# These are bounded and possessive, so patterns built from them match in linear time.
NUMBER = r"[-+]?(?:\d{1,24}+(?:\.\d{0,24}+)?+|\.\d{1,24}+)(?:[eE][-+]?\d{1,3}+)?+"
COUNT = r"\d{1,18}+"


@dataclass(frozen=True, kw_only=True)
class Run(Reading):
    """One run found in a file: a `Reading`, and what the file says about the run.

    Parameters
    ----------
    benchmark : str
        The name under which it is stored, such as `osu-latency`.
    metrics : mapping of str to Metric
        How each of `values` is stored and judged.
    details : sequence of Value
        Further numbers that `lab.read` shows. They are neither stored nor judged.
    parameters : mapping
        The problem that was solved. Runs that differ here are never pooled.
    threads_per_rank : int, optional
        The thread count that the tool reports.
    required_ranks : int, optional
        The only rank count with which this test starts. An import labels it so.
    copies : sequence of Run
        The simultaneous copies whose mean this run is.
    subject : str
        What was measured, such as a command. Runs that differ here are pooled, with a warning.
    open_ended : bool
        True if the output has no end marker, so that its table may be incomplete.
    whole : bool
        True if the output is complete, and its only `problem` is that its job then failed.
    at : int
        Its offset in the text, by which runs are sorted.
    """

    benchmark: str
    metrics: Mapping[str, Metric] = field(default_factory=dict)
    details: Sequence[Value] = ()
    parameters: Mapping[str, Key] = field(default_factory=dict)
    threads_per_rank: int | None = None
    required_ranks: int | None = None
    copies: Sequence["Run"] = ()
    subject: str = ""
    open_ended: bool = False
    whole: bool = False
    at: int = 0

    @property
    def threads(self) -> int:
        """Total parallelism, or 0 where the output names neither ranks nor threads."""
        if self.ranks is None and self.threads_per_rank is None:
            return 0
        return (self.ranks or 1) * (self.threads_per_rank or 1)


MIXED = "the lines of several runs are mixed; keep them apart with a prefix, such as a rank's label"
"""A `Run.problem`."""


def cut_short(missing: str) -> str:
    """Describe a run whose output stops early.

    Parameters
    ----------
    missing : str
        What the output lacks, such as "end marker".

    Returns
    -------
    str
        A sentence for `Run.problem`.
    """
    return f"the run was cut short: its output has no {missing}"


def unknown_layout(part: str) -> str:
    """Describe a run whose output is there, but is not laid out as the reader expects.

    Parameters
    ----------
    part : str
        What could not be read, such as "table".

    Returns
    -------
    str
        A sentence for `Run.problem`.
    """
    return f"its {part} has an unknown layout; read it with `chpce import --metric`"


def unchecked(check: str) -> str:
    """Describe a complete result whose output does not say that it was checked.

    Parameters
    ----------
    check : str
        What the output lacks, such as "validation".

    Returns
    -------
    str
        A sentence for `Run.note`.
    """
    return f"its result is unchecked: the output has no {check}"


def measured(text: object) -> float | None:
    """Convert text to a measurement, which is a positive finite number.

    For a test that did not run, tools print -1, 0, or uninitialised memory such as 1e-310.

    Parameters
    ----------
    text : object
        The number as the tool printed it.

    Returns
    -------
    float or None
        None if it is not a measurement.

    Examples
    --------
    >>> measured("2.5"), measured("-1"), measured("nan")
    (2.5, None, None)
    """
    try:
        number = float(str(text))
    except ValueError:
        return None
    return number if 1e-300 < number < math.inf else None


def value(metric: str, text: object, unit: str, **keys: Key) -> list[Value]:
    """Make a `Value` from a printed number.

    Parameters
    ----------
    metric : str
        The metric's name.
    text : object
        The number as the tool printed it. Pass the text, whose digits give the value's `step`.
    unit : str
        The unit in which the tool printed it.
    **keys
        Its position on further dimensions, such as `size=8`.

    Returns
    -------
    list of Value
        One value, or none if `text` is not a measurement, so that results can be joined by `+`.

    Examples
    --------
    >>> value("latency", "0.47", "us", size=8) + value("bandwidth", "-1", "MB/s")
    [Value(metric='latency', value=0.47, unit='us', keys={'size': 8})]
    """
    if (number := measured(text)) is None:
        return []
    return [Value(metric, number, unit, keys, step_of(text) if isinstance(text, str) else None)]


def first(pattern: str, text: str) -> str:
    """Return the group of a pattern's first match.

    Parameters
    ----------
    pattern : str
        A regular expression with one group. `^` and `$` match at each line.
    text : str
        The text to search.

    Returns
    -------
    str
        The group, or "" if nothing matches.

    Examples
    --------
    >>> first(rf"^elapsed ({NUMBER})$", "start\\nelapsed 1.5\\n")
    '1.5'
    """
    if pattern[:1] == "^":
        # `re` skips quickly to a literal, but tries `^` at every character.
        pattern, text = f"\n{pattern[1:]}", f"\n{text}"
    match = re.search(pattern, text, re.MULTILINE)
    return match[1] if match else ""


def count(pattern: str, text: str) -> int | None:
    """Return the positive integer in a pattern's first match.

    Parameters
    ----------
    pattern : str
        As for `first`.
    text : str
        The text to search.

    Returns
    -------
    int or None
        None if nothing matches, or the group is not a positive integer.

    Examples
    --------
    >>> count(r"on (\\d+) ranks", "Running on 8 ranks")
    8
    """
    found = first(pattern, text)
    return int(found) or None if found.isdecimal() and len(found) < 19 else None


def known(**parameters: Key | None) -> dict[str, Key]:
    """Drop the parameters that the output does not state.

    Parameters
    ----------
    **parameters
        Candidates for `Run.parameters`.

    Returns
    -------
    dict
        Those that are neither None nor "".

    Examples
    --------
    >>> known(n=600, nb=None, grid="")
    {'n': 600}
    """
    return {name: found for name, found in parameters.items() if found is not None and found != ""}


def settings(given: Mapping[str, object]) -> dict[str, Key]:
    """Turn the settings that a tool's user named into parameters.

    Parameters
    ----------
    given : mapping
        Each setting's name and value.

    Returns
    -------
    dict
        For `Run.parameters`. The names are prefixed, so that none is that of a result's column.

    Examples
    --------
    >>> settings({"threads": "8", "mesh.name": "007"})
    {'parameter_threads': 8, 'parameter_mesh_name': '007'}
    """
    texts = {re.sub(r"\W", "_", name): str(setting) for name, setting in given.items()}
    return {
        f"parameter_{name}": int(text) if re.fullmatch(r"0|[1-9][0-9]{0,17}", text) else text
        for name, text in texts.items()
    }


def pieces(text: str, start: str) -> list[tuple[int, str]]:
    """Split a text before each match of a pattern.

    Parameters
    ----------
    text : str
        The text to split.
    start : str
        A regular expression. `^` and `$` match at each line.

    Returns
    -------
    list of (int, str)
        Each piece with its offset. The first is the text before any match, and may be empty.

    Examples
    --------
    >>> pieces("log run 1 run 2", "run")
    [(0, 'log '), (4, 'run 1 '), (10, 'run 2')]
    """
    starts = [match.start() for match in re.finditer(start, text, re.MULTILINE)]
    return [(begin, text[begin:end]) for begin, end in pairwise([0, *starts, len(text)])]


def each_run(
    text: str,
    start: str,
    read: Callable[[str], Iterable[Run]],
    excerpt: str | None = None,
    end: str | None = None,
) -> list[Run]:
    """Split a text at each of a tool's banners, and read the pieces.

    Parameters
    ----------
    text : str
        The whole output.
    start : str
        A regular expression for the line with which each run begins.
    read : callable
        Takes one piece, and returns or yields its runs.
    excerpt : str, optional
        If the text before the first banner contains this, it is read too. This allows for
        logs whose beginning was not saved.
    end : str, optional
        A regular expression for the end of a run. If `excerpt` follows it, that is another run.

    Returns
    -------
    list of Run
        The runs, with `at` counted from the start of `text`.
    """
    found = pieces(text, start)
    if excerpt is None or excerpt not in found[0][1]:
        del found[0]
    if excerpt and end:
        found = [(at + n, own) for at, piece in found for n, own in _ended(piece, end, excerpt)]
    return [replace(run, at=at + run.at) for at, piece in found for run in read(piece)]


def _ended(text: str, end: str, excerpt: str) -> list[tuple[int, str]]:
    ends = [*(match.end() for match in re.finditer(end, text, re.MULTILINE)), len(text)]
    starts = [at for at, until in pairwise(ends) if text.find(excerpt, at, until) >= 0]
    return [(begin, text[begin:until]) for begin, until in pairwise([0, *starts, len(text)])]


def only_run(output: str, read: Callable[[str], Sequence[Run]], tool: str) -> Reading:
    """Read the output of a trial, which must hold exactly one run.

    Parameters
    ----------
    output : str
        The raw output.
    read : callable
        Takes the cleaned text, and returns its runs.
    tool : str
        The tool's name, for messages.

    Returns
    -------
    Reading
        The run, or a reading with a problem if there are none or several.
    """
    runs = read(clean(output))
    if not runs:
        return Reading(problem=f"the output holds no run of {tool}")
    if len(runs) > 1:
        return Reading(
            problem=f"{len(runs)} separate runs of {tool} printed, not one; check that the "
            "launcher belongs to the MPI that the program was built with"
        )
    return runs[0]
