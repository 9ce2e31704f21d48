"""Cachegrind: simulated cache misses, with the geometry of this node's caches."""

import os
from dataclasses import dataclass, replace
from pathlib import Path

from chpce_runners.build.toolchain import Native
from chpce_runners.errors import Unavailable
from chpce_runners.instruments.base import (
    Instrument,
    InstrumentSettings,
    Pass,
    Subject,
    find_tool,
    wrap,
)
from chpce_runners.jobs import Job
from chpce_runners.programs import prepare_program
from chpce_runners.system.facts import read_text

_SLOWDOWN = 100
_SCRIPT = """\
# Valgrind runs one thread at a time, so one that spins would only add instructions.
export OMP_WAIT_POLICY=passive
"$tool" --tool=cachegrind --cache-sim=yes --trace-children=yes --fair-sched=try --vgdb=no \\
    --I1={L1i} --D1={L1d} --LL={last} --log-file="$out/log.$rank.%p" \\
    --cachegrind-out-file="$out/cachegrind.$rank.%p" "$@"
status=$?
if [ $status -ne 0 ] && grep -qs 'Unrecognised instruction' "$out/log.$rank".*; then
    echo 'chpce: error: valgrind lacks an instruction of this program, such as AVX-512.' \\
        'Build it without -march=native.' >&2
fi
exit $status"""


@dataclass(frozen=True, kw_only=True)
class CachegrindSettings(InstrumentSettings):
    """The entry of `cachegrind` in a study."""

    repeats: int = 1
    """A simulation gives the same counts each time."""


class Cachegrind(Instrument[CachegrindSettings]):
    """Simulates the caches, in one pass for each level above the first."""

    settings_type = CachegrindSettings

    def passes(self, subject: Subject) -> list[Pass]:
        valgrind = find_tool("valgrind", "Install it (valgrind in Debian and conda-forge).")
        caches = cache_geometry(Path(f"/sys/devices/system/cpu/cpu{min(os.sched_getaffinity(0))}"))
        levels = [level for level in ("L2", "L3") if level in caches]
        if not (levels and {"L1i", "L1d"} <= caches.keys()):
            raise Unavailable("the kernel does not describe this node's caches", "")
        job = _portable(subject)
        notes = ["Simulated caches have no prefetching, and each rank has them to itself."]
        if job is not subject.job:
            notes.append("The simulated program is a portable build, since valgrind lacks AVX-512.")
        # It simulates the first level and one more, so each further level takes a run.
        return [
            Pass(
                wrap(
                    job,
                    _SCRIPT.format(last=caches[level], **caches),
                    tool=valgrind,
                    slowdown=_SLOWDOWN,
                ),
                {"last_level": level, "caches": caches},
                tuple(notes),
            )
            for level in levels
        ]


def cache_geometry(cpu: Path) -> dict[str, str]:
    """Return each cache as valgrind takes it: `bytes,ways,line`."""
    caches = {}
    for index in sorted(cpu.glob("cache/index*")):
        size, ways, line = (
            int(read_text(index / name).removesuffix("K") or 0)
            for name in ("size", "ways_of_associativity", "coherency_line_size")
        )
        if size and line:
            kind = {"Data": "d", "Instruction": "i"}.get(read_text(index / "type"), "")
            caches[f"L{read_text(index / 'level')}{kind}"] = _nearest(size * 1024, ways, line)
    return caches


def _nearest(size: int, ways: int, line: int) -> str:
    """Round the number of sets down to a power of two, as valgrind needs, and add ways."""
    sets = 1 << (max(size // line // (ways or 16), 1).bit_length() - 1)
    ways = round(size / line / sets)
    return f"{sets * ways * line},{ways},{line}"


def _portable(subject: Subject) -> Job:
    job, program = subject.job, subject.program
    if not (job.program and program and isinstance(program.executable, Native)):
        return job
    tuned, portable = job.program.executable, prepare_program(program, portable=True)
    if portable.executable == tuned:
        return job
    steps = tuple(
        replace(step, argv=tuple(portable.executable if w == tuned else w for w in step.argv))
        for step in job.steps
    )
    rebuilt = replace(job.program, executable=portable.executable, stamp=portable.stamp)
    return replace(job, steps=steps, program=rebuilt)
