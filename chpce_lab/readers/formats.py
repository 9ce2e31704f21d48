"""The formats that can be read. Other packages add theirs by entry point."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from chpce_lab.readers.runs import Run
from chpce_runners.registry import Registry


@dataclass(frozen=True)
class Format:
    """A tool's output in one file."""

    markers: tuple[str, ...]
    """`read` is asked only about a text that holds one of these."""
    read: Callable[[str], Sequence[Run]]
    """From clean text to its runs, in linear time. A text that is not this tool's has none."""
    mpi: bool = True
    """Under a launcher, the ranks work together. Otherwise each is a copy with its own output."""
    subsystem: str | Mapping[str, str] = ""
    """As in `Benchmark`. It counts for runs whose tool has no `Benchmark` that declares one."""
    byte_dimensions: tuple[str, ...] = ()
    """As in `Benchmark`."""
    tools: tuple[str, ...] = ()
    """Patterns for `Run.benchmark`, such as `osu-*`, where that is not the format's own name."""


@dataclass(frozen=True)
class FolderFormat:
    """A tool's output that is spread over the files of a folder, such as one for each rank."""

    members: Callable[[Path, Sequence[str]], Sequence[Path]]
    """Given a folder and the names in it, the files at any depth that belong together, if any."""
    read: Callable[[Mapping[str, str]], Sequence[Run]]
    """From their texts as saved, by path relative to the folder, to the runs."""
    subsystem: str | Mapping[str, str] = ""
    """As in `Format`."""
    byte_dimensions: tuple[str, ...] = ()
    """As in `Format`."""


FORMATS: Registry[Format | FolderFormat] = Registry(
    "chpce_lab.formats",
    {
        "hpcc": "chpce_lab.benchmarks.hpcc.parse:FORMAT",
        "hpl": "chpce_lab.benchmarks.hpl:FORMAT",
        "linpack": "chpce_lab.benchmarks.linpack:FORMAT",
        "hpcg": "chpce_lab.benchmarks.hpcg:FORMAT",
        "stream": "chpce_lab.benchmarks.stream:FORMAT",
        "osu": "chpce_lab.benchmarks.osu.parse:FORMAT",
        "imb": "chpce_lab.benchmarks.imb.parse:FORMAT",
        "iozone": "chpce_lab.benchmarks.iozone.parse:FORMAT",
        "fio": "chpce_lab.benchmarks.fio.parse:FORMAT",
        "openfoam": "chpce_lab.benchmarks.openfoam.parse:FORMAT",
        "namd": "chpce_lab.benchmarks.namd:FORMAT",
        "gromacs": "chpce_lab.benchmarks.gromacs:FORMAT",
        "lammps": "chpce_lab.benchmarks.lammps:FORMAT",
        "perf": "chpce_lab.profiles.readers.formats:PERF",
        "papi": "chpce_lab.profiles.readers.formats:PAPI",
        "papi-folder": "chpce_lab.profiles.readers.formats:PAPI_FOLDER",
        "tau": "chpce_lab.profiles.readers.formats:TAU_FOLDER",
    },
)


@cache
def file_formats() -> dict[str, Format]:
    return {name: found for name, found in FORMATS.items() if isinstance(found, Format)}


@cache
def folder_formats() -> dict[str, FolderFormat]:
    return {name: found for name, found in FORMATS.items() if isinstance(found, FolderFormat)}
