"""Whole-process counts per rank, from the `perf` instrument or imported `perf stat` output."""

import math

from chpce_lab.profiles.measured import IMPORTED, WHOLE, Measured, Output, Spot, is_seconds
from chpce_lab.profiles.readers import perf_stat
from chpce_lab.profiles.readers.formats import PERF
from chpce_lab.profiles.readers.perf_hybrid import LEAST_COUNTED, joined
from chpce_lab.profiles.sources import source_of, weakest
from chpce_lab.readers.detection import PREFIX, find_runs, prefix_label
from chpce_lab.readers.files import Unreadable
from chpce_lab.readers.prefixes import read_by_name
from chpce_lab.readers.text import by_rank
from chpce_runners.instruments.events import KERNEL_ONLY, common_name


def read_perf(output: Output) -> Measured:
    """Read perf's counts. An event that any rank could not count is dropped, with a note."""
    texts, earlier = list(output.per_rank("perf-stat")), 0
    if whole := output.files.get(IMPORTED):
        ranks, earlier = _imported(whole, output.details.get("position", 0))
        texts = [(IMPORTED, *own) for own in enumerate(ranks)]
    measured, lost, rare = Measured(), dict[str, None](), dict[str, None]()
    for file, rank, text in texts:
        for block in perf_stat.parse(text)[earlier : earlier + 1]:
            if block.problem:
                raise Unreadable(f"{file}, {block.problem}")
            for count in joined(block, follows_process=file != IMPORTED)[0]:
                name = common_name(count.event)
                if math.isnan(count.value) or (name in KERNEL_ONLY and count.event.endswith(":u")):
                    lost[name] = None
                    continue
                if count.counted < LEAST_COUNTED:
                    rare[name] = None
                source = source_of(count.event, count.counted < 100)
                measured.sources[name] = weakest([source, measured.sources.get(name, "")])
                scale = {"msec": 1e-3, "ns": 1e-9}.get(count.unit, 1) if is_seconds(name) else 1
                measured.add(Spot(name, "", WHOLE, rank), count.value * scale)
    for name in lost | rare:
        measured.drop(name)
    if lost:
        measured.notes.append(f"perf could not count {', '.join(lost)}.")
    if rare:
        measured.notes.append(
            f"perf counted {', '.join(rare)} for under {LEAST_COUNTED:g}% of the run, which is too "
            "little to scale up. Ask for fewer events."
        )
    return measured


def _imported(whole: str, position: int) -> tuple[list[str], int]:
    """Return the text of each rank of a file's run, and the number of runs before it there."""
    runs = find_runs(whole)[: position + 1]
    own = runs[-1].parameters.get(PREFIX)
    earlier = sum(r.benchmark == "perf" and r.parameters.get(PREFIX) == own for r in runs[:-1])
    printed = read_by_name(by_rank(whole), PERF.markers, lambda t: [t] if PERF.read(t) else [])
    texts = [(name, text) for name, (text,) in printed if own in (None, prefix_label(name))]
    # Under journalctl, each run has a process id of its own in the prefix.
    in_turn = len({name for name, _ in texts}) > 1
    return ["".join(t for _, t in texts)] if in_turn else [t for _, t in texts], earlier
