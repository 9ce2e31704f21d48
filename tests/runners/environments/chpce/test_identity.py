"""Who the command is, and what it shares with the host."""

import os
import stat
from pathlib import Path

from runners.environments.chpce.accounts import output, refusal
from support import require


def status(text):
    return dict(line.split(":\t", 1) for line in text.splitlines() if ":\t" in line)


def test_the_user_stays_themselves_without_capabilities_or_new_privileges(user, mode):
    facts = status(user.shell("cat /proc/self/status", *mode))
    assert set(facts["Uid"].split()) == {str(user.uid)}
    assert set(facts["Gid"].split()) == {str(user.gid)}
    assert facts["NoNewPrivs"] == "1"
    assert [int(facts[f"Cap{kind}"], 16) for kind in ("Inh", "Prm", "Eff", "Bnd", "Amb")] == [0] * 5


def test_the_engine_is_an_ordinary_file(engine):
    assert not engine.stat().st_mode & (stat.S_ISUID | stat.S_ISGID)
    assert "security.capability" not in os.listxattr(engine)


def test_five_namespaces_are_its_own_and_the_network_is_the_hosts(user, mode):
    kinds = ["user", "mnt", "pid", "uts", "ipc", "net", "cgroup"]
    inside = user.shell(f"cd /proc/self/ns; readlink {' '.join(kinds)}", *mode).split()
    outside = [str(Path("/proc/self/ns", kind).readlink()) for kind in kinds]
    shared = [kind for kind, a, b in zip(kinds, inside, outside, strict=True) if a == b]
    assert shared == ["net", "cgroup"]


def test_it_sees_only_its_own_processes(user):
    assert user.shell("cd /proc; echo [0-9]*") == "1 2"


def test_the_engines_open_files_are_out_of_reach(user, mode):
    assert user.shell("ls /proc/self/fd", *mode).split() == ["0", "1", "2", "3"]  # 3 is ls's own.
    for process in ("1", "$PPID"):
        done = user.run(*mode, "--", "sh", "-c", f"ls /proc/{process}/root/")
        assert "Permission denied" in done.stderr


def test_the_image_cannot_be_made_writable_from_inside(user):
    require("mount")
    script = f"mount -o remount,bind,rw / ; touch {user.folder}/file"
    assert "Read-only" in user.run("--", "sh", "-c", script).stderr
    assert not (user.folder / "file").exists()


def test_variables_and_the_umask_pass_through(user):
    argv = ("--env", "SET=a=b c", "--", "sh", "-c", 'echo "$KEPT|$SET|$(umask)"')
    assert output(user.run(*argv, env={"KEPT": "x y"}, umask=0o027)) == "x y|a=b c|0027"


def test_without_user_namespaces_it_names_the_remedy(user):
    require("unshare")
    # The limit is that of the namespace which unshare makes, not the machine's.
    script = 'echo 0 >/proc/sys/user/max_user_namespaces && exec "$0" -- true'
    said = refusal(user.host("unshare", "--map-root-user", "sh", "-c", script, user.engine))
    assert "sysctl user.max_user_namespaces" in said
