"""Simulated cache misses per function and rank, from cachegrind's files."""

from collections import Counter, defaultdict

from chpce_lab.profiles.functions import from_symbol
from chpce_lab.profiles.measured import WHOLE, Measured, Output, Spot
from chpce_lab.profiles.readers.errors import damaged, quoted

# `{}` stands for the name of the last cache level, such as l3.
_EVENTS = {
    "instructions": ("Ir",),
    "l1d_accesses": ("Dr", "Dw"),
    "l1d_misses": ("D1mr", "D1mw"),
    "l1i_misses": ("I1mr",),
    "{}d_misses": ("DLmr", "DLmw"),
    "{}i_misses": ("ILmr",),
}


def read(output: Output) -> Measured:
    """Read the output of the `cachegrind` instrument."""
    level = output.details.get("last_level", "LL").lower()
    events = {name.format(level): columns for name, columns in _EVENTS.items()}
    measured = Measured(sources=dict.fromkeys(events, "simulated"))
    for name, rank, text in output.per_rank("cachegrind"):
        for symbol, counts in parse(name, text).items():
            function, measured.categories[function] = from_symbol(symbol, "unknown")
            for event, columns in events.items():
                count = sum(counts[column] for column in columns)
                measured.add(Spot(event, "", WHOLE, rank), count)
                if count:
                    measured.add(Spot(event, function, WHOLE, rank), count)
    return measured


def parse(name: str, text: str) -> dict[str, Counter[str]]:
    """Return each function's counts under cachegrind's event names, checked against the summary."""
    columns: list[str] = []
    rows: dict[str, list[list[int]]] = defaultdict(list)
    function, number = "???", 0
    for number, line in enumerate(text.splitlines(), start=1):
        try:
            if line[:1].isdecimal():
                rows[function].append([int(word.replace(".", "0")) for word in line.split()[1:]])
            elif line.startswith("fn="):
                function = line[3:]
            elif line.startswith("events:"):
                columns = line.split()[1:]
            elif line.startswith("summary:"):
                return _checked(columns, rows, [int(word) for word in line.split()[1:]])
        except ValueError:
            raise damaged(name, number, f"{quoted(line)} does not fit the other lines") from None
    raise damaged(name, number + 1, "the file is cut short: it has no summary")


def _checked(
    columns: list[str], rows: dict[str, list[list[int]]], summary: list[int]
) -> dict[str, Counter[str]]:
    functions = {
        function: Counter(dict(zip(columns, map(sum, zip(*own, strict=True)), strict=True)))
        for function, own in rows.items()
    }
    if [sum(counts[column] for counts in functions.values()) for column in columns] != summary:
        raise ValueError
    return functions
