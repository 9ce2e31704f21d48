"""Proposing patterns from the names of files and folders."""

import os
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, combinations

from chpce_lab.errors import LabError
from chpce_lab.exchange.labels import RESERVED, PathPattern
from chpce_lab.readers.files import COMPRESSED_SUFFIXES

_MOST_PATTERNS = 12
_HINTS = {
    "rep": ("run", "rep", "repeat", "iter", "iteration", "trial", "try", "r", "i"),
    "nodes": ("nodes", "node", "nnodes", "n"),
    "ranks": ("ranks", "np", "procs", "tasks", "ntasks", "p"),
    "threads": ("threads", "omp", "t", "cores"),
}
_LARGE = 100
# A number within a word, as in x86, power9 or el8, is part of that word.
_HINT_WORDS = "|".join([*(word for words in _HINTS.values() for word in words), "size"])
_NUMBER = re.compile(rf"(?<![A-Za-z0-9])(?:{_HINT_WORDS})?([0-9]+)", re.IGNORECASE)
_DIGITS = "\0"
_ANY_NAME = re.compile(r"(?<![^/])\{(?:env|file)\}[^/]*$")


@dataclass(frozen=True)
class Example:
    """A file that was read: its path below the imported folder, and what its content says."""

    path: str
    benchmark: str
    ranks: int = 0


@dataclass(frozen=True)
class Proposal:
    """Patterns in the order in which to give them, and labels such as `ranks=16*nodes`."""

    patterns: list[str]
    labels: list[str]


def propose(examples: Sequence[Example]) -> Proposal:
    """Guess patterns that label these files. They are for the user to check.

    >>> paths = [f"{env}/run-{rep}.out" for env in ("native", "docker") for rep in (1, 2)]
    >>> propose([Example(path, "stream") for path in paths]).patterns
    ['{env}/run-{rep}.out']
    """
    families: dict[tuple[str, int], list[_Path]] = defaultdict(list)
    for example in examples:
        if example.path and not re.search(r"[{}*?\0]", example.path):
            families[example.benchmark, example.path.count("/")].append(_Path(example))
    layouts = [layout for family in families.values() for layout in _layouts(family)]
    with_nodes = [layout for layout in layouts if "nodes" in layout.names]
    samples: dict[str, list[str]] = defaultdict(list)
    for layout in layouts:
        layout.name_the_rest(with_nodes)
        if "{" in (pattern := layout.pattern()) and _is_valid(pattern):
            samples[pattern] += [path.text for path in layout.paths[:: len(layout.paths) // 4 + 1]]
    commonest = sorted(samples, key=lambda pattern: -len(samples[pattern]))[: 4 * _MOST_PATTERNS]
    patterns = _merged({pattern: samples[pattern] for pattern in commonest})[:_MOST_PATTERNS]
    patterns.sort(key=lambda pattern: bool(_ANY_NAME.search(pattern)))
    per_node = {ratio for layout in layouts for ratio in layout.ranks_per_node()}
    lacking = any("{nodes}" in pattern and "{ranks}" not in pattern for pattern in patterns)
    labels = [f"ranks={per_node.pop():g}*nodes"] if lacking and len(per_node) == 1 else []
    return Proposal(patterns, [label for label in labels if "." not in label])


class _Path:
    """A path as its parts with a mark in place of each number, and the numbers of each part."""

    def __init__(self, example: Example) -> None:
        path = example.path
        self.text = path.rpartition(".")[0] if path.endswith(COMPRESSED_SUFFIXES) else path
        self.ranks = example.ranks
        self.numbers = [_NUMBER.findall(part) for part in self.text.split("/")]
        shape = _NUMBER.sub(lambda found: found[0].removesuffix(found[1]) + _DIGITS, self.text)
        self.parts = shape.split("/")


def _layouts(family: Sequence[_Path]) -> Iterator["_Layout"]:
    """Group the files of one benchmark and depth by the pattern of their words."""
    levels = list(zip(*(path.parts for path in family), strict=True))
    varying = [at for at, names in enumerate(levels[:-1]) if len(set(names)) > 1]
    varying.sort(key=lambda at: -len(set(levels[at])))
    names: dict[int, str] = {}
    for at in varying:
        before = len(set(zip(*(levels[level] for level in names), strict=True)))
        separates = len(set(zip(*(levels[level] for level in (*names, at)), strict=True))) > before
        label = f"{{folder{at + 1}}}" if names else "{env}"
        names[at] = label if separates else "*"
    by_shape: dict[str, list[_Path]] = defaultdict(list)
    in_file_name = None if names else _env_in_file_name(levels[-1])
    folders = {path.text.rpartition("/")[0] for path in family}
    if names and len({(p.text.rpartition("/")[0], p.parts[-1]) for p in family}) > len(folders):
        # A folder holds this benchmark under several names, and they must not be pooled.
        in_file_name = (_env_in_file_name(levels[-1]) or "").replace("{env}", "{file}")
    for path in family:
        parts = [names.get(at, part) for at, part in enumerate(path.parts)]
        path.numbers = [[] if at in names else found for at, found in enumerate(path.numbers)]
        parts[-1] = in_file_name or parts[-1]
        by_shape["/".join(parts)].append(path)
    return (_Layout(shape, paths) for shape, paths in by_shape.items())


def _env_in_file_name(names: Sequence[str]) -> str | None:
    """Return the shape of names that differ in one stretch of words, with `{env}` for it."""
    words = [re.split(r"([-_.])", name) for name in set(names)]
    if len(words) < 2:
        return None
    # One name may lack the stretch, as lmp.out beside lmp-mpich.out. Then it takes a word more.
    for start in range(len(os.path.commonprefix(words)), -1, -1):
        end = len(os.path.commonprefix([one[start:][::-1] for one in words]))
        end = min(end, *(len(one) - start - 1 for one in words))
        middles = ["".join(one[start : len(one) - end]) for one in words]
        if any(_DIGITS in middle for middle in middles):
            return None
        if end >= 0 and all(middle[:1].isalnum() for middle in middles):
            return "".join([*words[0][:start], "{env}", *words[0][len(words[0]) - end :]])
    return None


class _Layout:
    """Files whose paths differ only in their labels, and a name for each of their numbers."""

    def __init__(self, shape: str, paths: Sequence[_Path]) -> None:
        self.paths, self._texts = paths, shape.split(_DIGITS)
        self._columns = list(zip(*(chain(*path.numbers) for path in paths), strict=True))
        self._numbers = [[int(text[:18]) for text in column] for column in self._columns]
        self.names: dict[str, int] = {}
        self._unlabelled = [at for at, one in enumerate(self._columns) if _is_job_id(one)]
        for at in self._open():
            if hinted := next((n for n, words in _HINTS.items() if self._is_by(at, words)), None):
                self.names.setdefault(hinted, at)
        stated = [path.ranks for path in paths]
        self._name("ranks", [at for at in self._open() if self._numbers[at] == stated])
        self._name("rep", [at for at in self._open()[::-1] if _counts_up(self._numbers[at])])
        for first, second in combinations(self._open(), 2):
            if _is_multiple(self._numbers[second], self._numbers[first]):
                self._name("nodes", [first])
                self._name("ranks", [second])
        ranks = self._numbers[self.names["ranks"]] if "ranks" in self.names else stated
        self._name("nodes", [at for at in self._open() if _is_multiple(ranks, self._numbers[at])])

    def ranks_per_node(self) -> set[float]:
        """Return the ratios of the ranks, as named or as stated, to the nodes."""
        if "nodes" not in self.names:
            return set()
        stated = [path.ranks for path in self.paths]
        ranks = self._numbers[self.names["ranks"]] if "ranks" in self.names else stated
        nodes = self._numbers[self.names["nodes"]]
        return {r / n for r, n in zip(ranks, nodes, strict=True) if 0 < n <= r}

    def name_the_rest(self, with_nodes: Sequence["_Layout"]) -> None:
        """Name the other numbers: as the nodes of other files, as `rep`, or as parameters."""
        for other in with_nodes:
            self._name("nodes", [at for at in self._open() if other._has_nodes_like(self, at)])
        self._name("rep", self._unlabelled[-1:])
        for at in self._open():
            if any(self._numbers[at] == self._numbers[other] for other in self.names.values()):
                self._unlabelled.append(at)  # It repeats a label, so it needs none.
            else:
                word = self._words_by(at)[0]
                is_free = word and word not in (*RESERVED, *self.names, "size")
                self.names[word if is_free else f"number{at + 1}"] = at

    def pattern(self) -> str:
        """Return the pattern, without leading folders that label nothing."""
        names = {at: f"{{{name}}}" for name, at in self.names.items()}
        fills = [
            names.get(at) or (column[0] if len(set(column)) == 1 else "*")
            for at, column in enumerate(self._columns)
        ]
        pattern = "".join(text + fill for text, fill in zip(self._texts, [*fills, ""], strict=True))
        return re.sub(r"^(?:[^{/]*/)+", "", pattern)

    def _has_nodes_like(self, other: "_Layout", at: int) -> bool:
        """Tell whether another layout's number has the values or the folder of these nodes."""
        own = self.names["nodes"]
        if self._texts[own + 1].startswith("/") and other._texts[at + 1].startswith("/"):
            word = self._words_by(own)[0]
            if word and word == other._words_by(at)[0]:
                return True
        return set(self._numbers[own]) == set(other._numbers[at])

    def _open(self) -> list[int]:
        """Return the numbers that vary and have no meaning yet."""
        taken = {*self.names.values(), *self._unlabelled}
        return [at for at, one in enumerate(self._columns) if at not in taken and len(set(one)) > 1]

    def _name(self, name: str, candidates: Sequence[int]) -> None:
        if candidates and candidates[0] not in self.names.values():
            self.names.setdefault(name, candidates[0])

    def _words_by(self, at: int) -> tuple[str, str]:
        before = re.search(r"([A-Za-z]+)[-_=.]?$", self._texts[at])
        after = re.match(r"[A-Za-z]+", self._texts[at + 1])
        return before[1].lower() if before else "", after[0].lower() if after else ""

    def _is_by(self, at: int, words: Sequence[str]) -> bool:
        before, after = self._words_by(at)
        # In `32n-5`, the n belongs to the number before it.
        follows_number = at > 0 and re.fullmatch(r"[A-Za-z]+[-_=.]", self._texts[at])
        return after in words if after else before in words and not follows_number


def _is_job_id(texts: Sequence[str]) -> bool:
    """Tell whether numbers hardly repeat, and are too large and too odd to be a setting."""
    numbers = {int(text[:18]) for text in texts}
    is_round = all(n % 8 == 0 or n % 10 == 0 or n.bit_count() == 1 for n in numbers)
    is_large = max(numbers) >= _LARGE and not _counts_up(list(numbers))
    return is_large and not is_round and len(numbers) > max(len(texts) / 2, 1)


def _counts_up(numbers: Sequence[int]) -> bool:
    distinct = set(numbers)
    return min(distinct) <= 1 and max(distinct) <= len(distinct) * 1.2


def _is_multiple(larger: Sequence[int], smaller: Sequence[int]) -> bool:
    """Tell whether each is a multiple of the other, where it is known, and some are."""
    pairs = [(a, b) for a, b in zip(larger, smaller, strict=True) if a]
    return bool(pairs) and all(0 < b < a and a % b == 0 for a, b in pairs)


def _is_valid(pattern: str) -> bool:
    try:
        PathPattern(pattern)
    except LabError:
        return False
    return True


def _merged(samples: dict[str, list[str]]) -> list[str]:
    """Join patterns that differ in the start of the file's name, where no label changes by it."""
    wanted = {p: PathPattern(one).match(p, p) for one, paths in samples.items() for p in paths}
    patterns = list(samples)
    alike: dict[str, list[str]] = defaultdict(list)
    for pattern in patterns:
        alike[re.sub(r"(?<![^/])[^{/*]+([-_])(?=\{[^/]*$)", r"*\1", pattern)].append(pattern)
    # A pattern with more labels goes first, since one with fewer matches its files too.
    for general in sorted(alike, key=lambda pattern: -pattern.count("{")):
        if len(alike[general]) > 1 and _is_valid(general):
            joined = [*(one for one in patterns if one not in alike[general]), general]
            if _labels(joined, list(wanted)) == wanted:
                patterns = joined
    return patterns


def _labels(patterns: Sequence[str], paths: Sequence[str]) -> dict[str, dict[str, str] | None]:
    compiled = [PathPattern(pattern) for pattern in patterns]
    return {
        path: next(filter(None, (pattern.match(path, path) for pattern in compiled)), None)
        for path in paths
    }
