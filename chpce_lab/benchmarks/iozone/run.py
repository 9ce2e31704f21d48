"""Running IOzone."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from types import MappingProxyType
from typing import Annotated, Literal, Self

from pydantic import BeforeValidator, model_validator

from chpce_lab.benchmarks.base import Benchmark, NotApplicable, Parameters, Task
from chpce_lab.benchmarks.common.installed import (
    install_hint,
    keep_requested,
    tool_path,
)
from chpce_lab.benchmarks.common.storage import PAGE_CACHE, scratch_name
from chpce_lab.benchmarks.iozone.parse import metrics_of, read_runs
from chpce_lab.benchmarks.iozone.parse_table import TESTS
from chpce_lab.errors import suggest
from chpce_lab.fields import Count, Directory, Size, as_list, sorted_sizes
from chpce_lab.model import Key, Metric, Reading
from chpce_lab.readers.runs import Run, only_run
from chpce_runners.jobs import Layout, Step
from chpce_runners.programs import Program
from chpce_runners.system.facts import NodeFacts

_MIB = 2**20
_PAGE = 4096
_LARGEST_RECORD = 16 * _MIB
_THROUGH_STDIO, _POSITIONED = {6, 7}, {9, 10}
_TEST_OF = {name: test for test in range(11) for name in TESTS.get(test, ())}
_ONE_PROCESS_ONLY = {"record_rewrite", "frewrite", "freread", "repwrite", "repread"}

Sizes = Annotated[tuple[Size, ...], BeforeValidator(as_list), sorted_sizes(32)]


class IozoneParameters(Parameters):
    """The entry of `iozone` in a study."""

    file_sizes: Sizes = (64 * _MIB,)
    record_sizes: Sizes = (65536, _MIB)
    operations: Annotated[tuple[str, ...], BeforeValidator(as_list)] = ()
    """By default, all that the other settings allow."""
    io: Literal["calls", "mmap", "aio"] = "calls"
    depth: Count = 8
    direct: bool = False
    fsync: bool = True
    directory: Directory = "."
    path: str = "iozone"
    fits_in_memory: bool | None = None
    """Set by `resolve`, from the node's memory."""

    def allowed(self) -> list[str]:
        """Return the operations that IOzone can run with the chosen `io` and `direct`."""
        excluded = _THROUGH_STDIO if self.direct else set()
        if self.io != "calls":
            excluded = _THROUGH_STDIO | _POSITIONED
        return [name for name, test in _TEST_OF.items() if test not in excluded]

    @model_validator(mode="after")
    def _possible(self) -> Self:
        files, records = self.file_sizes, self.record_sizes
        for name in self.operations:
            if name not in _TEST_OF:
                raise ValueError(f"IOzone has no operation {name!r}. {suggest(name, _TEST_OF)}")
            if name not in self.allowed():
                raise ValueError(f"{name} ignores `direct` and `io`. Give it an entry of its own.")
        if self.direct and self.io == "mmap":
            raise ValueError("A mapped file always goes through the page cache. Remove `direct`.")
        if any(size % _PAGE for size in (*files, *records)) or records[-1] > _LARGEST_RECORD:
            raise ValueError("Sizes are multiples of 4KiB, and a record has 16MiB at most.")
        if records[0] > files[0] or records[-1] > files[-1]:
            raise ValueError(
                "Each file must hold the smallest record, and the largest file the largest record. "
                "Raise `file_sizes` or lower `record_sizes`."
            )
        return self


class Iozone(Benchmark[IozoneParameters]):
    """File operations by file and record size, or by several processes at one pair of sizes."""

    metric_names = MappingProxyType({"*": "{} bandwidth"})
    parameters_type = IozoneParameters
    subsystem = "disk"
    byte_dimensions = ("file_size", "record_size")
    keys = ("file_size", "record_size")

    def operations(self) -> list[str]:
        """Return the names of the operations to measure."""
        return list(dict.fromkeys(self.parameters.operations)) or self.parameters.allowed()

    def positions(self) -> list[dict[str, Key]]:
        """Return each pair of file size and record size to measure."""
        return [
            {"file_size": file, "record_size": record}
            for file in self.parameters.file_sizes
            for record in self.parameters.record_sizes
            if record <= file
        ]

    def metrics(self) -> Mapping[str, Metric]:
        return metrics_of(self.operations(), self.positions()[-1])

    def program(self, study_folder: Path) -> Program:
        remedy = install_hint("Debian's package is iozone3, in non-free")
        return Program(tool_path(self.parameters.path, study_folder), remedy=remedy)

    def layout(self, threads: int) -> Layout:
        if threads > 1 and len(self.positions()) > 1:
            raise NotApplicable(
                "several processes of IOzone take one file size and one record size"
            )
        if threads > 1 and _ONE_PROCESS_ONLY.issuperset(self.operations()):
            raise NotApplicable("IOzone measures these operations with one process only")
        return Layout(1, threads)

    def resolve(self, facts: NodeFacts, layout: Layout) -> IozoneParameters:
        fits = layout.threads * self.parameters.file_sizes[0] < facts.memory
        return self.parameters.model_copy(update={"fits_in_memory": fits})

    def task(self, executable: str, layout: Layout) -> Task:
        given = self.parameters
        # Test 0 creates the file, so it always runs.
        tests = sorted({0, *(_TEST_OF[name] for name in self.operations())})
        words = [word for test in tests for word in ("-i", str(test))]
        words += [word for size in given.file_sizes for word in ("-s", f"{size >> 10}k")]
        words += [word for size in given.record_sizes for word in ("-r", f"{size >> 10}k")]
        words += {"calls": [], "mmap": ["-B"], "aio": ["-H", str(given.depth)]}[given.io]
        words += ["-I"] if given.direct else []
        words += ["-e"] if given.fsync else []
        file = f"{given.directory}/{scratch_name(given.directory, 'iozone')}"
        if layout.threads > 1:
            # -x: otherwise the first process to finish stops the others.
            words += ["-x", "-t", str(layout.threads), "-F"]
            words += [f"{file}.{number}" for number in range(layout.threads)]
        else:
            words += ["-E"] if _POSITIONED.intersection(tests) else []
            words += ["-f", file]
        return Task((Step((executable, *words)),))

    def read(self, outputs: Mapping[str, str]) -> Reading:
        given = self.parameters
        reading = only_run(outputs.get("stdout", ""), read_runs, "IOzone")
        if not isinstance(reading, Run):
            return reading
        absent = _ONE_PROCESS_ONLY if reading.threads > 1 else set()
        names = [name for name in self.operations() if name not in absent]
        notes = [PAGE_CACHE] if given.fits_in_memory and not given.direct else []
        if given.io != "aio" and "depth" in given.identity():
            notes.insert(0, f"`depth: {given.depth}` had no effect; it needs `io: aio`")
        wanted = [(name, keys) for name in names for keys in self.positions()]
        return keep_requested(replace(reading, note="; ".join(notes)), names, wanted)
