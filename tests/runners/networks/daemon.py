"""Runs on a test host: a private Docker daemon with a link to its network, until input ends."""

import subprocess
import sys
from pathlib import Path

from support.docker import private_dockerd
from support.hosts import INTERFACE

if __name__ == "__main__":
    with private_dockerd() as variables:
        socket = Path(variables["DOCKER_HOST"].removeprefix("unix://"))
        Path(sys.argv[1]).symlink_to(socket)
        pid = socket.with_name("docker.pid").read_text().strip()
        script = (
            f"ip link add wire link {INTERFACE} netns {pid} type macvlan mode bridge;"
            f"nsenter --target={pid} --net ip link set wire up"
        )
        subprocess.run(["sh", "-ec", script], check=True)
        print("ready", flush=True)
        sys.stdin.read()
