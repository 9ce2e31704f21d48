"""Time per function and rank, from the instruments `perf-record` and `ptrace`."""

import shutil
import subprocess

from chpce_lab.profiles.functions import from_symbol, library_name
from chpce_lab.profiles.measured import TIME, Measured, Output, Spot
from chpce_lab.profiles.readers.errors import damaged, quoted


def read(output: Output) -> Measured:
    """Read the summed samples of `perf-record` or `ptrace`."""
    measured = Measured(sources={TIME: "software"})
    for name, rank, text in output.per_rank("samples"):
        plain = _demangled(text)
        for number, line in enumerate(text.splitlines(), start=1):
            match line.split("\t"):
                case [phase, _, library, symbol, time] if (phase + time).isdecimal():
                    function, measured.categories[function] = from_symbol(
                        plain.get(symbol, symbol), library
                    )
                    measured.libraries[function].add(library_name(library))
                    spot = Spot(TIME, function, output.phase(int(phase)), rank)
                    measured.add(spot, int(time) / 1e9)
                case _:
                    raise damaged(name, number, f"{quoted(line)} is no sum of samples")
    if any(output.per_rank("lost")):
        measured.notes.append(
            "perf's buffer overflowed, so some time is misplaced. "
            "Lower `frequency`, raise `ulimit -l`, or use the instrument ptrace."
        )
    return measured


def _demangled(text: str) -> dict[str, str]:
    """Return the C++ functions' names as perf writes them, if c++filt is installed."""
    symbols = sorted({word for word in text.split("\t") if word.startswith("_Z")})
    if not (symbols and (tool := shutil.which("c++filt"))):
        return {}
    done = subprocess.run([tool, "-p"], input="\n".join(symbols), capture_output=True, text=True)
    return dict(zip(symbols, done.stdout.splitlines(), strict=False))
