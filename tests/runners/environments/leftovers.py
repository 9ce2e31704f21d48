"""What an instance has left on the node."""

import os
import subprocess
import time
from contextlib import suppress
from pathlib import Path

import psutil

_LISTINGS = {
    "docker": ["docker", "ps", "--all", "--format={{.Names}}"],
    "podman": ["podman", "ps", "--all", "--format={{.Names}}"],
    "apptainer": ["apptainer", "instance", "list"],
}


def command_lines(word):
    """Return the command lines, as every user of the node can read them, that hold a word."""
    lines = (" ".join(p.info["cmdline"] or ()) for p in psutil.process_iter(["cmdline"]))
    return [line for line in lines if word in line]


def leftovers(site, runtime, variables):
    """Return the processes, containers, mounts, control groups and files with a site's name."""
    found = command_lines(site.name)
    lines = Path("/proc/self/mountinfo").read_text().splitlines()
    if argv := _LISTINGS.get(runtime):
        lines += subprocess.check_output(argv, env=os.environ | variables, text=True).splitlines()
    found += [line for line in lines if site.name in line]
    found += [folder for folder in (site.work, site.temporary) if folder.exists()]
    for top in ("/sys/fs/cgroup", "/run/lxc", variables["APPTAINER_CONFIGDIR"]):
        for parent, folders, files in os.walk(top):
            found += [f"{parent}/{name}" for name in folders + files if site.name in name]
    return found


def eventually(question, seconds=30):
    """Wait until a question's answer is true, since daemons act a moment after they reply."""
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        with suppress(FileNotFoundError):
            if answer := question():
                return answer
        time.sleep(0.1)
    return question()
