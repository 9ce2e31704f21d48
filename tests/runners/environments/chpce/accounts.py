"""Running the engine as root or as an ordinary user, in folders that either can reach."""

import os
import subprocess
import time
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

ORDINARY_ID = 54321
PATIENCE = 60


@dataclass(frozen=True)
class Account:
    """A user with an empty folder of their own, which is also their working folder."""

    uid: int
    gid: int
    engine: Path
    folder: Path

    def own(self, path):
        os.chown(path, self.uid, self.gid)
        return path

    def make(self, name):
        (self.folder / name).mkdir()
        return self.own(self.folder / name)

    @contextmanager
    def started(self, *argv, **options):
        """Start a program of the host in a process group, which is killed afterwards."""
        if self.uid != os.geteuid():
            options |= {"user": self.uid, "group": self.gid, "extra_groups": []}
        variables = {"PATH": os.defpath, "HOME": str(self.folder), **options.pop("env", {})}
        with subprocess.Popen(
            list(map(str, argv)),
            **{"cwd": self.folder, "env": variables, "process_group": 0, "text": True} | options,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
        ) as process:
            try:
                yield process
            finally:
                if process.returncode is None:
                    with suppress(ProcessLookupError):
                        os.killpg(process.pid, 9)

    def host(self, *argv, stdin="", **options):
        with self.started(*argv, **options) as process:
            stdout, stderr = process.communicate(stdin, timeout=PATIENCE)
        return subprocess.CompletedProcess(argv, process.returncode, stdout, stderr)

    def run(self, *words, **options):
        return self.host(self.engine, *words, **options)

    def shell(self, script, *options):
        """Return the output of a script that must succeed in a container."""
        return output(self.run(*options, "--", "sh", "-ec", script))

    @contextmanager
    def running(self, script, *options):
        """Start a script in a container, and wait until it prints `ready`."""
        with self.started(self.engine, *options, "--", "sh", "-c", script) as process:
            assert process.stdout.readline() == "ready\n", process.stderr.read()
            yield process


def output(done):
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


def refusal(done):
    assert done.returncode == 125, (done.stdout, done.stderr)
    assert done.stderr.startswith("chpce: error: ")
    return done.stderr


def alive(pid):
    with suppress(OSError):
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] not in "ZX"
    return False


def eventually(condition):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)
