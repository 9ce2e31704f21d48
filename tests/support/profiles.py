"""Synthetic TAU files, and stores with synthetic output of instruments."""

import json
import secrets
import time

from chpce_lab.profiles.datasets.trials import ABOUT
from chpce_lab.store.records import Context, Trial
from chpce_runners.instruments import FOLDER


def tau_text(rows, metric="TIME", events=(), metadata=None):
    """`rows` are name, calls, exclusive and inclusive; `events` are name and five numbers."""
    attributes = "".join(
        f"<attribute><name>{name}</name><value>{value}</value></attribute>"
        for name, value in {"Metric Name": metric, **(metadata or {})}.items()
    )
    lines = [
        f"{len(rows)} templated_functions_MULTI_{metric}",
        f"# Name Calls Subrs Excl Incl ProfileCalls # <metadata>{attributes}</metadata>",
        *(f'"{name}" {n} 0 {own} {whole} 0 GROUP="TAU_USER" ' for name, n, own, whole in rows),
        "0 aggregates",
    ]
    if events:
        lines += [f"{len(events)} userevents", "# eventname numevents max min mean sumsqr"]
        lines += [f'"{name}" {" ".join(map(str, numbers))}' for name, *numbers in events]
    return "\n".join(lines) + "\n"


def add_instrumented(writer, cell, instrument, files, details=None, beside=None):
    """Store one trial with an instrument's `files`, and the benchmark's own `beside` them."""
    about = {"key": f"{instrument}{details}", "details": details or {}, "notes": []}
    outputs = {f"{FOLDER}/{name}": text for name, text in files.items()}
    outputs |= {ABOUT: json.dumps(about), **(beside or {})}
    trial = Trial(
        id=secrets.token_hex(8), kind="instrumented", instrument=instrument, started=time.time()
    )
    writer.add_trial(cell, Context(), trial, {k: text.encode() for k, text in outputs.items()})


class Recorder:
    """Stands in for a page's `show`, and keeps what it is given."""

    def __init__(self):
        self.shown, self.said = [], []

    def figure(self, thing, name):
        self.shown.append(thing)

    table = figure

    def sentences(self, sentences, kind="result"):
        self.said += sentences

    def note(self, text, code="", kind="note"):
        self.said.append(text)
