"""Python that compiles its modules at every start."""

from collections.abc import Iterator

from chpce_lab.diagnosis.causes.base import LIKELY, Cause, Difference
from chpce_lab.diagnosis.changes import actions
from chpce_lab.diagnosis.remedies import Remedy
from chpce_lab.diagnosis.sides import Side

_CACHE = "PYTHONPYCACHEPREFIX"


class Bytecode(Cause):
    """An image from which the bytecode was stripped."""

    def differences(self, fast: Side, slow: Side) -> Iterator[Difference]:
        if _has_bytecode(fast) and _has_bytecode(slow) is False:
            note = "It was imitated by hiding all bytecode, also that of other packages."
            yield Difference(
                what="Python bytecode",
                fast="present",
                slow="missing",
                score=LIKELY,
                evidence="its standard library has no __pycache__",
                impose=actions(f"set {_CACHE}=/dev/null/bytecode", note=note),
                remedy=Remedy("Run `python -m compileall` when the image is built."),
            )


def _has_bytecode(side: Side) -> bool | None:
    """With a cache elsewhere, that is not known. The variable is then a difference of its own."""
    return None if side.main.variables.get(_CACHE) else side.main.bytecode
