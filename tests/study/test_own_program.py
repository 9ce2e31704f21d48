"""However a user puts a command under `benchmarks`, the error shows an entry that works."""

import ast
import re

import pytest
import yaml

from chpce_lab.errors import StudyError
from chpce_lab.study import load_study


def load(benchmarks):
    return load_study({"environments": ["baremetal"], "benchmarks": benchmarks})


@pytest.mark.parametrize(
    ("benchmarks", "name"),
    [
        ("/bin/sleep 1", "sleep"),
        (["micro-stream", "/bin/sleep 1"], "sleep"),
        ([["/bin/sleep", 1]], "sleep"),
        ({"command": "/bin/sleep 1"}, "sleep"),
        ([{"command": ["/bin/sleep", "1"]}], "sleep"),
        ([{"nap": "/bin/sleep 1"}], "nap"),
        ([{"nap": ["/bin/sleep", "1"]}], "nap"),
        ([{"name": "nap", "command": "/bin/sleep 1"}], "nap"),
        ([{"nap": None, "command": "/bin/sleep 1"}], "nap"),
        ([{"./nap": {"command": "/bin/sleep 1"}}], "sleep"),
        ([{"/bin/sleep 1": {}}], "sleep"),
    ],
)
def test_the_error_has_the_users_command_in_a_form_that_loads(benchmarks, name):
    with pytest.raises(StudyError) as refusal:
        load(benchmarks)
    entry = re.search(r"the entry is (.*)\.$", str(refusal.value))[1]
    assert yaml.safe_load(entry) == ast.literal_eval(entry)
    (workload,) = load([ast.literal_eval(entry)]).workloads
    assert (workload.name, workload.benchmark.parameters.command) == (name, ("/bin/sleep", "1"))


def test_a_command_that_could_be_a_name_gets_the_form_too():
    with pytest.raises(StudyError, match=re.escape('{"sleep": {"command": ["sleep", "1"]}}')):
        load(["sleep 1"])
