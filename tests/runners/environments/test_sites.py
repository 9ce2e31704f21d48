"""What real runtimes meet on a cluster: modules, GPU drivers, groups and rootless daemons."""

import os
import shutil
import subprocess
from dataclasses import replace

import pytest

from chpce_runners.environments import Place
from chpce_runners.errors import Unavailable
from chpce_runners.execution.scratch import plan_site
from runners.environments.node import output, run_once, shell, start_node
from support import require
from support.images import make_root
from support.runtimes import ordinary_user, real_runtimes

pytestmark = pytest.mark.slow

LIBRARIES = shell('echo "$LD_LIBRARY_PATH"')


def build_sif(runtimes, folder, script):
    root = make_root(folder / "root", ["sh"])
    (root / ".singularity.d/env").mkdir(parents=True)
    (root / ".singularity.d/env/91-environment.sh").write_text(script)
    build = ["apptainer", "build", "--mksquashfs-args=-noI -noD -noF", folder / "a.sif", root]
    subprocess.run(build, env=os.environ | runtimes.variables, check=True, capture_output=True)
    return str(folder / "a.sif")


@pytest.mark.parametrize(
    ("own", "first"), [("export LD_LIBRARY_PATH=/own", "/own"), ("", "/shell")]
)
def test_a_sifs_libraries_win_over_the_shells_but_not_over_env(
    own, first, runtimes, call, tmp_path
):
    require("apptainer")
    sif = build_sif(runtimes, tmp_path, own)
    for env, expected in (({}, first), ({"LD_LIBRARY_PATH": "/study"}, "/study")):
        spec = runtimes.spec("apptainer", image=sif, env=env)
        outcome = call(run_once, spec, replace(LIBRARIES, variables=env), LD_LIBRARY_PATH="/shell")
        assert output(outcome).split(":")[0] == expected


@pytest.mark.parametrize(("option", "name"), [("--nv", "libcuda"), ("--rocm", "libamdocl64")])
def test_a_gateway_image_finds_the_drivers_libraries(option, name, runtimes, call, image, tmp_path):
    """The driver is a stand-in, which Apptainer finds by asking ldconfig."""
    require("cc")
    library = tmp_path / f"{name}.so.1"
    subprocess.run(["cc", "-shared", "-o", library, "-xc", os.devnull], check=True)
    (tmp_path / "ldconfig").write_text(f"#!/bin/sh\necho '  {library.name} (libc6) => {library}'")
    (tmp_path / "ldconfig").chmod(0o755)
    job = shell(f"LD_PRELOAD={library.name} cat /proc/self/maps")
    spec = runtimes.spec("apptainer", image=image, args=(option,))
    outcome = call(run_once, spec, job, PATH=f"{tmp_path}:{os.environ['PATH']}", LD_LIBRARY_PATH="")
    assert f"/.singularity.d/libs/{library.name}" in output(outcome)


def test_podman_allows_many_processes(runtimes, call):
    script = "cat /sys/fs/cgroup/pids/pids.max /sys/fs/cgroup/pids.max; true"
    if os.geteuid() != 0:
        pytest.skip("rootless Podman may have no control group")
    assert int(output(call(run_once, runtimes.spec("podman"), shell(script)))) == 2**22


def test_rootless_podman_reads_a_groups_file():
    require("crun")
    with real_runtimes() as runtimes:
        account, variables = ordinary_user(runtimes)
        (file := runtimes.folder / "project").write_text("of the group")
        shutil.chown(file, 0, 4321)
        file.chmod(0o640)
        # crun refuses hybrid control groups, so the agent does not see version 2 beside version 1.
        hide = 'umount /sys/fs/cgroup/unified 2>/dev/null; exec "$@"'
        become = [f"--reuid={account['user']}", f"--regid={account['group']}", "--groups=4321"]
        prefix = ["unshare", "--mount", "sh", "-c", hide, "sh", "setpriv", *become]
        with start_node(variables, prefix, cwd="/") as node:
            spec = runtimes.spec("podman", binds=(str(file),))
            assert output(node.call(run_once, spec, shell(f"cat {file}"))) == "of the group"


def as_if_rootless(spec):
    """In the agent. The tests' daemon has a network of its own, as a rootless one has."""
    site = plan_site(shell(""))
    environment = spec.at(replace(site, place=Place(addresses=("127.0.0.1", "127.0.0.2"))))
    object.__setattr__(environment._engine, "rootless", True)
    assert environment.inspect().details["network"] == "the daemon's own"
    environment.open()


def test_a_docker_whose_host_network_is_its_own_is_refused_across_nodes(runtimes, call):
    with pytest.raises(Unavailable, match="which other nodes cannot reach"):
        call(as_if_rootless, runtimes.spec("docker"))


def test_a_trial_in_lxc_keeps_its_bus(runtimes, call):
    job = shell('echo "$DBUS_SESSION_BUS_ADDRESS"')
    outcome = call(
        run_once, runtimes.spec("lxc"), job, DBUS_SESSION_BUS_ADDRESS="unix:path=/no/bus"
    )
    assert output(outcome) == "unix:path=/no/bus\n"
