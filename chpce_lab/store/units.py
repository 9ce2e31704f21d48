"""Converting a tool's unit to the stored one."""

import re
from functools import cache
from typing import Any

_OPERATIONS = re.compile(r"(?i)([kmgtpe]?)(flop|iop)(?:s|s?/s|s?/sec)")


def convert(value: float, unit: str, to: str) -> float:
    """Return a value in another unit of the same kind.

    >>> convert(2500, "MB/s", "GB/s")
    2.5
    """
    return value if unit == to else value * _factor(unit, to)


def usual_unit(unit: str) -> str:
    """Spell a unit as pint knows it. KB is 1000 bytes, as MB is a million.

    >>> usual_unit("Gflops"), usual_unit("KBytes/sec")
    ('GFLOP/s', 'kB/sec')
    """
    if match := _OPERATIONS.fullmatch(unit):
        unit = f"{match[1]}{match[2]}/s".upper().replace("/S", "/s")
    unit = re.sub(r"Bytes?\b", "B", unit).replace("Bps", "B/s")
    return re.sub(r"^K(?=[BbFI])", "k", unit)


@cache
def _factor(unit: str, to: str) -> float:
    return float(_registry().Quantity(1, usual_unit(unit)).to(usual_unit(to)).magnitude)


@cache
def _registry() -> Any:
    import pint  # Slow to load, and most tools print the stored unit.

    registry: Any = pint.UnitRegistry()
    registry.define("FLOP = [floating_point_operation]")
    registry.define("IOP = [io_operation]")
    registry.define("UP = [update]")
    return registry
