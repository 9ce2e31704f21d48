"""Which open files another side of a sliced round could use too."""

import os
import tempfile
from pathlib import Path

import pytest

from chpce_runners.execution.slices.files import open_files, writes_outside


@pytest.mark.parametrize(("name", "shared"), [("log_", True), ("hydra_hwloc_xmlfile_", False)])
def test_the_file_of_mpichs_launcher_is_not_shared(name, shared):
    with tempfile.NamedTemporaryFile(prefix=name, dir="/tmp") as file:
        opened = {k: path for k, path in open_files([os.getpid()]).items() if path == file.name}
        assert len(opened) == 1
        assert writes_outside(opened, []) == shared


def test_a_descriptor_that_was_reused_says_nothing_of_its_earlier_file():
    with Path(__file__).open() as source, Path(os.devnull).open("w") as other:
        opened = {k: path for k, path in open_files([os.getpid()]).items() if path == __file__}
        assert len(opened) == 1
        os.dup2(other.fileno(), source.fileno())
        assert not writes_outside(opened, [])
