"""The formats that can be read. Other packages add theirs by entry point."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

from chpce_lab.readers.runs import Run
from chpce_runners.registry import Registry


@dataclass(frozen=True)
class Format:
    """How to recognise and read a tool's output in one file.

    Parameters
    ----------
    markers : tuple of str
        `read` is called only for a text that contains one of these.
    read : callable
        Takes the cleaned text and returns its runs, or none if it is not this tool's output.
        It must take linear time.
    mpi : bool, default True
        True if the ranks under a launcher work on one problem. False if each rank is an
        independent copy with its own output.
    subsystem : str or mapping
        As in `Benchmark`. It applies to runs whose tool has no `Benchmark` that declares one.
    byte_dimensions : tuple of str
        As in `Benchmark`.
    tools : tuple of str
        Patterns for `Run.benchmark`, such as `osu-*`, where that is not the format's own name.
    description : str
        As in `Benchmark`. It applies to tools whose `Benchmark` declares none.
    metric_names, display_units : mapping of str to str
        Likewise.
    """

    markers: tuple[str, ...]
    read: Callable[[str], Sequence[Run]]
    mpi: bool = True
    subsystem: str | Mapping[str, str] = ""
    byte_dimensions: tuple[str, ...] = ()
    tools: tuple[str, ...] = ()
    description: str = ""
    metric_names: Mapping[str, str] = field(default_factory=dict, hash=False)
    display_units: Mapping[str, str] = field(default_factory=dict, hash=False)


@dataclass(frozen=True)
class FolderFormat:
    """How to recognise and read output that is spread over files, such as one for each rank.

    Parameters
    ----------
    members : callable
        Takes a folder and the names in it. Returns the files, at any depth, that form one
        output, or none.
    read : callable
        Takes the unchanged text of those files by their path relative to the folder, and
        returns the runs.
    subsystem : str or mapping
        As in `Format`.
    byte_dimensions : tuple of str
        As in `Format`.
    """

    members: Callable[[Path, Sequence[str]], Sequence[Path]]
    read: Callable[[Mapping[str, str]], Sequence[Run]]
    subsystem: str | Mapping[str, str] = ""
    byte_dimensions: tuple[str, ...] = ()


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
    replaceable={
        "ior": "chpce_lab.benchmarks.read_only.ior:FORMAT",
        "mdtest": "chpce_lab.benchmarks.read_only.mdtest:FORMAT",
        "npb": "chpce_lab.benchmarks.read_only.npb:FORMAT",
        "nccl": "chpce_lab.benchmarks.read_only.nccl:FORMAT",
        "babelstream": "chpce_lab.benchmarks.read_only.babelstream:FORMAT",
        "iperf3": "chpce_lab.benchmarks.read_only.iperf3:FORMAT",
        "reframe": "chpce_lab.benchmarks.read_only.reframe:FORMAT",
        "hyperfine": "chpce_lab.benchmarks.read_only.hyperfine:FORMAT",
    },
)


@cache
def file_formats() -> dict[str, Format]:
    """Return the registered formats that are read from one file, by name."""
    return {name: found for name, found in FORMATS.items() if isinstance(found, Format)}


@cache
def folder_formats() -> dict[str, FolderFormat]:
    """Return the registered formats that are read from a folder, by name."""
    return {name: found for name, found in FORMATS.items() if isinstance(found, FolderFormat)}
