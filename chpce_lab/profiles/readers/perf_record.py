"""Time per function and rank, from the `perf-record` instrument."""

from chpce_lab.profiles.functions import from_symbol
from chpce_lab.profiles.measured import TIME, Measured, Output, Spot
from chpce_lab.profiles.readers.errors import damaged, quoted


def read(output: Output) -> Measured:
    """Read the summed samples of the `perf-record` instrument."""
    measured = Measured(sources={TIME: "software"})
    for name, rank, text in output.per_rank("samples"):
        for number, line in enumerate(text.splitlines(), start=1):
            match line.split("\t"):
                case [phase, _, library, symbol, time] if (phase + time).isdecimal():
                    function, measured.categories[function] = from_symbol(symbol, library)
                    spot = Spot(TIME, function, output.phase(int(phase)), rank)
                    measured.add(spot, int(time) / 1e9)
                case _:
                    raise damaged(name, number, f"{quoted(line)} is no sum of samples")
    return measured
