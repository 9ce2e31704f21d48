"""The scratch folder never moves to another filesystem."""

import os
import subprocess

import pytest

from support.commands import CHPCE, script_study, write_study

FULL = (
    'mount -t tmpfs -o size=64k none "$TMPDIR" || exit 77; '
    'head -c 65536 /dev/zero > "$TMPDIR/all"; exec "$@"'
)


def test_a_full_tmpdir_ends_the_run_before_any_trial(tmp_path):
    private = ["unshare", "--mount", "--map-root-user"]
    if subprocess.run(["sh", "-c", '"$@" true', "sh", *private], capture_output=True).returncode:
        pytest.skip("this user cannot make a mount namespace")
    (small := tmp_path / "small").mkdir()
    study = write_study(tmp_path, script_study(f"touch {tmp_path}/ran; echo elapsed 1"))
    argv = [*private, "sh", "-c", FULL, "sh", CHPCE, "run", study, "--store", tmp_path / "results"]
    variables = os.environ | {"TMPDIR": str(small)}
    done = subprocess.run(argv, capture_output=True, text=True, env=variables, timeout=600)
    assert done.returncode == 2, done.stderr
    assert f"{small}: No space left on device" in done.stderr
    assert "Traceback" not in done.stderr
    assert not (tmp_path / "ran").exists()
