"""`chpce exec` and `chpce instance`."""

import json
import shlex
import signal
import subprocess

import pytest
from typer import Typer
from typer.testing import CliRunner

from chpce_lab.cli import execute, instance
from chpce_lab.errors import LabError
from runners.environments.chpce.accounts import output
from support.images import MARKER, MARKER_TEXT

app = Typer()
app.command("exec")(execute.execute)
app.add_typer(instance.app, name="instance")


@pytest.fixture(autouse=True)
def working_folder(engine, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def invoke(*words):
    result = CliRunner().invoke(app, list(map(str, words)), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.stdout


def printed(*words):
    """Run the line that `--print` gives, as a user who pastes it into a shell."""
    line = invoke("exec", "--print", *words)
    return subprocess.run(line, shell=True, capture_output=True, text=True, cwd="/")


def test_exec_becomes_the_engine(chpce, tmp_path):
    script = "cat >made; grep SigIgn /proc/self/status; kill -TERM $$"
    argv = [*chpce, "exec", "host", "--", "sh", "-c", script]
    done = subprocess.run(argv, input="text", capture_output=True, text=True)
    assert done.returncode == -signal.SIGTERM, done.stderr
    assert not int(done.stdout.split()[1], 16) >> (signal.SIGPIPE - 1) & 1
    assert (tmp_path / "made").read_text() == "text"


def test_print_gives_the_native_command_with_awkward_arguments(engine):
    words = ["a b", "$HOME", "it's", "--print", ""]
    assert shlex.split(invoke("exec", "--print", "host", "--", "true"))[0].endswith(engine.name)
    done = printed("host", "--", "printf", "<%s>", *words)
    assert output(done) == "".join(f"<{word}>" for word in words)


def test_a_real_image_with_binds_and_variables(root, tmp_path):
    (tmp_path / "data").mkdir()
    (tmp_path / "data/file").write_text("bound\n")
    script = f"cat {MARKER} /data/file; echo $NAME; pwd; id -un; touch /data/new"
    done = printed(root, "--bind", "data:/data:ro", "--env", "NAME=a=b", "--", "sh", "-c", script)
    me = subprocess.run(["id", "-un"], capture_output=True, text=True).stdout
    assert done.stdout == f"{MARKER_TEXT}bound\na=b\n{tmp_path}\n{me}"
    assert "Read-only" in done.stderr


def test_the_current_folder_can_be_left_out(root, tmp_path):
    assert output(printed(root, "--no-bind-cwd", "--", "sh", "-c", "pwd; ls /tmp")) == "/"


def test_an_overlay_folder(root):
    output(printed(root, "--overlay-folder", "layer", "--", "touch", "/bin/new"))
    output(printed(root, "--overlay-folder", "layer", "--", "ls", "/bin/new"))
    gone = printed(root, "--overlay", "--", "ls", "/bin/new")
    assert (gone.returncode, "cannot access '/bin/new'" in gone.stderr) == (2, True)


def test_an_instances_life(root, name, tmp_path):
    def listed():
        rows = json.loads(invoke("instance", "list", "--json"))
        return [row["image"] for row in rows if row["name"] == name]

    invoke("instance", "start", root, name)
    try:
        assert listed() == [str(root)]
        assert name in invoke("instance", "list")
        output(printed(f"instance://{name}", "--", "sh", "-c", "pwd >/tmp/state"))
        assert output(printed(f"instance://{name}", "--", "cat", "/tmp/state")) == str(tmp_path)
        with pytest.raises(LabError, match="already running"):
            invoke("instance", "start", "host", name)
    finally:
        invoke("instance", "stop", name)
    assert listed() == []
    with pytest.raises(LabError, match="no instance named"):
        invoke("instance", "stop", name)


@pytest.mark.parametrize(
    ("words", "said"),
    [
        ("absent-image", "absent-image"),
        ("instance://absent", "no instance named absent"),
        ("instance://any --overlay", "keeps its mounts"),
        ("host --bind /absent", "/absent does not exist"),
        ("host --bind /etc:relative", "absolute paths"),
        ("host --env NAME", "NAME=VALUE"),
        ("host --cpus all", "such as 0-3,8"),
        ("host --memory-limit lots", "lots"),
        ("host --cpu-limit nan", "between"),
        ("host --pids-limit 0", "between"),
    ],
)
def test_bad_input_is_refused(words, said):
    with pytest.raises(LabError, match=said):
        invoke("exec", "--print", *words.split(), "--", "true")
