"""Saying whose program a set of cells ran: the node's or an image's."""

from collections import defaultdict
from collections.abc import Iterable

from chpce_lab.store.records import Cell

_HASH_DIGITS = 8
_MAX_NAMED = 8
_SHELLS = ("sh", "bash", "dash", "ksh", "zsh", "csh", "tcsh", "env")


def describe_programs(cells: Iterable[Cell]) -> list[str]:
    """Return which program ran in which env, for each benchmark with an image or several."""
    by_benchmark: dict[str, list[Cell]] = defaultdict(list)
    for cell in cells:
        if cell.program:
            by_benchmark[cell.benchmark].append(cell)
    sentences = []
    for benchmark, own in by_benchmark.items():
        binaries = {(cell.arch, cell.binary) for cell in own}
        several = len(binaries) > len({arch for arch, _ in binaries})
        if not (several or any(cell.own_program or _has_image(cell) for cell in own)):
            continue
        envs: dict[str, dict[str, None]] = defaultdict(dict)
        for cell in own:
            program = f"the {cell.programs}'s {cell.program} ({cell.binary[:_HASH_DIGITS]})"
            envs[program][cell.env] = None
        parts = [f"{program} in {', '.join(names)}" for program, names in envs.items()]
        more = f"; and {len(parts) - _MAX_NAMED} more" if len(parts) > _MAX_NAMED else ""
        sentences.append(f"{benchmark} runs {'; '.join(parts[:_MAX_NAMED])}{more}.")
        if shells := [c.program for c in own if c.program in _SHELLS and _has_image(c)]:
            sentences[-1] += f" In an image, the programs that {shells[0]} starts are the image's."
    return sentences


def warn_of_programs(cells: Iterable[Cell]) -> list[str]:
    """Return a warning for each benchmark that ran the node's program where the image has one."""
    envs: dict[tuple[str, str], dict[str, None]] = defaultdict(dict)
    for cell in cells:
        if cell.also_in_image:
            envs[cell.benchmark, cell.program][cell.env] = None
    return [
        f"In {', '.join(names)}, {benchmark} runs the node's {program}, and the image's own is not "
        "tested. Set `programs: image` in the environment to run the image's, or `programs: node` "
        "to keep the node's."
        for (benchmark, program), names in envs.items()
    ]


def _has_image(cell: Cell) -> bool:
    return bool(cell.settings.get("image", "host") != "host")
