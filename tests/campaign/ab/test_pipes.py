"""A command that fails within a pipe fails its line, and nothing else about the line changes."""

import subprocess

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import chpce_lab as lab
from chpce_lab.campaign.ab.pipes import with_watched_pipes


def shell(line, folder=None):
    done = subprocess.run(["sh", "-c", line], capture_output=True, input=b"", cwd=folder)
    return done.returncode, done.stdout


@pytest.mark.parametrize(
    "line",
    [
        "false | cat",
        "true | false 2>&1 | cat",
        "cd / && X=$(echo 'a b') false|cat; true",
        'for n in 1 2; do false "$n|" 2>/dev/null | cat; done',
        "sh -c 'kill -9 $$' | cat",
    ],
)
def test_a_failure_within_a_pipe_fails_the_line(line):
    assert (shell(line)[0], shell(with_watched_pipes(line))[0]) == (0, 1)


@pytest.mark.parametrize(
    "line",
    [
        "yes | head -n 1 && echo on",
        "{ false || true; } | cat",
        "if false | cat; then echo a; fi",
        "cat <<E | cat\na | b\nE",
        "true # false | cat",
        "true | exit 3",
    ],
)
def test_other_lines_end_as_they_did(line):
    assert shell(with_watched_pipes(line)) == shell(line)


WORDS = st.sampled_from(["a", "'|'", '"$(echo "|")"', "\\|", "${X:-|}", "$(echo a | cat)", "2>&1"])
COMMANDS = st.lists(WORDS, max_size=3).map(lambda words: " ".join(["env echo", *words, "| cat"]))


@settings(max_examples=40)
@given(COMMANDS, st.sampled_from([";", " && ", "\n", "||"]), COMMANDS)
def test_a_line_that_succeeds_prints_the_same(first, operator, second):
    line = first + operator + second
    assert shell(with_watched_pipes(line)) == shell(line)


def test_ab_gives_no_verdict():
    with pytest.raises(lab.LabError, match=r"(?s)b failed.*within a pipe failed with status 1"):
        lab.ab("true", "false | cat", repeats=6, progress=False)
