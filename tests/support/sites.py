"""Writing small notebooks, and reading the site that is built from them."""

import json
from html.parser import HTMLParser
from urllib.parse import unquote


def write_notebook(path, *sources, parameters=None, title="Mine"):
    """As another machine's Jupyter saves it: it names a kernel that does not exist here."""

    def code(source, **metadata):
        unrun = {"outputs": [], "execution_count": None}
        return {"cell_type": "code", "source": source, "metadata": metadata, **unrun}

    cells = [{"cell_type": "markdown", "source": f"# {title}", "metadata": {}}]
    cells += [code(parameters, tags=["parameters"])] if parameters else []
    kernel = {"name": "my-conda", "display_name": "Mine", "language": "python"}
    content = {"cells": [*cells, *map(code, sources)], "metadata": {"kernelspec": kernel}}
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(content | {"nbformat": 4, "nbformat_minor": 4}))
    return path


class Html(HTMLParser):
    """A page's tags, its text, and what it links to or loads."""

    def __init__(self, path):
        super().__init__()
        self.tags, self.addresses, self.text = [], [], ""
        self.feed(path.read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attrs):
        self.tags.append(tag)
        self.addresses += [value for name, value in attrs if name in ("src", "href")]

    def handle_data(self, data):
        self.text += data


def broken_addresses(site):
    """Return whatever the pages point to that is not a file of the site."""
    return [
        (page, address)
        for page in site.rglob("*.html")
        for address in Html(page).addresses
        if not address.startswith("data:") and not (page.parent / unquote(address)).is_file()
    ]
