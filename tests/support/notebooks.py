"""Running the shipped notebooks, and recording what they show."""

import json

from jupyter_client.kernelspec import KernelSpecManager
from nbclient import NotebookClient

from chpce_lab.analysis.causes import COLUMNS
from chpce_lab.report import display
from chpce_lab.store.answers import EXPERIMENTS, add_answers
from chpce_lab.store.writer import Writer
from support import ROOT

TOPICS = sorted(
    path for path in ROOT.glob("notebooks/[01]*.ipynb") if path.name[:2] not in ("00", "11")
)


def record_shown(monkeypatch):
    """Return a list that fills with the kind and plain text of all that is shown."""
    things = []

    def record(content, kind, *_, **__):
        things.append((kind, content["text/plain"]))

    monkeypatch.setattr(display, "_display", record)
    return things


def run_cells(path, **parameters):
    """Run a notebook in this process, which saves a kernel's start. Return its variables."""
    variables = {}
    for cell in json.loads(path.read_text(encoding="utf-8"))["cells"]:
        if cell["cell_type"] == "code":
            exec("".join(cell["source"]), variables)
        if "parameters" in cell["metadata"].get("tags", ()):
            variables |= parameters
    return variables


def run_in_kernel(notebook, folder, **options):
    """Fill a notebook with its outputs."""
    client = NotebookClient(notebook, kernel_name="python3", timeout=300, **options)
    # With no folder of kernels to search, it starts this Python.
    client.km = client.create_kernel_manager()
    client.km.kernel_spec_manager = KernelSpecManager(kernel_dirs=[])
    client.execute(cwd=str(folder), cleanup_kc=True)


def add_answer(store, cell, cause):
    """Store a synthetic answer of `why`, with one proved cause and one cleared difference."""
    place = {name: getattr(cell, name) for name in ("benchmark", "env", "arch", "threads")}
    place |= {"metric": "elapsed", "sweep": ""}
    blank = dict.fromkeys(COLUMNS, "") | place | {"closes": None, "low": 0, "high": 1}
    lines = f"changes: [unset {cause}]"
    remedy = {"remedy": f"Unset {cause}. In the study: {lines}", "remedy_study": lines}
    rows = [
        blank | remedy | {"cause": cause, "evidence": "set", "status": "proved", "share": 0.9},
        blank | {"cause": "TZ", "status": "cleared", "share": 0},
        blank | {"cause": "unexplained", "status": "unexplained", "share": 0.1},
    ]
    gap = place | {"exists": True, "ratio": 2}
    answer = {"sentence": f"{cell.env} is slower.", "text": "", "gap": gap, "rows": rows}
    with Writer(store / EXPERIMENTS) as writer:
        add_answers(writer, {cell.id: answer})
