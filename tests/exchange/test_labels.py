import pytest

import chpce_lab as lab
from chpce_lab.exchange.labels import PathPattern

PATTERN = "{env}/run-{rep}.out"


@pytest.mark.parametrize(
    ("pattern", "path", "labels"),
    [
        (PATTERN, "a/b/vm/run-3.out.gz", {"env": "vm", "rep": "3"}),
        ("{env}/**/*.out", "vm/x/y/z.out", {"env": "vm"}),
        (
            "logs-{arch}/{env}_{threads}t*",
            "a_b_16t.log",
            {"arch": "arm", "env": "a_b", "threads": "16"},
        ),
        ("{env}/{env}-{_}.out", "vm/other-1.out", None),
        ("(a)+{env}", "(a)+vm", {"env": "vm"}),
    ],
)
def test_patterns(pattern, path, labels):
    assert PathPattern(pattern).match(path, f"/data/logs-arm/{path}") == labels


@pytest.mark.parametrize(
    ("pattern", "message"),
    [
        ("{env", "unpaired '{'"),
        ("{value}/*", "results have such a column"),
        ("{a b}", "use letters, digits and _"),
        ("plain.out", "labels nothing"),
        ("*a" * 20, "12 placeholders and wildcards"),
    ],
)
def test_bad_patterns_are_refused(pattern, message):
    with pytest.raises(lab.LabError, match=message):
        PathPattern(pattern)
