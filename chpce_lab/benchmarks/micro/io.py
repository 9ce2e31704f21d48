"""`micro-io`: file throughput."""

from collections.abc import Mapping, Sequence
from types import MappingProxyType
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from chpce_lab.benchmarks.base import Parameters
from chpce_lab.benchmarks.common.memory import MIB
from chpce_lab.benchmarks.micro.base import Argument, Micro, Passes, Sizes, Statistic
from chpce_lab.errors import LabError
from chpce_lab.fields import Directory
from chpce_lab.model import Key, Metric
from chpce_runners.jobs import Layout

_LARGEST_RECORD = 1024 * MIB
_MOST_RECORDS = 2**28


class FileIOParameters(Parameters):
    """The entry of `micro-io` in a study."""

    file_sizes: Sizes = (8 * MIB,)
    """Bytes in the file of each thread."""
    record_sizes: Sizes = (65536, MIB)
    stride: Annotated[int, Field(ge=2, le=_MOST_RECORDS)] = 17
    """Records from one strided access to the next."""
    fsync: bool = True
    """Count the time until written data is on the device."""
    direct: bool = False
    page_cache: Literal["drop", "keep"] = "drop"
    """Whether the file is evicted from the page cache before each timed phase."""
    directory: Directory = "."
    """Where the files are, as seen inside the environment; by default the scratch folder."""
    passes: Passes = 3
    statistic: Statistic = "median"

    @model_validator(mode="after")
    def _compatible_sizes(self) -> Self:
        files, records = self.file_sizes, self.record_sizes
        unit = 512 if self.direct else 8
        if odd := [size for size in records if size % unit or size > _LARGEST_RECORD]:
            raise LabError(f"`record_sizes` must be multiples of {unit} up to 1 GiB, not {odd[0]}.")
        if records[0] > files[0] or records[-1] > files[-1]:
            raise LabError(
                "Each file must hold the smallest record, and the largest file the largest record. "
                "Raise `file_sizes` or lower `record_sizes`."
            )
        if files[-1] // records[0] > _MOST_RECORDS:
            raise LabError(f"A file may have {_MOST_RECORDS} records. Raise `record_sizes`.")
        return self


class FileIO(Micro[FileIOParameters]):
    """Sequential, random and strided writes and reads, on one file for each thread."""

    description = "File reads and writes"
    metric_names = MappingProxyType({"*": "{} bandwidth"})
    parameters_type = FileIOParameters
    subsystem = "disk"
    byte_dimensions = ("file_size", "record_size")
    keys = ("file_size", "record_size")
    source = "io"
    flags = ("-fopenmp",)

    def metrics(self) -> Mapping[str, Metric]:
        files, records = self.parameters.file_sizes, self.parameters.record_sizes
        largest = {"file_size": files[-1:], "record_size": records[-1:]}
        headline = Metric("MB/s", "higher", headline=True, headline_at=largest)
        return {
            f"{pattern}_{direction}": headline
            if pattern == "sequential"
            else Metric("MB/s", "higher")
            for pattern in ("sequential", "random", "strided")
            for direction in ("write", "read")
        }

    def why_not_sliced(self) -> str:
        if self.parameters.direct:
            return ""
        if not self.parameters.fsync:
            return "without `fsync`, its data would be written back during the other turns"
        if self.parameters.page_cache == "keep":
            return "with `page_cache: keep`, the sides would evict each other's cached files"
        return ""

    def positions(self) -> Sequence[Mapping[str, Key]]:
        return [
            {"file_size": file, "record_size": record}
            for file in self.parameters.file_sizes
            for record in self.parameters.record_sizes
            if record <= file
        ]

    def arguments(self, layout: Layout) -> Mapping[str, Argument]:
        own = {"directory", "file_sizes", "record_sizes", "stride", "passes", "statistic"}
        return {
            "threads": layout.threads,
            **self.parameters.model_dump(include=own),
            "fsync": int(self.parameters.fsync),
            "direct": int(self.parameters.direct),
            "drop_cache": int(self.parameters.page_cache == "drop"),
        }
