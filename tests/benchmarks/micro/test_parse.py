"""The reader of the micro line format, on made-up output."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from chpce_lab.benchmarks.base import Reading, Value
from chpce_lab.benchmarks.micro.alltoallv import MicroAlltoallv
from chpce_lab.benchmarks.micro.messages import MessageParameters

OUTPUT = """\
chpce-micro 1 alltoallv
ranks 2 of 2
threads 1 of 1
value latency 0.25 us size=8
value latency 1.5e+03 us size=64
check passed
end alltoallv"""


def read(text):
    return MicroAlltoallv(MessageParameters(sizes=(8, 64))).read({"stdout": text})


def test_values_are_read_among_the_lines_of_others():
    noisy = f"Welcome\n{OUTPUT}\nbye\n".replace("check", "UCX WARN something\ncheck")
    values = [Value("latency", 0.25, "us", {"size": 8}), Value("latency", 1500, "us", {"size": 64})]
    assert read(noisy) == read(OUTPUT.replace("\n", "\r\n")) == Reading(values, "", 2)


def test_output_that_is_cut_anywhere_is_invalid():
    assert all(read(OUTPUT[:length]).problem for length in range(len(OUTPUT)))


def test_output_that_lost_any_line_is_invalid():
    assert all(read(OUTPUT.replace(line, "")).problem for line in OUTPUT.splitlines())


@pytest.mark.parametrize(
    ("old", "new", "problem"),
    [
        ("alltoallv", "p2p", "not that of micro-alltoallv"),
        ("chpce-micro 1", "chpce-micro 2", "not that of micro-alltoallv"),
        ("end alltoallv", f"end alltoallv\n{OUTPUT}", "2 separate runs"),
        ("0.25", "nan", "not a positive measurement"),
        ("0.25", "1e+999", "not a positive measurement"),
        ("0.25", "0", "not a positive measurement"),
        ("0.25 us", "0.25 ms", "lacks latency (us) size=8"),
        ("check", "value latency 9 us size=8\ncheck", "an extra latency (us) size=8"),
        ("check passed", "check passed\ncheck failed: why", "check failed: why"),
    ],
)
def test_the_problem_is_named(old, new, problem):
    assert problem in read(OUTPUT.replace(old, new)).problem


@given(st.integers(0, len(OUTPUT)), st.integers(0, 10), st.text() | st.just("9" * 5000))
def test_damaged_output_is_invalid_or_still_whole(place, length, damage):
    reading = read(OUTPUT[:place] + damage + OUTPUT[place + length :])
    assert reading.problem or [value.keys["size"] for value in reading.values] == [8, 64]
