"""Missing results fail the gate, whatever pandas has done to the table."""

import io
import json

import pandas as pd
import pytest

from analysis.builders import dataset, planted, store_of, times
from chpce_lab.analysis import compare, gate, to_json, to_markdown
from chpce_lab.analysis.table.columns import COMPLETE, MISSING
from chpce_lab.analysis.table.wording import dimensions
from chpce_lab.errors import StudyError
from chpce_lab.study import load_study
from support.stores import fill_store, make_cell

UNFINISHED = "Unfinished: solver baremetal, solver vm. chpce status says why."


def through_csv(table):
    return pd.read_csv(io.StringIO(table.to_csv(index=False)))


def merged(table):
    return pd.DataFrame({"env": ["vm"], "owner": ["us"]}).merge(table)


def beside_another(table):
    return pd.concat([compare(dataset(planted(docker=1)), margin=0.05), table])


LOSING_ATTRS = [through_csv, merged, beside_another]


@pytest.fixture(scope="module")
def complete(tmp_path_factory):
    return compare(store_of(tmp_path_factory.mktemp("complete"), {"baremetal": 1, "vm": 1}))


@pytest.fixture(scope="module")
def unfinished(tmp_path_factory):
    cells = [make_cell("baremetal"), make_cell("vm")]
    path = tmp_path_factory.mktemp("unfinished")
    return compare(fill_store(path, cells, times(lambda *_: 1), max_rounds=9))


@pytest.mark.parametrize("change", LOSING_ATTRS)
def test_the_gate_judges_a_table_the_same_without_its_attrs(change, complete, unfinished):
    assert not change(unfinished).attrs
    assert gate(change(unfinished)) == [UNFINISHED]
    assert gate(change(complete), "undecided") == []
    (reason,) = gate(change(compare(dataset(planted(vm=1.2)))), "undecided")
    assert reason.startswith("Confirmed slowdown")


# pandas 2 announces that empty tables will count towards a concatenation's dtypes.
@pytest.mark.filterwarnings("ignore:The behavior of .* concatenation with empty:FutureWarning")
@pytest.mark.parametrize("join", ["outer", "inner"])
@pytest.mark.parametrize("change", [pd.DataFrame.copy, through_csv])
def test_a_table_without_rows_fails_a_concatenation(join, change, complete, unfinished):
    for empty in (compare(dataset(planted())), unfinished[:0]):
        assert empty.empty
        for parts in ([complete, empty], [empty, complete]):
            (reason,) = gate(change(pd.concat(map(change, parts), join=join)))
            assert "results are missing" in reason.lower()


def test_the_attrs_of_one_part_do_not_speak_for_the_others(complete, unfinished):
    both = pd.concat([complete, unfinished])
    both.attrs = complete.attrs
    assert gate(both) == [UNFINISHED]


def test_rows_that_do_not_say_fail_unless_the_attrs_do(complete):
    unmarked = complete.drop(columns=COMPLETE)
    assert gate(unmarked) == []
    for table in (through_csv(unmarked), pd.concat([through_csv(unmarked), complete])):
        (reason,) = gate(table)
        assert reason.startswith("Cannot tell whether results are missing")


@pytest.mark.parametrize("change", LOSING_ATTRS)
def test_json_and_markdown_name_what_is_missing_and_what_was_lost(change, complete, unfinished):
    for table, missing in ((unfinished, [UNFINISHED]), (complete, [])):
        document, text = json.loads(to_json(change(table))), to_markdown(change(table))
        assert document["missing"] == document["warnings"][:-1] == missing
        assert "were lost" in document["warnings"][-1]
        assert "were lost" in text
        assert (UNFINISHED in text) == bool(missing)
        assert json.loads(to_json(table))["warnings"] == table.attrs["warnings"]


def test_the_two_columns_are_no_dimensions(complete, unfinished):
    assert dimensions(pd.concat([complete, unfinished])) == ["env", "arch", "threads"]


@pytest.mark.parametrize("name", ["missing", "complete", "missing_results", "results_complete"])
def test_the_two_columns_take_no_name_from_a_study(name):
    def study(parameter):
        entry = {"command": ["echo", f"{{{parameter}}}"], parameter: [1, 2]}
        return load_study({"environments": ["baremetal"], "benchmarks": {"own": entry}})

    assert study(name).workloads[0].sweep == {name: 1}
    with pytest.raises(StudyError):
        study(MISSING)
