"""Running the real `chpce` command, and small studies for it."""

import subprocess
import sys
import time
from pathlib import Path

import psutil
import yaml

CHPCE = str(Path(sys.executable).with_name("chpce"))
ELAPSED = {"elapsed": {"regex": r"elapsed (\S+)", "unit": "s", "better": "lower"}}


def chpce(*arguments, status=0, **options):
    done = subprocess.run(
        [CHPCE, *map(str, arguments)], capture_output=True, text=True, timeout=600, **options
    )
    assert "Traceback" not in done.stderr, done.stderr
    assert done.returncode == status, done.stdout + done.stderr
    return done


def script_study(script="echo elapsed 1.5", entry=None, **study):
    """Return a study of one shell script, `solver`, in two envs that differ by $SIDE."""
    return {
        "environments": {"baremetal": {}, "other": {"runtime": "baremetal", "env": {"SIDE": "b"}}},
        "benchmarks": [
            {"solver": {"command": ["sh", "-c", script], "metrics": ELAPSED, **(entry or {})}}
        ],
        "repeats": 2,
        "warmup": 0,
        **study,
    }


def write_study(folder, study, name="study.yml"):
    path = folder / name
    path.write_text(yaml.safe_dump(study, sort_keys=False, allow_unicode=True))
    return path


def wait_until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, f"{condition} did not come true in {seconds} s"
        time.sleep(0.02)
    return result


def is_running(pid):
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False
