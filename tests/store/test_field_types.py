"""A record with a valid checksum and a wrongly typed field is damage, and gives no traceback."""

import json
import shutil
from contextlib import suppress

import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from analysis.builders import times
from chpce_lab import LabError, open_store
from chpce_lab.analysis import compare, gate
from chpce_lab.store.journal import encode_records
from chpce_lab.store.merge import merge_stores
from chpce_lab.store.records import Context
from support.campaigns import NODE
from support.stores import fill_store, make_cell

ODD = [None, True, -1, 10**30, 1.5, 1e300, "", "text", [], ["a"], [[]], {}, {"a": []}]


@pytest.fixture(scope="module")
def whole(tmp_path_factory):
    cells = [make_cell(env, parameters={"n": 1}, swept=["n"]) for env in ("baremetal", "vm")]
    path = tmp_path_factory.mktemp("whole")
    return fill_store(path, cells, times(lambda *_: 1), 6, Context(node=NODE)).path


def edited(whole, path, kind, change):
    """Copy the store, and call `change` on its last record of a type."""
    shutil.copytree(whole, path)
    (file,) = path.glob("studies/*" if kind == "study" else "journal/solver/*")
    records = [json.loads(line) for line in file.read_text().splitlines()]
    for record in records:
        del record["crc"]
    change([record for record in records if record["type"] == kind][-1])
    file.write_bytes(encode_records(records))
    return open_store(path)


def places(value):
    """Yield the container and key of every value within."""
    for key in value if isinstance(value, dict) else range(len(value)):
        yield value, key
        if isinstance(value[key], dict | list):
            yield from places(value[key])


@pytest.mark.parametrize(
    ("kind", "field", "value"),
    [
        ("trial", "values", [["elapsed", "1.5"]]),
        ("trial", "started", "today"),
        ("cell", "threads", "one"),
        ("context", "argv", 3),
        ("study", "margin", [3]),
    ],
)
def test_the_file_line_and_field_are_named(whole, tmp_path, kind, field, value):
    store = edited(whole, tmp_path / "odd", kind, lambda record: record.update({field: value}))
    (message,) = store.damage
    assert ".jsonl, line " in message
    assert message.endswith(f"wrong type of value in its field {field}")
    assert any(message in reason for reason in gate(compare(store)))


@settings(max_examples=40, phases=[Phase.generate])  # Shrinking would take minutes.
@given(st.sampled_from(["trial", "cell", "context", "study"]), st.sampled_from(ODD), st.data())
def test_no_value_anywhere_gives_a_traceback(whole, tmp_path_factory, kind, value, data):
    def change(record):
        found = list(places(record))
        container, key = found[data.draw(st.integers(0, len(found) - 1))]
        container[key] = value

    folder = tmp_path_factory.mktemp("odd")
    store = edited(whole, folder / "source", kind, change)
    with suppress(LabError):
        assert len(store.trials()) >= 10 or store.damage
        merge_stores([store.path], folder / "merged")
        gate(compare(store))
