"""Each run's log, and `-v` on the command line."""

import logging

import pytest
import typer
from hypothesis import given
from hypothesis import strategies as st

import chpce_lab as lab
from chpce_lab.campaign import run_log
from chpce_lab.campaign.progress import Watcher
from chpce_lab.cli.common.container import log_command
from chpce_lab.cli.main import app
from chpce_runners.system.logs import hide_secrets
from project.interface import commands
from support.commands import chpce, script_study, write_study


def logs(store):
    return [path.read_text() for path in sorted(store.glob("logs/run-*.log"))]


def test_each_run_logs_its_decisions_the_nodes_commands_and_dasks_messages(run, capfd):
    study = script_study("echo elapsed 1.5000", repeats={"min": 6, "max": 20})
    run(study)
    first, second = logs(run(study).path)
    assert "$ /bin/echo chpce-probe" in first
    assert first.count("-c 'echo elapsed 1.5000'") == 12
    assert "solver in other after 6 rounds: decided" in first
    assert "distributed.scheduler: " in first
    assert "out-of-band" not in first
    assert "up to 0 trials to run. Rounds in the store: baremetal 6, other 6" in second
    assert capfd.readouterr() == ("", "")


def test_secrets_stay_out_of_the_log(run, monkeypatch):
    monkeypatch.setenv("SITE_TOKEN", "from-the-shell")
    study = script_study('echo "$SITE_TOKEN $DB_PASSWORD" >&2; false --api-key=on-the-line')
    study["environments"]["other"]["env"] = {"DB_PASSWORD": "from-the-study", "SIDE": "plain"}
    (text,) = logs(run(study).path)
    assert "exit status 1: *** ***" in text
    assert not [word for word in ("from-the-", "on-the-line", "plain") if word in text]


@given(st.text(), st.text(min_size=6, alphabet="abcXYZ019-_."), st.text())
def test_a_known_secret_is_hidden_wherever_it_stands(before, secret, after):
    assert secret not in hide_secrets(before + secret + after, {secret})


def test_an_error_points_to_the_log_which_has_its_traceback(run, tmp_path):
    class Broken(Watcher):
        def trial(self, comparison, env, trial):
            raise ZeroDivisionError

    with pytest.raises(ZeroDivisionError) as raised:
        run(script_study(), progress=Broken())
    (path,) = (tmp_path / "results").glob("logs/*")
    assert raised.value.__notes__ == [f"The run's log is {path}"]
    assert "Traceback" in path.read_text()


def test_a_node_that_cannot_be_reached_leaves_a_log_but_no_store(tmp_path, monkeypatch):
    (tmp_path / "ssh").write_text("#!/bin/sh\necho the gateway is closed >&2; exit 255\n")
    (tmp_path / "ssh").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=":")
    study = write_study(tmp_path, script_study(cluster={"ssh": ["n1"]}))
    said = chpce("run", study, "--store", tmp_path / "results", status=2).stderr
    with open(said.partition("The run's log is ")[2].strip()) as log:  # noqa: PTH123
        text = log.read()
    assert "$ ssh -T" in text
    assert "n1: the gateway is closed" in text
    assert not (tmp_path / "results").exists()


def test_a_long_run_keeps_its_decisions_and_only_its_first_commands(run, monkeypatch):
    monkeypatch.setattr(run_log, "MOST_DEBUG_LINES", 5)
    (text,) = logs(run(script_study("echo elapsed 1.5000", repeats={"min": 6, "max": 20})).path)
    assert text.count(" DEBUG chpce") == 5
    assert "further ones are left out" in text
    assert "after 6 rounds: decided" in text


def test_a_row_that_only_more_digits_could_decide_stops_early_and_stays_undecided(run):
    store = run(script_study("echo elapsed 2", repeats={"min": 6, "max": 40}))
    assert "after 6 rounds: too few digits are printed to decide" in logs(store.path)[0]
    row = lab.compare(store).iloc[0]
    assert (row["rounds"], row["verdict"], row["rounding limits"]) == (6, "undecided", True)


def test_a_programs_own_logging_gets_the_levels_that_it_asked_for(run, caplog):
    with caplog.at_level(logging.INFO):
        caplog.handler.setLevel(logging.NOTSET)
        run(script_study())
    assert {r.levelname for r in caplog.records if r.name.startswith("chpce")} == {"INFO"}
    logger = logging.getLogger("chpce_lab")
    assert (logger.level, logger.propagate, logger.handlers) == (logging.NOTSET, True, [])


def test_every_command_takes_v():
    found = dict(commands(typer.main.get_command(app)))
    groups = {name.rpartition(" ")[0] for name in found} - {"chpce"}
    lacking = {name for name, params in found.items() if not any("-v" in p.opts for p in params)}
    assert lacking <= groups


def test_v_shows_decisions_and_vv_commands(tmp_path):
    study = write_study(tmp_path, script_study("exit 3", repeats=1))
    quiet, decisions, exact = (
        chpce("run", study, "--store", tmp_path / f"s{len(flags)}{flags}", *flags, status=1)
        for flags in ((), ("-v",), ("-vv",))
    )
    assert ["baremetal is ready" in each.stderr for each in (quiet, decisions, exact)] == [0, 1, 1]
    assert ["sh -c 'exit 3'" in each.stderr for each in (quiet, decisions, exact)] == [0, 0, 1]
    assert "The run's log is" in quiet.stdout
    assert lab.open_store(tmp_path / "s0()").damage == []


def test_v_says_what_import_and_compare_decide(tmp_path):
    rows = [f"{env},elapsed,{2 + n / 10},s" for env in ("vm", "native") for n in range(3)]
    (tmp_path / "times.csv").write_text("\n".join(["env,metric,value,unit", *rows]))
    (tmp_path / "notes\x1b.txt").write_text("no benchmark")
    store = "--store", tmp_path / "results"
    imported = chpce("import", tmp_path, "--benchmark", "solver", *store, "-v").stderr
    assert "times.csv': read as solver. Runs: 6." in imported
    assert "notes\\x1b.txt' is skipped" in imported
    compared = chpce("compare", *store, "-v").stderr
    assert f"Opened the store {store[1]}." in compared
    assert "solver: the baseline is native, which is a usual name for one." in compared
    assert "solver: the margin is 3%, the default." in compared
    assert chpce("compare", *store).stderr == ""


def test_the_engines_command_is_logged_without_the_values_of_variables(caplog):
    with caplog.at_level(logging.DEBUG):
        log_command(["engine", "--env", "SIDE=plain", "--label", "{}", "--", "ls", "--env", "a=b"])
    assert caplog.messages == ["$ engine --env 'SIDE=***' --label '***' -- ls --env a=b"]


# Python runs this at its start. It logs a warning in the Dask worker, once that is running.
WARNS_IN_THE_WORKER = """
import logging, sys, threading, time

def warn():
    while True:
        time.sleep(0.2)
        logging.getLogger("distributed.worker").warning("the fan is loud")

if "chpce-worker" in sys.orig_argv:
    threading.Thread(target=warn, daemon=True).start()
"""


@pytest.mark.slow
def test_a_remote_nodes_commands_and_its_workers_warnings_reach_the_log(run, hosts):
    (hosts.shared / "sitecustomize.py").write_text(WARNS_IN_THE_WORKER)
    setup = f"export PYTHONPATH={hosts.shared}"
    cluster = hosts.cluster(1) | {"setup": setup, "patience": "8s"}
    study = script_study("sleep 1; echo elapsed 1.5", cluster=cluster)
    lines = logs(run(study).path)[0].splitlines()
    assert sum("n1: $ " in line and "-c 'sleep 1; echo" in line for line in lines) == 4
    assert [line for line in lines if "n1: Dask's worker says" in line and "fan is loud" in line]
