"""Bad input is refused before any notebook runs."""

import pytest

from chpce_lab import LabError
from chpce_lab.cli.report import parse_parameter
from chpce_lab.report import build_report
from support.sites import write_notebook
from support.stores import fill_store, make_cell


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    cells = [make_cell("baremetal"), make_cell("chpce")]
    return fill_store(tmp_path_factory.mktemp("store"), cells, lambda *_: [["elapsed", 1.0]], 1)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"parameters": {"basline": "x"}}, "Did you mean 'baseline'"),
        ({"parameters": {"baseline": "chpc"}}, "Did you mean 'chpce'"),
        ({"parameters": {"threads": [1, 3]}}, "has no threads '3'"),
        ({"parameters": {"out": "x"}}, "Use --out"),
        ({"only": ["05_dsk"]}, "Did you mean '05_disk'"),
        ({"notebooks": ["absent.ipynb"]}, "Cannot read absent.ipynb"),
        ({"notebooks": [__file__]}, "not a Jupyter notebook"),
    ],
)
def test_a_bad_option_names_its_remedy_and_writes_nothing(store, tmp_path, options, message):
    with pytest.raises(LabError, match=message):
        build_report(store, tmp_path / "report", **options)
    assert not (tmp_path / "report").exists()


def test_two_notebooks_of_one_name_are_refused(store, tmp_path):
    twins = [write_notebook(tmp_path / folder / "mine.ipynb") for folder in "ab"]
    with pytest.raises(LabError, match="would share a page"):
        build_report(store, tmp_path / "report", notebooks=twins)


def test_a_folder_with_other_files_is_left_alone(store, tmp_path):
    (tmp_path / "index.html").write_text("my home page")
    with pytest.raises(LabError, match="not a report"):
        build_report(store, tmp_path)
    with pytest.raises(LabError, match="Cannot write the report"):
        build_report(store, tmp_path / "index.html")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["my home page"]


def test_a_missing_store_is_refused(tmp_path):
    with pytest.raises(LabError, match="no store"):
        build_report(tmp_path / "absent", tmp_path / "report")


def test_a_parameter_is_json_or_else_text():
    terms = ("a=2", "a=[1, 2]", "a=None", "a=x,y", "a=x=y", "a=")
    assert [parse_parameter(term)[1] for term in terms] == [2, [1, 2], None, "x,y", "x=y", ""]
    with pytest.raises(LabError, match="Write it like"):
        parse_parameter("baseline")
