"""What a container, VM or setting costs an HPC workload, and how sure that is."""

from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any

from chpce_lab.errors import LabError
from chpce_runners.moved import keep_old_imports

if TYPE_CHECKING:
    from chpce_lab.analysis import compare
    from chpce_lab.analysis.history import history
    from chpce_lab.campaign.ab import ab
    from chpce_lab.campaign.run import run
    from chpce_lab.diagnosis.why import why
    from chpce_lab.explorer import explore, start
    from chpce_lab.profiles import read_profile
    from chpce_lab.readers import read
    from chpce_lab.report import build_report
    from chpce_lab.store import Store, open_store

keep_old_imports(Path(__file__).with_name("moved.txt"))

__version__ = "0.1.0"
__all__ = [
    "LabError",
    "Store",
    "ab",
    "build_report",
    "compare",
    "explore",
    "history",
    "open_store",
    "read",
    "read_profile",
    "run",
    "start",
    "why",
]

# Loaded on first use, so that `chpce --help` does not wait for Dask, xarray or matplotlib.
_HOMES = {
    "Store": "store",
    "ab": "campaign.ab",
    "build_report": "report",
    "compare": "analysis",
    "explore": "explorer",
    "history": "analysis.history",
    "open_store": "store",
    "read": "readers",
    "read_profile": "profiles",
    "run": "campaign",
    "start": "explorer",
    "why": "diagnosis.why",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
