"""Command lines for hardware and installations that the tests' machine lacks. No runtime runs."""

import json
import os
import re

import pytest

from chpce_runners.environments import RUNTIMES, EnvSpec, Launch
from chpce_runners.environments.container import devices
from chpce_runners.environments.oci import automounts, podman
from chpce_runners.errors import Unavailable
from chpce_runners.execution.block import planned_commands
from chpce_runners.execution.scratch import open_site, plan_site
from chpce_runners.system.processes import Finished
from runners.environments.node import shell
from support.images import make_root

EXTERNAL = ("docker", "podman", "apptainer", "singularity", "lxc", "charliecloud")
NVIDIA, AMD = ("nvidiactl", "nvidia0"), ("kfd", "dri/renderD128")


def spec(runtime, **settings):
    return EnvSpec(runtime, RUNTIMES[runtime].settings_type(**settings))


def words(runtime, **settings):
    """Return the command line and, for LXC, its configuration."""
    with open_site(shell("")) as site:
        environment, launch = spec(runtime, **settings).at(site), Launch(("true",), site.work, {})
        environment.open()
        environment.hand_over(launch)
        written = [path.read_text() for path in site.temporary.glob("lxc/*/config")]
        return environment.command(launch) + "".join(written).split()


@pytest.fixture(autouse=True)
def install(tmp_path, monkeypatch):
    """Put stand-ins first on PATH, which answer every question with one text."""
    (tmp_path / "bin").mkdir()
    monkeypatch.setenv("PATH", f"{tmp_path}/bin:{os.environ['PATH']}")

    def install(name, answer="1.0"):
        text = answer if isinstance(answer, str) else json.dumps(answer)
        (tmp_path / "bin" / name).write_text(f"#!/bin/sh\necho '{text}'\n")
        (tmp_path / "bin" / name).chmod(0o755)

    for name in ("apptainer", "singularity", "lxc-execute", "ch-run"):
        install(name)
    install("docker", {"ServerVersion": "1", "Driver": "overlay2", "DefaultRuntime": "runc"})
    install("podman", podman_info())
    return install


def podman_info(rootless=False):
    host = {"ociRuntime": {"name": "crun"}, "security": {"rootless": rootless}}
    return {
        "host": host | {"cgroupVersion": "v1"},
        "version": {"Version": "1"},
        "store": {"graphDriverName": "overlay"},
    }


@pytest.fixture
def plug(tmp_path, monkeypatch):
    monkeypatch.setattr(devices, "DEV", tmp_path / "dev")

    def plug(*names):
        for path in (paths := [tmp_path / "dev" / name for name in names]):
            path.parent.mkdir(parents=True, exist_ok=True)
            path.symlink_to(os.devnull)
        return paths

    return plug


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    return str(make_root(tmp_path_factory.mktemp("root"), ["sh"]))


@pytest.mark.parametrize(
    ("runtime", "nodes", "option"),
    [
        ("docker", NVIDIA, "--gpus=all"),
        ("podman", NVIDIA, "--device=nvidia.com/gpu=all"),
        ("apptainer", NVIDIA, "--nv"),
        ("singularity", AMD, "--rocm"),
        ("charliecloud", NVIDIA, "--cdi"),
    ],
)
def test_a_real_image_gets_the_gpus_driver(runtime, nodes, option, plug, root):
    plug(*nodes)
    assert option in words(runtime, image=root, gpu=True)
    assert option not in words(runtime, image=root)
    assert option not in words(runtime, gpu=True)


@pytest.mark.parametrize("runtime", ["docker", "podman", "lxc"])
@pytest.mark.parametrize("nodes", [NVIDIA, AMD])
def test_adapters_are_always_passed_and_gpus_on_request(runtime, nodes, plug):
    [adapter], gpus = plug("infiniband/uverbs0"), plug(*nodes)

    def passed(**settings):
        named = {word.removeprefix("--device=") for word in words(runtime, **settings)}
        return [path for path in (adapter, *gpus) if str(path) in named]

    assert passed() == [adapter]
    assert passed(gpu=True) == [adapter, *gpus]


@pytest.mark.parametrize("runtime", EXTERNAL)
def test_gpu_is_refused_on_a_node_without_one(runtime, plug):
    with pytest.raises(Unavailable, match="this node has no /dev/nvidia"):
        spec(runtime, gpu=True).at(plan_site(shell(""))).inspect()


@pytest.mark.parametrize(("runtime", "remedy"), [("lxc", "binds:"), ("charliecloud", "Upgrade")])
def test_a_runtime_that_cannot_add_nvidias_libraries_says_so(runtime, remedy, plug, root):
    plug(*NVIDIA)
    with pytest.raises(Unavailable, match=remedy):
        spec(runtime, gpu=True, image=root).at(plan_site(shell(""))).inspect()


@pytest.mark.parametrize("controllers", ["", "hugetlb"])
def test_podman_leaves_crun_only_where_crun_refuses(controllers, install, tmp_path, monkeypatch):
    (listing := tmp_path / "cgroup.controllers").write_text(f"{controllers}\n")
    monkeypatch.setattr(podman, "_HYBRID_CONTROLLERS", listing)
    install("runc")
    assert (f"--runtime={tmp_path}/bin/runc" in words("podman")) == bool(controllers)


def test_a_rootless_engine_is_asked_for_no_control_group(install):
    install("podman", podman_info(rootless=True))
    assert not [
        word for word in words("podman") if word.startswith(("--cpuset", "--pids", "--user"))
    ]


def test_podmans_limit_on_processes_is_one_that_every_version_reads_alike():
    assert "--pids-limit=4194304" in words("podman")


@pytest.mark.parametrize(
    ("args", "kept"), [((), True), (("--runtime=runc",), False), (("--group-add=7",), False)]
)
def test_rootless_podman_keeps_groups_or_says_so(args, kept, install, tmp_path, monkeypatch):
    install("podman", podman_info(rootless=True))
    monkeypatch.setattr(podman, "_HYBRID_CONTROLLERS", tmp_path / "absent")
    monkeypatch.setattr(os, "getgroups", lambda: [os.getgid() + 1])
    assert ("--group-add=keep-groups" in words("podman", args=args)) == kept
    environment = spec("podman", args=args).at(plan_site(shell("")))
    advice = environment.explain(Finished(1, stderr=b"cat: /project/in: Permission denied"))
    assert ("supplementary groups" in advice) == ("groups" in environment.inspect().details) != kept


@pytest.mark.parametrize("runtime", ["docker", "podman"])
@pytest.mark.parametrize(("tag", "follows"), [("shared:1 ", True), ("", False)])
def test_only_binds_that_hold_autofs_follow_the_node(runtime, tag, follows, tmp_path, monkeypatch):
    for name in ("top/auto mount", "plain"):
        (tmp_path / name).mkdir(parents=True)
    (listing := tmp_path / "mountinfo").write_text(
        f"1 0 8:1 / / rw {tag}- ext4 /dev/sda1 rw\n"
        f"2 1 0:9 / {tmp_path}/top/auto\\040mount rw {tag}- autofs auto.master rw\n"
    )
    monkeypatch.setattr(automounts, "MOUNTINFO", listing)
    binds = (f"{tmp_path}/top:/a", f"{tmp_path}/top/auto mount:/b", f"{tmp_path}/plain:/c")
    targets = re.findall(r"=/(.),bind-propagation=rslave", " ".join(words(runtime, binds=binds)))
    assert targets == (["a", "b"] if follows else [])


def test_lxc_gets_no_bus_by_which_to_leave_the_job_but_the_trial_does():
    bus = {"DBUS_SESSION_BUS_ADDRESS": "unix:path=/run/user/7/bus"}
    with open_site(shell("")) as site:
        (environment := spec("lxc").at(site)).open()
        for variables in ({}, bus):
            own = environment.hand_over(Launch(("true",), site.work, variables))
            assert own == dict.fromkeys(bus, "unix:path=/dev/null")
            [configuration] = site.temporary.glob("lxc/*/config")
            passed = re.findall(r"environment = (.*)", configuration.read_text())
            assert passed == [f"{name}={value}" for name, value in variables.items()]


@pytest.mark.parametrize(
    "complaint",
    [
        "only root user can use sandbox as overlay in setuid mode",
        "configuration disallows users from mounting SIF squashFS in setuid mode, try --userns",
    ],
)
def test_a_setuid_apptainer_is_told_to_use_a_user_namespace(complaint):
    assert "`args: [--userns]`" in spec("apptainer").at(plan_site(shell(""))).remedy(complaint)


def test_podman_under_dockers_name_is_refused(install):
    install("docker", podman_info())
    with pytest.raises(Unavailable, match="runtime: podman"):
        words("docker")


@pytest.mark.parametrize("runtime", EXTERNAL)
def test_a_dry_run_shows_the_command_and_makes_nothing(runtime):
    job = shell("true")
    [argv] = planned_commands(spec(runtime, args=("--mine",)), job)
    assert "--mine" in argv
    assert argv[-4:] == list(job.steps[0].argv)
    assert not plan_site(job).temporary.exists()


@pytest.mark.parametrize("runtime", EXTERNAL)
def test_a_missing_tool_names_its_package(runtime, monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(Unavailable, match=r"is not found\. Install"):
        spec(runtime).at(plan_site(shell(""))).inspect()


def test_a_container_that_appears_after_its_command_was_cut_short_is_removed(tmp_path):
    container = tmp_path / "container"
    engine = {"ServerVersion": "1", "Driver": "overlay2", "DefaultRuntime": "runc"}
    (tmp_path / "bin/docker").write_text(f"""#!/bin/sh
        case $1 in
            run) [ -e {container} ] || kill -KILL $$; exit 125;;
            rm) rm -f {container};;
            *) echo '{json.dumps(engine)}';;
        esac""")
    with open_site(shell("")) as site:
        environment, launch = spec("docker").at(site), Launch(("true",), site.work, {})
        environment.open()
        for _ in range(2):
            assert environment.execute(launch).exit_code == -9
            container.touch()
        environment.close()
    assert not container.exists()


def test_stopping_waits_for_a_removal_that_docker_has_begun(tmp_path):
    calls = tmp_path / "calls"
    (tmp_path / "bin/docker").write_text(f"""#!/bin/sh
        echo "$1" >> {calls}
        [ $(wc -l < {calls}) = 3 ] && exit
        echo "removal of container $3 is already in progress" >&2; exit 1""")
    with open_site(shell("")) as site:
        spec("docker").at(site).stop()
    assert calls.read_text().split() == ["rm"] * 3
