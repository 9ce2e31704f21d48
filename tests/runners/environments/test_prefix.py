"""`runtime: command`."""

import pytest

from chpce_runners.environments import EnvSpec
from chpce_runners.environments.command import CommandSettings
from chpce_runners.errors import Unavailable
from chpce_runners.execution.block import probe_environment
from runners.environments.node import output, run_once, shell


def spec(*prefix):
    return EnvSpec("command", CommandSettings(prefix=prefix))


def test_the_wrapper_is_told_the_trials_folders():
    script = 'test "$FOLDERS" = "$PWD:$TMPDIR:{other}" && echo same'
    wrapped = spec("env", "FOLDERS={cwd}:{tmpdir}:{other}")
    assert output(run_once(wrapped, shell(script))) == "same\n"


def test_an_edited_wrapper_is_another_environment(tmp_path):
    wrapper, identities = tmp_path / "site wrapper", set()
    for line in ("", "ulimit -c 0"):
        wrapper.write_text(f'#!/bin/sh\n{line}\nexec "$@"\n')
        wrapper.chmod(0o755)
        identities.add(probe_environment(spec(str(wrapper))).identity)
    assert len(identities) == 2


@pytest.mark.parametrize(
    ("wrapper", "remedy"), [("true", "must run the command"), ("no-such-wrapper", "Install it")]
)
def test_a_wrapper_that_runs_nothing_is_refused(wrapper, remedy):
    with pytest.raises(Unavailable, match=remedy):
        probe_environment(spec(wrapper))


@pytest.mark.parametrize("prefix", [(), ("",), ("bin/wrapper",)])
def test_a_prefix_needs_a_program_that_the_node_can_find(prefix):
    with pytest.raises(ValueError, match=r"is empty|full path"):
        spec(*prefix)
