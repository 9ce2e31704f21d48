"""A command means to `ab` what it means to a shell."""

import shlex
import subprocess
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from chpce_lab import LabError
from chpce_lab.benchmarks.common.placeholders import fill
from chpce_lab.campaign.ab.commands import as_line, needs_shell, study_words

PIECES = [*"ab \t\n\r'\"\\{}$`*?[]~#=!;|&<>()é", "{x}", "{{x}}", "${x}", "'a b'", '"a b"', "\\ "]
LINES = st.lists(st.sampled_from(PIECES + 3 * ["a", " "]), max_size=8).map("".join)


def run_words(line, shell):
    return list(fill(study_words(line, shell), {"threads": 2}))


@settings(max_examples=300)
@given(LINES)
def test_a_line_that_runs_directly_gets_the_arguments_that_a_shell_would_give(arguments):
    line = rf"printf '%s\0' first {arguments}"
    if not needs_shell(line):
        printed = subprocess.run(["sh", "-c", line], capture_output=True, check=True).stdout
        assert run_words(line, shell=False)[2:] == printed.decode().split("\0")[:-1]


@given(LINES)
def test_a_shell_gets_the_line_as_it_was_typed(line):
    assert run_words(line, shell=True) == ["sh", "-c", line]


@given(st.lists(LINES, max_size=4))
def test_a_list_of_words_stays_those_words(words):
    line = as_line(["program", *words])
    assert not needs_shell(line)
    assert run_words(line, shell=False) == ["program", *words]


@pytest.mark.parametrize(
    "line",
    [
        *("a | b", "a>b", "a 2>&1", "a; b", "a && b", "a\nb", "(a)", "{ a; }", "! a", "a # b"),
        *("a *.c", "a ?", "a [xy]", "a $HOME", 'a "$HOME"', "a `b`", "~/a", "a ~", "N=1 a"),
        *("exit 3", "cd /", "for i in 1; do a; done", ". ./a", ":", "a 'unclosed"),
    ],
)
def test_what_needs_a_shell(line):
    assert needs_shell(line)


@pytest.mark.parametrize(
    "line", ["true", "a 'b|c' '$d'", r"a \* b\ c", "a n=1 b~ c#d", "awk '{print $1}'", "./exit"]
)
def test_what_needs_none(line):
    assert not needs_shell(line)


def test_only_the_thread_counts_are_filled_in():
    line = "a -T{threads} {print} {{threads}} {}"
    assert run_words(line, shell=False) == ["a", "-T2", "{print}", "{threads}", "{}"]


def test_a_path_is_one_word_and_is_not_looked_up():
    assert shlex.split(as_line(Path("my solver"))) == [f"{Path.cwd()}/my solver"]


@pytest.mark.parametrize("command", ["", "  ", [], 3, None, b"true"])
def test_what_is_no_command_is_refused(command):
    with pytest.raises(LabError, match="command"):
        as_line(command)
