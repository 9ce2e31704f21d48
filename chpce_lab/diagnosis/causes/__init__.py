"""The kinds of cause that a slowdown can have. Each is a file, and a line in the registry."""

from chpce_lab.diagnosis.causes.base import (
    LIKELY,
    MEASURED,
    POSSIBLE,
    UNLIKELY,
    Cause,
    Difference,
)
from chpce_lab.diagnosis.changes import Change, actions
from chpce_lab.diagnosis.remedies import Remedy, remedy
from chpce_lab.diagnosis.sides import Side
from chpce_runners.registry import Registry

__all__ = [
    "CAUSES",
    "LIKELY",
    "MEASURED",
    "POSSIBLE",
    "UNLIKELY",
    "Cause",
    "Change",
    "Difference",
    "Remedy",
    "Side",
    "actions",
    "remedy",
]

CAUSES: Registry[type[Cause]] = Registry(
    "chpce_lab.causes",
    {
        "variable": "chpce_lab.diagnosis.causes.variables:Variables",
    },
)
