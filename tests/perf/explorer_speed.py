"""A change of one of the explorer's controls redraws in under 0.5 s.

It times the kernel's part, from the control to the finished picture, for views not seen before.
It uses the shipped stores.
"""

import json
import re
import statistics
import sys
import time
from collections import defaultdict

from chpce_lab.explorer import explore
from chpce_lab.shipped import shipped

LIMIT = 0.5
# Counters, profiles, their gaps and suspects are each read from raw output once for a benchmark.
FIRST_READ = "first look at counters, a profile or suspects"


def changes(explorer):
    """Yield a kind of change, its widget, and the trait and value to set."""
    controls, tabs, mode = explorer.controls, explorer.tabs, explorer.figure_tab.mode
    yield from other_choice("overview", explorer.overview.envs)
    link = {"go to": "figure", "benchmark": explorer.store.benchmarks()[-1]}
    yield "benchmark", explorer.clicks, "value", f"0 {json.dumps(link)}"
    for index in range(len(controls.benchmark.widget.options)):
        yield "benchmark", controls.benchmark.widget, "index", index
        yield from other_choice("metric", controls.metric)
        chip = controls.envs[explorer.view.envs[-1]]
        yield "environments", chip, "value", False
        yield None, chip, "value", True
        yield "absolute or overhead", mode, "value", True
        yield from other_choice("baseline", controls.baseline)
        yield "absolute or overhead", mode, "value", False
        for name in sorted({"arch", "threads", "nodes"} & controls.positions.keys()):
            yield from other_choice("position", controls.positions[name])
        if markers := re.findall("data-click='(.*?)'", explorer.figure_tab.pane.value):
            yield "click on a marker", explorer.clicks, "value", f"0 {markers[-1]}"
        yield "trials", tabs, "selected_index", 1
        yield from other_choice("trials", explorer.trials_tab.cell)
        yield FIRST_READ, tabs, "selected_index", 2
        topics = explorer.instruments_tab.topic
        for _, topic in topics.widget.options:
            is_read = topic.kind == topics.value.kind and topic.method != "gaps"
            kind = "counters and profiles" if is_read else FIRST_READ
            yield kind, topics.widget, "value", topic
        yield FIRST_READ, tabs, "selected_index", 3
        yield "why", chip, "value", False
        yield None, chip, "value", True
        yield None, tabs, "selected_index", 0


def other_choice(kind, choice):
    last = len(choice.widget.options) - 1
    if last > 0:
        yield kind, choice.widget, "index", last - (choice.widget.index == last)


def measure(store, seconds):
    started = time.perf_counter()
    explorer = explore(store)
    print(f"explorer, opening the {store.name} store: {time.perf_counter() - started:.2f} s")
    for kind, widget, trait, value in changes(explorer):
        if getattr(widget, trait) != value:
            started = time.perf_counter()
            setattr(widget, trait, value)
            seconds[kind].append(time.perf_counter() - started)


def main():
    seconds = defaultdict(list)
    for name in ("sample", "cluster"):
        measure(shipped("data") / name, seconds)
    seconds.pop(None)
    for kind, times in seconds.items():
        target = "no target" if kind == FIRST_READ else f"target: under {LIMIT} s"
        figures = f"median {statistics.median(times):.2f} s, slowest {max(times):.2f} s"
        print(f"explorer, {kind}: {figures} of {len(times)} ({target})")
    return int(any(max(times) >= LIMIT for kind, times in seconds.items() if kind != FIRST_READ))


if __name__ == "__main__":
    sys.exit(main())
