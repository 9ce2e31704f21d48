"""Old import paths lead to the same objects as the new ones."""

from importlib import import_module
from pkgutil import resolve_name

import pytest

from support import ROOT

TABLES = [ROOT / "chpce_lab/moved.txt", ROOT / "runners/chpce_runners/moved.txt"]


@pytest.mark.parametrize("table", TABLES, ids=lambda path: path.parent.name)
def test_every_line_of_the_table_resolves(table):
    moves = dict(line.split() for line in table.read_text().splitlines())
    for old, new in moves.items():
        if ":" in old:
            assert resolve_name(old) is resolve_name(new), old
            continue
        before, now = import_module(old), import_module(new)
        for name in (name for name in vars(now) if not name.startswith("_")):
            if f"{old}:{name}" not in moves and name not in vars(before):
                assert getattr(before, name) is getattr(now, name), f"{old}:{name}"


def test_a_star_import_gets_the_moved_and_the_renamed_names():
    names = {}
    exec("from chpce_lab.campaign.fleet import *", names)
    assert names["Fleet"] is names["NodeSet"]


def test_a_name_that_never_was_is_still_an_error():
    with pytest.raises(ImportError, match="Nothing"):
        exec("from chpce_runners.facts import Nothing")
