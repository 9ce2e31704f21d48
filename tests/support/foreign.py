"""A small ppc64el root, unpacked from Debian's packages without touching the machine's dpkg."""

import fcntl
import subprocess

from support import missing, require

# Named one by one: their declared dependencies are three times the size, and never loaded here.
PACKAGES = (
    *("hpcc", "libc6", "libgcc-s1", "libgomp1", "libgfortran5", "libopenblas0-pthread", "zlib1g"),
    *("libopenmpi3", "libopenmpi-dev", "openmpi-common", "libpmix2", "libhwloc15", "libudev1"),
    *("libevent-core-2.1-7", "libevent-pthreads-2.1-7", "libmunge2", "libnl-3-200"),
    "libnl-route-3-200",
)
_APT_CONFIGURATION = """
APT::Architecture "ppc64el";
#clear APT::Architectures;
APT::Architectures {{ "ppc64el"; }};
#clear APT::Update::Post-Invoke;
#clear APT::Update::Post-Invoke-Success;
#clear Acquire::IndexTargets::deb::DEP-11;
Acquire::Languages "none";
Acquire::Retries "3";
Dir::State::Lists "{0}/lists";
Dir::State::status "/dev/null";
Dir::Cache "{0}";
"""


def ppc64el_root(folder):
    """Return the root in this folder, which the first of any number of processes makes."""
    require("apt-get", "dpkg-deb", "qemu-ppc64le-static", "powerpc64le-linux-gnu-gcc")
    (folder / "lists/partial").mkdir(parents=True, exist_ok=True)
    with (folder / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (folder / "root").exists():
            _download(folder)
            _unpack(folder).rename(folder / "root")
    return folder / "root"


def _download(folder):
    (folder / "apt.conf").write_text(_APT_CONFIGURATION.format(folder))
    apt = ["apt-get", "-c", "apt.conf", "-qq"]
    # An unrelated source that fails does not matter, as long as the packages are then found.
    subprocess.run([*apt, "update"], cwd=folder, capture_output=True)
    done = subprocess.run([*apt, "download", *PACKAGES], cwd=folder, capture_output=True, text=True)
    if done.returncode:
        missing(f"Debian 12's ppc64el packages cannot be downloaded: {done.stderr.strip()}")


def _unpack(folder):
    draft = folder / "draft"
    draft.mkdir(exist_ok=True)
    for package in sorted(folder.glob("*.deb")):
        subprocess.run(["dpkg-deb", "-x", package, draft], check=True)
    return draft
