"""Small root folders for tests, made of the host's own programs, and a registry."""

import json
import os
import re
import shutil
import subprocess
import time
from contextlib import contextmanager
from pathlib import Path

from support import missing, require

PROGRAMS = ("sh", "echo", "cat", "sleep", "true", "false", "env", "ls", "id", "printf", "touch")
# The host has no such file, so a command that reads it ran inside the image.
MARKER = "/etc/chpce-test-image"
MARKER_TEXT = "inside the test image\n"
_NETWORKS = re.compile("ofi|psm|uc[tx]|openib|usnic")


def make_root(folder, programs=PROGRAMS):
    """Fill a folder with programs, their libraries and MARKER, and return it.

    Every program is in /bin, which /usr/bin links to. One that is given by its absolute path is
    at that path too. Files keep their times, so equal roots have equal digests.
    """
    folder = Path(folder)
    for name in ("bin", "etc", "usr"):
        (folder / name).mkdir(parents=True, exist_ok=True)
    if not (folder / "usr/bin").is_symlink():
        (folder / "usr/bin").symlink_to("../bin")
    programs = [str(program) for program in programs]
    require("ldd", *programs)
    sources = [shutil.which(program) for program in programs]
    for program, source in zip(programs, sources, strict=True):
        _copy(source, folder / "bin" / Path(program).name)
        if program.startswith("/"):
            _copy(source, folder / program[1:])
    for library in _libraries(sources):
        _copy(library, folder / library[1:])
    marker = folder / MARKER[1:]
    marker.write_text(MARKER_TEXT)
    os.utime(marker, (0, 0))
    return folder


def _copy(source, target):
    target.parent.mkdir(parents=True, exist_ok=True)
    target.unlink(missing_ok=True)
    shutil.copy2(source, target)


def add_open_mpi(folder):
    """Add the host's Open MPI to a root, without its transports for networks."""
    require("mpiexec.openmpi", "ompi_info")
    listing = subprocess.run(["ompi_info", "--path", "all", "--parsable"], capture_output=True)
    paths = dict(re.findall(r"path:(\w+):(.*)", listing.stdout.decode()))
    plugins = [p for p in Path(paths["pkglibdir"]).glob("*.so") if not _NETWORKS.search(p.name)]
    for pmix in [Path(path).resolve() for path in _libraries(plugins) if "libpmix" in path]:
        plugins += pmix.parent.glob("pmix/*.so")
    texts = [*Path(paths["pkgdatadir"]).glob("*.txt"), *Path(paths["sysconfdir"]).glob("*.conf")]
    for path in map(Path, {*plugins, *_libraries(plugins), *texts}):
        _copy(path, folder / path.relative_to("/"))
    # Open MPI refuses to start without an ssh, even on one node.
    _copy(shutil.which("false"), folder / "bin/ssh")
    return make_root(folder, ["mpiexec.openmpi", "orted"])


@contextmanager
def loopback_registry(home):
    """Run a registry that keeps its images in `home/storage`, and yield its address."""
    require("skopeo", "docker-registry")
    home.mkdir(exist_ok=True)
    storage = {"filesystem": {"rootdirectory": str(home / "storage")}}
    config = {"version": "0.1", "storage": storage, "http": {"addr": "127.0.0.1:0"}}
    (home / "config.yml").write_text(json.dumps(config))
    argv = ["docker-registry", "serve", home / "config.yml"]
    with (
        (home / "log").open("w") as log,
        subprocess.Popen(argv, stdout=log, stderr=log, env={"PATH": os.environ["PATH"]}) as server,
    ):
        try:
            deadline = time.monotonic() + 30
            while not (up := re.search(r'listening on ([\d.:]+)"', (home / "log").read_text())):
                assert server.poll() is None, (home / "log").read_text()
                assert time.monotonic() < deadline
                time.sleep(0.05)
            yield up[1]
        finally:
            server.kill()


def _libraries(binaries):
    listing = subprocess.run(["ldd", *binaries], capture_output=True, text=True).stdout
    return set(re.findall(r"(/.*) \(0x", listing))


def app_image(folder, script, name="app", programs=PROGRAMS):
    """Return the path of a small root whose /bin/NAME is this shell script."""
    program = make_root(folder, programs) / "bin" / name
    program.write_text(f"#!/bin/sh\n{script}\n")
    program.chmod(0o755)
    return str(folder)


def debian_root(folder, *packages):
    """Install Debian 12 with these packages into a folder, from this machine's package sources."""
    require("mmdebstrap")
    sources = Path("/etc/apt/sources.list.d/debian.sources")
    if os.geteuid() != 0 or not sources.exists():
        missing("building a Debian image needs root on a Debian machine")
    unwanted = ("doc", "man", "locale", "lammps")
    options = [f"--dpkgopt=path-exclude=/usr/share/{name}/*" for name in unwanted]
    options += ["--dpkgopt=force-unsafe-io", f"--include={','.join(packages)}"]
    argv = ["mmdebstrap", "--variant=essential", *options, "bookworm", folder, sources]
    done = subprocess.run(argv, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr[-2000:]
    # The compilers and Perl are a third of the image, which each runtime copies.
    for pattern in (
        "lib/gcc",
        "lib/*/perl",
        "lib/*/lib?san.*",
        "lib/*/*.a",
        "share/perl",
        "include",
    ):
        for path in Path(folder, "usr").glob(pattern):
            shutil.rmtree(path) if path.is_dir() else path.unlink()
    return folder
