"""Writing small notebooks, and reading the site that is built from them."""

import json
from html.parser import HTMLParser
from urllib.parse import unquote, urldefrag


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
        self.tags, self.addresses, self.ids, self.text = [], [], {""}, ""
        self.feed(path.read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attrs):
        self.tags.append(tag)
        self.addresses += [value for name, value in attrs if name in ("src", "href")]
        self.ids.add(dict(attrs).get("id"))

    def handle_data(self, data):
        self.text += data


def broken_addresses(site):
    """Return whatever the pages point to that is not a file of the site, or a place in one."""
    pages = {path.resolve(): Html(path) for path in site.rglob("*.html")}

    def exists(page, address):
        file, place = map(unquote, urldefrag(address))
        target = (page.parent / file).resolve() if file else page
        return place in pages[target].ids if target in pages else target.is_file()

    return [
        (page, address)
        for page, html in pages.items()
        for address in html.addresses
        if not address.startswith("data:") and not exists(page, address)
    ]


# The smallest text of a figure has 7 points, and an SVG file counts 4 pixels for 3 points.
_LAYOUT_FAULTS = """() => {
  document.querySelectorAll("details").forEach(each => each.open = true);
  const width = document.documentElement.clientWidth, all = s => [...document.querySelectorAll(s)];
  const cut = each => each.getBoundingClientRect().right > width + 1;
  return [
    ...document.documentElement.scrollWidth > width ? ["the page scrolls sideways"] : [],
    ...all(".table, .map").filter(each => each.scrollWidth > each.clientWidth + 1 || cut(each))
      .map(each => "columns are off screen: " + each.innerText.slice(0, 40)),
    ...all(".picture img").filter(img => !(7 * 4 / 3 * img.width / img.naturalWidth >= 8.5))
      .map(img => "text is too small: " + img.src),
  ];
}"""


def layout_faults(browser, site):
    """Open every page at a laptop's and a phone's width, and return what cannot be read."""
    faults = []
    for path in sorted(site.rglob("*.html")):
        browser.goto(path.as_uri())
        for width in (1280, 390):
            browser.set_viewport_size({"width": width, "height": 800})
            faults += [(path, width, fault) for fault in browser.evaluate(_LAYOUT_FAULTS)]
    return faults
