"""What `compare` and `ab` print beside the gate's result."""

import pytest

from analysis.builders import dataset, planted
from chpce_lab.analysis import compare
from chpce_lab.cli.common.output import Gate, VerdictOutput


@pytest.mark.parametrize("form", ["terminal", "json", "markdown"])
@pytest.mark.parametrize("ratio", [1, 2])
def test_the_gates_warnings_stand_beside_its_result(capsys, form, ratio):
    table = compare(dataset(planted(vm=ratio)))
    table.attrs |= {"warnings": ["Whose program?"], "gate_warnings": ["Whose program?"]}
    passed = VerdictOutput(form == "json", form == "markdown", False, Gate.SLOWER).show(table)
    out, err = capsys.readouterr()
    assert passed == (ratio == 1)
    if passed and form == "terminal":
        assert out.endswith("Gate passed.\nGate warning: Whose program?\n")
        assert out.count("Whose program?") == 1
    else:
        assert err.endswith("Gate warning: Whose program?\n")
    assert table.attrs["warnings"] == ["Whose program?"]
