"""Reading hpccoutf.txt, to which each run of HPCC appends."""

import re
from collections.abc import Iterator, Mapping

from chpce_lab.benchmarks import hpl
from chpce_lab.model import Key, Metric, Value
from chpce_lab.readers.formats import Format
from chpce_lab.readers.runs import (
    COUNT,
    NUMBER,
    Run,
    count,
    cut_short,
    each_run,
    first,
    known,
    pieces,
    unchecked,
    unknown_layout,
    value,
)

_KERNELS = ("Copy", "Scale", "Add", "Triad")
_PATTERNS = (
    "MinPingPong",
    "AvgPingPong",
    "MaxPingPong",
    "NaturallyOrderedRing",
    "RandomlyOrderedRing",
)
_GENERATORS = ("RandomAccess", "RandomAccess_LCG")
_NAMES_BY_UNIT = {
    "TFLOP/s": ["HPL_Tflops"],
    "GFLOP/s": [
        *(f"{mode}DGEMM_Gflops" for mode in ("Single", "Star")),
        *(f"{mode}FFT_Gflops" for mode in ("Single", "Star", "MPI")),
    ],
    "GB/s": [
        *(f"{mode}STREAM_{kernel}" for mode in ("Single", "Star") for kernel in _KERNELS),
        "PTRANS_GBs",
        *(f"{pattern}Bandwidth_GBytes" for pattern in _PATTERNS),
    ],
    "GUP/s": [f"{mode}{test}_GUPs" for mode in ("Single", "Star", "MPI") for test in _GENERATORS],
    "us": [f"{pattern}Latency_usec" for pattern in _PATTERNS],
    "s": [
        "HPL_time",
        "PTRANS_time",
        *(f"MPI{test}_{phase}" for test in _GENERATORS for phase in ("time", "CheckTime")),
        *(f"MPIFFT_time{phase}" for phase in range(7)),
    ],
}
# The eight figures by which HPCC's own results table lists a machine.
_HEADLINE = {
    "HPL_Tflops",
    "PTRANS_GBs",
    "MPIRandomAccess_GUPs",
    "MPIFFT_Gflops",
    "StarSTREAM_Triad",
    "StarDGEMM_Gflops",
    "RandomlyOrderedRingBandwidth_GBytes",
    "RandomlyOrderedRingLatency_usec",
}
METRICS = {
    name: Metric(unit, "lower" if unit in ("s", "us") else "higher", name in _HEADLINE)
    for unit, names in _NAMES_BY_UNIT.items()
    for name in names
}
_MODES = {"Single": "of one rank alone", "Star": "per rank", "MPI": "over all ranks"}
_TESTS = {
    "DGEMM_Gflops": "DGEMM performance",
    "FFT_Gflops": "FFT performance",
    "RandomAccess_GUPs": "Random access rate",
    "RandomAccess_LCG_GUPs": "Random access rate (LCG)",
    **{f"STREAM_{kernel}": f"{kernel} bandwidth" for kernel in _KERNELS},
}
_PATTERN_NAMES = (
    "Lowest ping-pong",
    "Mean ping-pong",
    "Highest ping-pong",
    "Natural ring",
    "Random ring",
)
_METRIC_NAMES = {
    "HPL_Tflops": "HPL performance",
    "PTRANS_GBs": "Matrix transpose bandwidth",
    "PTRANS_time": "Matrix transpose time",
    **{mode + test: f"{_TESTS[test]} {_MODES[mode]}" for mode in _MODES for test in _TESTS},
    **{
        f"{pattern}{quantity}_*": f"{words} {quantity.lower()}"
        for pattern, words in zip(_PATTERNS, _PATTERN_NAMES, strict=True)
        for quantity in ("Bandwidth", "Latency")
    },
    "MPIRandomAccess_time": "Random access time",
    "MPIRandomAccess_CheckTime": "Random access check time",
    "MPIRandomAccess_LCG_time": "Random access time (LCG)",
    "MPIRandomAccess_LCG_CheckTime": "Random access check time (LCG)",
    **{f"MPIFFT_time{phase}": f"FFT time in phase {phase}" for phase in range(7)},
}

_SUMMARY, _END = "Begin of Summary section.", "End of Summary section."
_RATE_IN_SECTION = {
    "MPIRandomAccess": rf"^({NUMBER}) Billion\(10\^9\) Updates +per second",
    "MPIFFT": rf"^Gflop/s: +({NUMBER})\n",
    "Star": rf"^Average (?:GUP|Gflop)/s ({NUMBER})\n",
    "Single": rf"^Single (?:\w+ )?(?:GUP|Gflop)/s ({NUMBER})\n",
}


def read_runs(text: str) -> list[Run]:
    """Return one run for each start of HPCC in a text."""
    return each_run(text, hpl.HPCC_BANNER, _read, excerpt=_SUMMARY)


def _read(text: str) -> Iterator[Run]:
    body, *summaries = text.split(_SUMMARY)
    for section in summaries or [""]:
        section, whole, _ = section.partition(_END)
        summary = dict(re.findall(r"^(\w+)=(\S+)$", section, re.MULTILINE)) if whole else {}
        if not whole:
            problem = cut_short("whole Summary section")
        elif not summary:
            problem = unknown_layout("Summary section")
        elif summary.get("Success", "1") != "1":
            problem = "HPCC's own checks failed (Success=0), though it still prints rates"
        else:
            problem = ""
        figures = summary or _rates_in_sections(body)
        yield Run(
            benchmark="hpcc",
            values=[
                v for name, m in METRICS.items() for v in value(name, figures.get(name), m.unit)
            ],
            metrics=METRICS,
            details=_hpl_rows(body),
            problem=problem,
            note="" if "Success" in summary else unchecked("Success line"),
            parameters=_problem_size(body, summary),
            ranks=count(r"^CommWorldProcs=(\d+)\n", section),
            threads_per_rank=count(r"^omp_get_num_threads=(\d+)\n", section),
        )
        body = ""


def _rates_in_sections(body: str) -> dict[str, str]:
    """Return the rates that an interrupted run printed before it stopped."""
    rates = {}
    for _, section in pieces(body, "^Begin of ")[1:]:
        test = first(r"^Begin of (\w+)", section)
        for kernel in _KERNELS if "STREAM" in test else ():
            line = rf"^(?:Average|Single STREAM) {kernel} GB/s ({NUMBER})\n"
            rates[f"{test}_{kernel}"] = first(line, section)
        for start, line in _RATE_IN_SECTION.items():
            if test.startswith(start):
                unit = "GUPs" if "RandomAccess" in test else "Gflops"
                rates[f"{test}_{unit}"] = first(line, section)
    return rates


def _hpl_rows(body: str) -> list[Value]:
    """Return every system that was solved. The summary names only the fastest."""
    rows = list(hpl.ROW.finditer(body.partition("Begin of HPL section.")[2]))
    return [
        one
        for number, row in enumerate(rows if len(rows) > 1 else ())
        for one in value(
            "HPL_row_Gflops",
            row["gflops"],
            "GFLOP/s",
            row=number,
            row_n=int(row["n"]),
            row_nb=int(row["nb"]),
        )
    ]


def _problem_size(body: str, summary: Mapping[str, str]) -> dict[str, Key]:
    """Return the sizes in HPCC's input.

    The summary names only the fastest of several sizes, and that varies between repeats.
    """

    def asked(name: str, fastest: str) -> list[int]:
        listed = first(rf"^{name} +:((?: +{COUNT})++)\n", body) or summary.get(fastest, "")
        return [int(word) for word in listed.split() if re.fullmatch(COUNT, word)]

    orders, blocks = asked("N", "HPL_N"), asked("NB", "HPL_NB")
    grids = zip(asked("P", "HPL_nprow"), asked("Q", "HPL_npcol"), strict=False)
    return known(
        n=max(orders, default=None),  # The largest sets the size of every other test.
        nb=blocks[0] if len(blocks) == 1 else ",".join(map(str, blocks)),
        grid=",".join(f"{rows}x{columns}" for rows, columns in grids),
    )


FORMAT = Format(
    ("HPC Challenge Benchmark", _SUMMARY),
    read_runs,
    description="Compute, memory and messages (HPC Challenge)",
    metric_names=_METRIC_NAMES,
    display_units={"HPL_Tflops": "GFLOP/s", "*_GUPs": "MUP/s"},
)
