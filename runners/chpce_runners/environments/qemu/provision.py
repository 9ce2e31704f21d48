"""The requests to the guest's agent that prepare a booted kernel for trials."""

import os
import resource
import sys
from collections.abc import Iterator
from pathlib import Path

from chpce_runners.environments.base import Site
from chpce_runners.environments.qemu.hardware import Hardware, Network, Protocol, Share
from chpce_runners.system.libraries import linked_libraries

Request = tuple[object, ...]

# Mounts in the initramfs, which only the agent sees.
NODE_ROOT, NODE_WORK, _DISK, _EXCHANGE = "node", "share", "disk", "exchange"
ROOT_FILESYSTEMS = ("ext4", "xfs")

_NINE_P = "trans=virtio,version=9p2000.L,msize=512000"
_PRIVATE_FOLDERS = ("/tmp", "/var/tmp", "/run", "/dev/shm")
_KERNEL_MAX_FILES = 2**20


def shares(site: Site) -> tuple[Share, ...]:
    """Return the node's folders that the guest mounts."""
    exchange = [] if site.place.alone else [Share(_EXCHANGE, site.exchange, writable=True)]
    return Share(NODE_ROOT, Path("/")), Share(NODE_WORK, site.work, writable=True), *exchange


def setup_requests(site: Site, hardware: Hardware, own_image: bool) -> Iterator[Request]:
    """Yield the requests that the agent must perform before the first command."""
    yield from _root(hardware.protocol, own_image)
    yield from _system_folders()
    yield from _user()
    yield from _network(hardware.network)
    yield from _programs_beside_image(site) if own_image else _shadowed_programs(site)
    # Warm the guest's page cache, since other environments find these files in the node's.
    for path in site.readable:
        yield "preload", path, *linked_libraries(path).values()
    for name, folder in (("work", site.work), ("temporary", site.temporary)):
        yield "folder", f"{_DISK}/{name}"
        yield "bind", f"{_DISK}/{name}", folder
    if not site.place.alone:
        yield _mount_share(_EXCHANGE, site.exchange, hardware.protocol)


def _mount_share(tag: str, target: object, protocol: Protocol, cached: bool = False) -> Request:
    # With virtiofs, the daemon decides what is cached.
    options = _NINE_P + (",cache=loose" if cached else "") if protocol == "9p" else ""
    return "mount", tag, target, protocol, options


def _root(protocol: Protocol, own_image: bool) -> Iterator[Request]:
    yield _mount_share(NODE_ROOT, NODE_ROOT, protocol, cached=True)
    yield _mount_share(NODE_WORK, NODE_WORK, protocol)
    # Otherwise ext4 clears its inode tables in the background, during the measurement.
    yield "mount", "/dev/vda", _DISK, "ext4", "noinit_itable"
    if own_image:
        yield "find-root", "/dev/vdb*", "/root", *ROOT_FILESYSTEMS
    else:
        yield "bind", NODE_ROOT, "/root", "ro"
    yield "enter", "/root"


def _system_folders() -> Iterator[Request]:
    yield "mount", "proc", "/proc", "proc", ""
    yield "mount", "sysfs", "/sys", "sysfs", ""
    yield "mount", "devtmpfs", "/dev", "devtmpfs", ""
    yield "mount", "devpts", "/dev/pts", "devpts", "ptmxmode=666"
    for folder in _PRIVATE_FOLDERS:
        yield "mount", "tmpfs", folder, "tmpfs", "mode=1777,size=100%"
    yield "link", "/proc/self/fd", "/dev/fd"
    for number, name in enumerate(("stdin", "stdout", "stderr")):
        yield "link", f"/proc/self/fd/{number}", f"/dev/{name}"


def _user() -> Iterator[Request]:
    yield "user", os.getuid(), os.getgid(), *os.getgroups()
    for kind in (resource.RLIMIT_STACK, resource.RLIMIT_MEMLOCK):
        yield "limit", kind, *resource.getrlimit(kind)
    open_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    yield "limit", resource.RLIMIT_NOFILE, *(min(most, _KERNEL_MAX_FILES) for most in open_files)


def _network(network: Network) -> Iterator[Request]:
    yield "hostname", network.hostname
    yield "address", "lo", "127.0.0.1", "255.0.0.0"
    yield "address", "eth0", network.address, network.netmask
    # MPI launchers look up the name of their own host.
    yield "write", "hosts", f"127.0.0.1 localhost\n{network.address} {network.hostname}\n"
    yield "bind", "hosts", "/etc/hosts"


def _programs_beside_image(site: Site) -> Iterator[Request]:
    """Bind the node's program into an image. The MPI launcher must be the image's own."""
    for path in site.readable:
        if path != site.launcher and set(site.readable).isdisjoint(path.parents):
            # The image may have a symbolic link there. Removing it changes only the overlay.
            yield "remove", path
            yield "bind", f"{NODE_ROOT}{path.resolve()}", path, "ro"


def _shadowed_programs(site: Site) -> Iterator[Request]:
    """Bind the paths that trials need and that the guest's own /tmp and /run would hide."""
    # This Python's folder may hold the MPI and the libraries of the program.
    paths = [Path(sys.prefix), Path(sys.base_prefix), *site.readable]
    wanted = {path.resolve() for path in paths} | {p.parent.resolve() / p.name for p in paths}
    hidden = [Path(folder).resolve() for folder in _PRIVATE_FOLDERS]
    for path in sorted(wanted | set(paths)):
        if any(map(path.is_relative_to, hidden)) and wanted.isdisjoint(path.parents):
            yield "bind", f"{NODE_ROOT}{path.resolve()}", path, "ro"
