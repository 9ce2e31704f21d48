"""The tools that are imported and never run by a study."""

import json
import re
import socket
import subprocess

import pytest

import chpce_lab as lab
from chpce_lab.exchange.importing.paths import ImportOptions, import_paths
from chpce_lab.exchange.labels import PathPattern
from chpce_lab.readers.detection import find_runs
from support import require
from support.outputs import NCCL, READ_ONLY_OUTPUTS, write


def output(name):
    return NCCL if name == "nccl" else (READ_ONLY_OUTPUTS / name).read_text()


def by_metric(run):
    return {one.metric: one.value for one in run.values}


@pytest.mark.parametrize(
    ("name", "benchmark", "threads", "metric", "number", "parameters"),
    [
        ("ior.out", "ior", 2, "read_bandwidth", 3368.89, {"options": "fsync,reordered"}),
        ("ior.out", "ior", 2, "read_best_bandwidth", 5236.33, {"transfer_size": 65536}),
        ("ior.json", "ior", 2, "read_bandwidth", 248.6619, {"access": "single-shared-file"}),
        ("mdtest.out", "mdtest", 2, "file_creation", 4028.694, {"options": "-u -w10"}),
        ("npb.out", "npb-is", 2, "mops", 1.96, {"problem_class": "S"}),
        ("babelstream.out", "babelstream", 0, "triad", 13714.638, {"implementation": "OpenMP"}),
        ("babelstream.csv", "babelstream", 0, "triad", 0.208763, {"elements": 200000}),
        ("nccl", "nccl", 2, "in_place_bus_bandwidth", 5.24, {"collective": "all_reduce"}),
    ],
)
def test_values_and_settings(name, benchmark, threads, metric, number, parameters):
    run, again = find_runs(2 * output(name))
    assert (run.benchmark, run.threads, run.problem, run.note) == (benchmark, threads, "", "")
    assert by_metric(run)[metric] == number
    assert run.parameters.items() >= parameters.items()
    assert (again.values, again.parameters) == (run.values, run.parameters)


@pytest.mark.parametrize(
    ("name", "old", "new", "reason"),
    [
        (
            "ior.out",
            "\nSummary",
            "\nWARNING: Incorrect data on read (3 errors found).\nSummary",
            "check",
        ),
        ("ior.out", "\nrepetitions", "\ndryRun              : 1\nrepetitions", "dry run"),
        ("mdtest.out", "-- finished", "ERROR: verifying the data on read (2 errors)!\n", "check"),
        ("npb.out", "  SUCCESSFUL", "UNSUCCESSFUL", "verification failed"),
        ("babelstream.out", "Function", "FAILED validation of a[3]\nFunction", "validation failed"),
        ("babelstream.out", "Dot ", "", "cut short"),
        ("nccl", ": 0 OK", ": 4 FAILED", "wrong values"),
        ("nccl", "# Avg bus", "", "cut short"),
    ],
)
def test_a_failed_run_says_why_and_spares_its_neighbour(name, old, new, reason):
    good = output(name)
    first, second = find_runs(good + good.replace(old, new))
    assert not first.problem
    assert reason in second.problem


def test_an_mdtest_sweep_has_a_run_for_each_number_of_tasks():
    one, two = find_runs(output("mdtest-sweep.out"))
    assert (one.ranks, two.ranks, one.problem, two.problem) == (1, 2, "", "")
    assert by_metric(two).items() >= {"file_stat": 12828.579, "file_stat_time": 0.003}.items()


def test_nccl_with_debug_messages_and_several_types():
    noisy = NCCL.replace("    -1  20.00", "    -1gpu-1:11:11 [0] NCCL INFO Launch mode\n  20.00")
    assert find_runs(noisy)[0].values == find_runs(NCCL)[0].values
    rows = "".join(re.findall(r".* float .*\n", NCCL))
    runs = find_runs(NCCL.replace(rows, rows + rows.replace("float", " half") + rows))
    assert sorted(run.parameters["datatype"] for run in runs) == ["float", "float", "half"]


def test_nccl_2_8_names_neither_collective_nor_root():
    old = re.sub(r"# Collective.*\n|  root|    -1", "", NCCL).replace("#wrong", " error")
    (run,) = find_runs(old)
    assert run.values == find_runs(NCCL)[0].values
    assert "does not name its collective" in run.note


def test_reframe_report():
    passed, failed, retried = find_runs(output("reframe.json"))
    assert (passed.benchmark, by_metric(passed), passed.problem) == (
        "reframe-Sum",
        {"rate": 12.5},
        "",
    )
    place = {"partition": "generic:default", "environ": "builtin"}
    assert passed.parameters == {"parameter_size": 1, **place}
    assert [one.metric for one in passed.details] == ["w"]  # Nothing says if more are better.
    assert "sanity error" in failed.problem
    assert retried.parameters == failed.parameters


def test_a_missed_reference_of_reframe_3_is_still_a_measurement():
    """The report is synthetic."""
    variable = {"name": "fom", "value": 7.5, "unit": "", "thres_lower": -0.1, "thres_upper": None}
    case = {"name": "T", "result": "failure", "fail_phase": "performance", "perfvars": [variable]}
    (run,) = find_runs(json.dumps({"session_info": {}, "runs": [{"testcases": [case]}]}))
    assert (by_metric(run), run.problem, run.metrics["fom"].better) == ({"fom": 7.5}, "", "higher")


def hyperfine(path, *words):
    require("hyperfine")
    path.parent.mkdir(exist_ok=True)
    command = ["hyperfine", "-N", "--runs=3", "--export-json", path, *words]
    subprocess.run(command, check=True, capture_output=True)
    return path.read_text()


def test_each_execution_of_hyperfine_is_a_run(tmp_path):
    report = hyperfine(tmp_path / "two.json", "--ignore-failure", "true", "false")
    runs = find_runs(report)
    assert [by_metric(run)["wall_time"] for run in runs[:3]] == json.loads(report)["results"][0][
        "times"
    ]
    endings = [(run.parameters["command"], run.problem) for run in runs]
    assert endings == 3 * [("true", "")] + 3 * [("false", "the command ended with status 1")]
    scan = find_runs(hyperfine(tmp_path / "scan.json", "-L", "threads", "1,2", "echo {threads}"))
    assert [run.parameters for run in scan[::3]] == [{"parameter_threads": n} for n in (1, 2)]
    assert "cut short" in find_runs(report[:-20])[0].problem


def test_iperf3_on_loopback():
    require("iperf3")
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = f"--port={free.getsockname()[1]}"

    def client(*words):
        listen = ["iperf3", "--server", "--one-off", "--bind=127.0.0.1", "--forceflush", port]
        with subprocess.Popen(listen, stdout=subprocess.PIPE, text=True) as server:
            try:
                assert any("listening" in line for line in server.stdout)
                command = ["iperf3", "--client=127.0.0.1", "--json", port, *words]
                return subprocess.run(command, capture_output=True, text=True, timeout=60).stdout
            finally:
                server.kill()

    reports = [
        client("--bytes=8M", "--parallel=2", "--reverse"),
        client("--udp", "--bytes=100K", "--length=1000", "--bitrate=10M"),
    ]
    tcp, udp = find_runs("".join(reports))
    report = json.loads(reports[0])
    assert by_metric(tcp)["bandwidth"] == report["end"]["sum_received"]["bits_per_second"]
    assert (
        tcp.parameters.items() >= {"protocol": "tcp", "direction": "reverse", "streams": 2}.items()
    )
    assert (udp.problem, udp.parameters["protocol"], udp.parameters["block_size"]) == (
        "",
        "udp",
        1000,
    )
    events = ({"event": name, "data": report[name]} for name in ("start", "end"))
    for other_form in (
        "".join(json.dumps(event) + "\n" for event in events),
        json.dumps({**report, "server_output_json": report}),
    ):
        assert [run.values for run in find_runs(other_form)] == [tcp.values]
    assert "interrupt" in find_runs(json.dumps({**report, "error": "interrupt"}))[0].problem


def test_all_of_them_import_and_compare(tmp_path):
    for env in ("native", "docker"):
        for name in ["nccl", *(path.name for path in READ_ONLY_OUTPUTS.iterdir())]:
            write(tmp_path / "logs" / env / name, output(name))
    hyperfine(tmp_path / "logs" / "native" / "hyperfine.json", "true")
    hyperfine(tmp_path / "logs" / "docker" / "hyperfine.json", "env true")
    import_paths(
        [tmp_path / "logs"], tmp_path / "store", ImportOptions(patterns=[PathPattern("{env}/*")])
    )
    table = lab.compare(tmp_path / "store", "native").dropna(subset=["baseline", "value"])
    assert set(table["benchmark"]) == {
        *("ior", "mdtest", "npb-is", "nccl", "babelstream", "reframe-Sum", "hyperfine")
    }
    triad = table.query("benchmark == 'babelstream' and metric == 'triad'")["value"]
    assert sorted(triad) == pytest.approx([0.208763 * 2**30 / 1e9, 13.714638])


@pytest.mark.parametrize("version", ["2.10.3", "3.3.0", "4.0.0rc1"])
def test_iors_version_is_no_hosts_name(version):
    (run,) = find_runs(output("ior.out").replace("4.1.0+dev", version))
    assert (run.values, run.note) == (find_runs(output("ior.out"))[0].values, "")


def test_ior_without_a_summary_as_io500_prints_it():
    (whole,) = find_runs(output("ior.out"))
    text = output("ior.out").partition("\nSummary of")[0]
    (run,) = find_runs(text)
    assert (run.problem, run.parameters, run.ranks) == ("", whole.parameters, 2)
    expected = {name: by_metric(whole)[name] for name in by_metric(run)}
    assert len(expected) == 6
    assert by_metric(run) == pytest.approx(expected, rel=0.01)
    assert "cut short" in find_runs(text.rpartition("read ")[0])[0].problem
    writes = re.sub(r"(?m)^read .*\n", "", text)
    assert "cut short" in find_runs(writes)[0].problem
    assert not find_runs(writes.replace(" -F ", " -F -w "))[0].problem


def test_mdtests_verbose_lines_are_no_hosts():
    text = output("mdtest.out")
    verbose = text.replace("\nSUMMARY", "\nV-1: Tree creation : 0.1 sec\nV-1: done\nSUMMARY")
    assert [(r.values, r.note) for r in find_runs(verbose)] == [(find_runs(text)[0].values, "")]


def test_a_wrong_sum_spoils_only_babelstreams_dot():
    failed = "Validation failed on sum. Error 5e-08\nFunction"
    (run,) = find_runs(output("babelstream.out").replace("Function", failed))
    assert (list(by_metric(run)), run.problem) == (["copy", "mul", "add", "triad"], "")
    assert "dot is left out" in run.note


def test_a_loop_that_names_its_collective_once():
    table = re.sub(r"# Collective.*\n", "", NCCL)
    runs = find_runs("for i in 1 2; do ./all_gather_perf; done\n" + 2 * table)
    assert [run.parameters["collective"] for run in runs] == 2 * ["all_gather"]


def test_iors_csv_gives_the_mean_of_its_repetitions():
    text = output("ior.csv")
    run, _ = find_runs(2 * text)
    one, two = map(float, re.findall(r"(?m)^write,([\d.]+)", text))
    assert by_metric(run)["write_bandwidth"] == pytest.approx((one + two) / 2, abs=1e-4)
    assert (run.ranks, run.parameters) == (2, {"transfer_size": 65536, "block_size": 2**20})
    assert "cut short" in find_runs(text[:-20])[0].problem
    assert "cut short" in find_runs(text[: text.rindex("read,")])[0].problem
    first_repetition = find_runs(text[: text.rindex("write,")])[0]
    assert (by_metric(first_repetition)["write_bandwidth"], first_repetition.problem) == (one, "")
