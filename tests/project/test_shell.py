"""The command as a shell meets it."""

import os
import subprocess
from pathlib import Path

import pytest

from support import require
from support.commands import CHPCE

COMPLETE = """
chpce --install-completion > /dev/null && . ~/.bashrc
for line in "chpce comp" "chpce compare --fail-on s"; do
    COMP_WORDS=($line); COMP_CWORD=$((${#COMP_WORDS[@]} - 1))
    $(complete -p chpce | grep -o '_chpce[a-z_]*') chpce; echo "${COMPREPLY[@]}"
done
"""


def bash(script, **variables):
    require("bash")
    variables["PATH"] = f"{Path(CHPCE).parent}:{os.environ['PATH']}"
    return subprocess.run(
        ["bash", "-c", script], env=os.environ | variables, capture_output=True, text=True
    )


def test_installed_completion_offers_commands_and_choices(tmp_path):
    assert bash(COMPLETE, HOME=str(tmp_path)).stdout == "compare\nslower\n"


@pytest.mark.parametrize("unbuffered", ["", "1"])
def test_output_to_a_full_disk_is_an_error_of_one_line(unbuffered):
    done = bash("chpce --version > /dev/full", PYTHONUNBUFFERED=unbuffered)
    (line,) = done.stderr.splitlines()
    assert (done.returncode, "No space left" in line) == (2, True)
