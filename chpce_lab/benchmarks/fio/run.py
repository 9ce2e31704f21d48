"""Running fio."""

import re
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Literal, Self

from pydantic import model_validator

from chpce_lab.benchmarks.base import Benchmark, Parameters, Task
from chpce_lab.benchmarks.common.installed import (
    install_hint,
    keep_requested,
    tool_path,
)
from chpce_lab.benchmarks.common.storage import PAGE_CACHE, scratch_name
from chpce_lab.benchmarks.fio.parse import METRICS, read_runs
from chpce_lab.fields import Count, Directory, Duration, Size, Words
from chpce_lab.model import Metric, Reading
from chpce_lab.readers.runs import Run, only_run
from chpce_runners.jobs import Layout, Step
from chpce_runners.programs import Program
from chpce_runners.system.facts import NodeFacts

_ONE_IN_FLIGHT = re.compile(r'"iodepth_level" *: *\{\s*"1" *: *100\b')


class FioParameters(Parameters):
    """The entry of `fio` in a study."""

    pattern: Literal["read", "write", "randread", "randwrite", "rw", "randrw"] = "randrw"
    block_size: Size = 4096
    file_size: Size = 64 * 2**20
    """Bytes in the file of each thread."""
    engine: str = "psync"
    depth: Count = 1
    direct: bool = False
    fsync: bool = True
    duration: Duration | None = None
    """Repeat the file for this long. By default it is processed once."""
    directory: Directory = "."
    arguments: Words = ()
    path: str = "fio"
    fits_in_memory: bool | None = None
    """Set by `resolve`, from the node's memory."""

    @model_validator(mode="after")
    def _block_fits(self) -> Self:
        if self.block_size > self.file_size:
            raise ValueError("The file must hold a block. Raise `file_size` or lower `block_size`.")
        return self


class Fio(Benchmark[FioParameters]):
    """One access pattern, with a job and a file for each thread."""

    parameters_type = FioParameters
    subsystem = "disk"
    byte_dimensions = ("block_size", "file_size")

    def metrics(self) -> Mapping[str, Metric]:
        only = self.parameters.pattern.removeprefix("rand")
        directions = ("read", "write") if only == "rw" else (only,)
        return {name: metric for name, metric in METRICS.items() if name.startswith(directions)}

    def program(self, study_folder: Path) -> Program:
        remedy = install_hint("Debian's package is fio")
        return Program(tool_path(self.parameters.path, study_folder), remedy=remedy)

    def resolve(self, facts: NodeFacts, layout: Layout) -> FioParameters:
        fits = layout.threads * self.parameters.file_size < facts.memory
        return self.parameters.model_copy(update={"fits_in_memory": fits})

    def task(self, executable: str, layout: Layout) -> Task:
        given = self.parameters
        options: dict[str, object] = {
            "output-format": "json",
            "name": scratch_name(given.directory, "fio"),
            "directory": given.directory.replace(":", r"\:"),  # A colon would separate folders.
            "rw": given.pattern,
            "bs": given.block_size,
            "size": given.file_size,
            "ioengine": given.engine,
            "iodepth": given.depth,
            "direct": int(given.direct),
            "end_fsync": int(given.fsync),
            "numjobs": layout.threads,
            "group_reporting": 1,
            "unlink": 1,
        }
        if given.duration:
            options |= {"time_based": 1, "runtime": f"{max(round(1000 * given.duration), 1)}ms"}
        words = [f"--{name}={setting}" for name, setting in options.items()]
        return Task((Step((executable, *words, *given.arguments)),))

    def read(self, outputs: Mapping[str, str]) -> Reading:
        given, metrics = self.parameters, self.metrics()
        text = outputs.get("stdout", "")
        reading = only_run(text, read_runs, "fio")
        if isinstance(reading, Run):
            cached = PAGE_CACHE if given.fits_in_memory and not given.direct else ""
            notes = filter(None, (_unused_depth(reading, text), cached))
            reading = replace(reading, note="; ".join(notes))
        return keep_requested(
            reading, metrics, [(name, {}) for name in metrics if metrics[name].headline]
        )


def _unused_depth(run: Run, report: str) -> str:
    """Warn where requests were not queued. The report has the options that `arguments` changed."""
    depth, engine = run.parameters.get("depth", 1), run.parameters.get("engine")
    if depth == 1:
        return ""
    if _ONE_IN_FLIGHT.search(report):
        return (
            f"`depth: {depth}` had no effect, since the engine {engine} kept one request in "
            "flight; use `engine: libaio` or `io_uring`, with `direct: true`"
        )
    # fio counts these as queued, but Linux completes each while it is submitted.
    if engine == "libaio" and not run.parameters.get("direct"):
        return f"`depth: {depth}` had no effect, since libaio queues only with `direct: true`"
    return ""
