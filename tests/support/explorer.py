"""Using the explorer without a browser: its controls, its markers and links, and its code."""

import ast
import html
import itertools
import json
import re

from chpce_lab.explorer import explore

_CLICKS = itertools.count()


def opened(store, **options):
    """Return an explorer on the benchmark that its controls start with, past the overview."""
    explorer = explore(store, **options)
    return explorer.open(explorer.view.benchmark)


def choose(explorer, **labels):
    """Choose by label, or else by value."""
    controls = explorer.controls
    for name, label in labels.items():
        widget = (controls.positions.get(name) or getattr(controls, name)).widget
        widget.value = dict(widget.options).get(label, label)


def targets(pane):
    """Return the text and the message of each link and marker."""
    found = re.findall(r"data-click='(.*?)'>(.*?)</(?:button|span)>", pane.value, re.S)
    return [(text_of(text), json.loads(message)) for message, text in found]


def click(explorer, message):
    explorer.clicks.value = f"{next(_CLICKS)} {json.dumps(message)}"


def text_of(markup):
    return " ".join(html.unescape(re.sub(r'<(?:[^>"]|"[^"]*")*>', " ", markup)).split())


def copied(pane):
    """Return the code under `Python for this view`."""
    return html.unescape(re.search(r"Copy</button>\s*<pre>(.*?)</pre>", pane.value, re.S)[1])


def run_code(code):
    """Run code as a cell does, and return its variables with its last value as `_`."""
    *statements, last = ast.parse(code).body
    names = {}
    exec(compile(ast.Module(statements, []), "cell", "exec"), names)
    return names | {"_": eval(ast.unparse(last), names)}
