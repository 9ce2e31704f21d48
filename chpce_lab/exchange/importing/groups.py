"""A group of files to import: which paths belong to it, and how they are read and labelled."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Self

from chpce_lab.errors import LabError
from chpce_lab.exchange.importing.sources import ImportSource
from chpce_lab.exchange.labels import COUNT_LABELS, Labels, PathPattern

_TERM = re.compile(r"\s*([*/])\s*\{?(\w{1,80})\}?\s*")


@dataclass(frozen=True)
class Formula:
    """A label that is a product or quotient of whole numbers and other labels.

    >>> Formula("ranks", "16*nodes").value(Labels(nodes=4))
    64
    """

    name: str
    text: str

    @classmethod
    def parse(cls, name: str, text: str) -> Self | None:
        """Return the formula that a label's text is, or None if it is a plain value."""
        formula = cls(name, text)
        terms = re.fullmatch(f"(?:{_TERM.pattern})+", f"*{text}")
        if not terms or text.isdigit():
            return None
        # Only a count cannot be a word. Any other label needs braces to refer to one.
        return formula if "{" in text or (name in COUNT_LABELS and formula.inputs) else None

    @property
    def inputs(self) -> list[str]:
        """The labels that it refers to."""
        return [term for _, term in _TERM.findall(f"*{self.text}") if not term.isdecimal()]

    def value(self, labels: Labels) -> int | None:
        """Return its value, or None if a label that it needs is unknown."""
        known = {**labels.given(), **labels.parameters}
        numerator = denominator = 1
        for operator, term in _TERM.findall(f"*{self.text}"):
            number = int(term) if term.isdecimal() else known.get(term)
            if number is None:
                return None
            if not isinstance(number, int):
                raise LabError(f"{self.name}={self.text} needs a number, and {term} is {number!r}")
            if operator == "*":
                numerator *= number
            else:
                denominator *= number
        if not denominator or numerator % denominator:
            raise LabError(f"{self.name}={self.text} is {numerator}/{denominator}, no whole number")
        return numerator // denominator


@dataclass(frozen=True, kw_only=True)
class FileGroup:
    """Files that are read and labelled alike.

    Attributes
    ----------
    patterns
        A file belongs to the group if one matches, and the first that does labels it. Without
        patterns, every file belongs to it.
    labels
        The labels that the pattern does not give.
    formulas
        Labels that are derived from the others, in this order, unless the pattern gives them.
    rules
        `MetricRules` as plain data, which are used in place of the readers.
    """

    patterns: Sequence[PathPattern] = ()
    labels: Labels = field(default_factory=Labels)
    formulas: Sequence[Formula] = ()
    rules: Mapping[str, Any] = field(default_factory=dict)

    @classmethod
    def from_text(
        cls,
        pattern: Sequence[str],
        labels: Mapping[str, str],
        ignore: Sequence[str],
        simultaneous: bool,
        keep_cancelled: bool,
        **rules: Any,
    ) -> Self:
        """Return the group that flags or a description file give."""
        formulas = {name: Formula.parse(name, text) for name, text in labels.items()}
        plain = Labels(
            ignore=sorted(set(ignore)), simultaneous=simultaneous, keep_cancelled=keep_cancelled
        )
        return cls(
            patterns=[PathPattern(text) for text in pattern],
            labels=plain.with_text({n: text for n, text in labels.items() if not formulas[n]}),
            formulas=[formula for formula in formulas.values() if formula],
            rules={name: rule for name, rule in rules.items() if rule},
        )

    def check(self) -> None:
        """Refuse a label that could never take effect."""
        named = [set(pattern.names) for pattern in self.patterns] or [set()]
        given = {*self.labels.given(), *self.labels.parameters}
        if twice := (given | {one.name for one in self.formulas}) & named[0].intersection(*named):
            raise LabError(f"Both a flag and the pattern give {min(twice)}. Keep one of them.")
        given = given.union(*named)
        for formula in self.formulas:
            if lacking := [name for name in formula.inputs if name not in given]:
                raise LabError(
                    f"{formula.name}={formula.text} needs the label {lacking[0]}, which neither a "
                    "pattern nor an earlier label gives. Add it, or give a whole number."
                )
            given.add(formula.name)
        if self.rules and "metrics" not in self.rules:
            raise LabError(f"{min(self.rules)} applies only to your own metrics. Add one.")

    def labels_of(self, source: ImportSource) -> Labels | None:
        """Return a source's labels, or None if it does not belong to the group."""
        matches = (pattern.match(source.relative, source.name) for pattern in self.patterns)
        texts = next((found for found in matches if found is not None), None)
        if texts is None and self.patterns:
            return None
        labels = self.labels.with_text(texts) if texts else self.labels
        for formula in self.formulas:
            if formula.name not in (texts or ()) and (value := formula.value(labels)) is not None:
                labels = labels.with_text({formula.name: str(value)})
        return labels
