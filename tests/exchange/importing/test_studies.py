"""Whole studies: labels that join or separate runs, description files and archives."""

import io
import json
import shutil
import tarfile

import pandas as pd
import pytest

import chpce_lab as lab
from support import ROOT, reference_file
from support.outputs import output, write

AUTHORS_TABLES = {
    "lammps": ("wall_time", "lammps-times.csv", "time_seconds"),
    "osu-allreduce": ("latency", "osu-results-all_reduce.csv", "average_latency_us"),
    "osu-barrier": ("latency", "osu-results-barrier.csv", "average_latency_us"),
    "osu-latency": ("latency", "osu-results-latency.csv", "average_latency_us"),
    "osu-bw": ("bandwidth", "osu-results-bandwidth.csv", "average_latency_us"),
}


def allreduce(latency, last_size=2**20):
    rows = "".join(f"{size:<10}{latency:18.2f}\n" for size in (4, 8, 1024, last_size))
    return f"# OSU MPI Allreduce Latency Test v5.8\n# Size       Avg Latency(us)\n{rows}"


def flux_log(nodes, tasks):
    return (
        'START OF EVENTLOG\n{"timestamp":1.5,"name":"shell.start","context":{"taskmap":'
        f'{{"version":1,"map":[[0,{nodes},{tasks},1]]}}}}}}\n{{"timestamp":2.5,"name":"done"}}\n'
    )


def counts(store):
    trials = lab.open_store(store).trials()
    return list(trials[["benchmark", "nodes", "ranks"]].itertuples(index=False, name=None))


@pytest.fixture
def logs(tmp_path):
    """Flux's logs state 16 ranks a node, and Slurm's do not. Flux is 50% slower."""
    for nodes in (2, 4):
        for rep in range(1, 9):
            latency = 10 * nodes + rep / 10
            write(tmp_path / f"logs/slurm/{nodes}n-{rep}.out", allreduce(latency))
            flux = allreduce(1.5 * latency) + flux_log(nodes, 16)
            write(tmp_path / f"logs/flux/{nodes}n-{rep}.out", flux)
    return tmp_path / "logs", "--pattern", "{env}/{nodes}n-{rep}.out"


@pytest.mark.slow
def test_a_public_study_agrees_with_its_authors_tables(tmp_path, store, chpce):
    archive = reference_file("studies/flux-usernetes.tar.xz")
    (tmp_path / archive.name).symlink_to(archive)
    documented = (ROOT / "docs/importing.md").read_text().split("```yml")[1].split("```")[0]
    words = ("--config", write(tmp_path / "import.yml", documented), "--store", store, "--json")
    assert json.loads(chpce("import", *words))["files"] == 1400
    table = lab.compare(store)
    assert set(table["rounds"]) == {20}
    pd.testing.assert_frame_equal(lab.compare(ROOT / "data/cluster"), table)
    with tarfile.open(archive) as tar:
        tables = {m.name: tar.extractfile(m).read() for m in tar if m.name.endswith(".csv")}
    for benchmark, (metric, name, column) in AUTHORS_TABLES.items():
        theirs = pd.read_csv(io.BytesIO(tables[f"flux-usernetes/authors-tables/{name}"]))
        dims = [dim for dim in ("nodes", "size") if dim in theirs]
        medians = theirs.groupby(["experiment", *dims])[column].median()
        rows = table[(table["benchmark"] == benchmark) & (table["metric"] == metric)]
        assert len(rows) == len(medians.drop("bare-metal"))
        for row in rows.to_dict("records"):
            at = [row[dim] for dim in dims]
            base, value = medians["bare-metal", *at], medians[row["env"], *at]
            scale = 1000 if row["units"] == "GB/s" else 1
            assert [scale * row["baseline"], scale * row["value"]] == pytest.approx([base, value])
            cost = value / base - 1 if row["better"] == "lower" else 1 - value / base
            if row["verdict"] == "equivalent":
                assert abs(cost) < 0.035
            elif row["verdict"] != "undecided":
                assert (cost > 0) == (row["verdict"] == "slower")
    barrier = table.query("benchmark == 'osu-barrier' and env == 'usernetes'")
    assert dict(zip(barrier["nodes"], barrier["verdict"], strict=True)) == dict.fromkeys(
        (4, 8, 16, 32), "slower"
    )


@pytest.mark.parametrize("remedy", [("--ignore", "ranks"), ("--label", "ranks=16*nodes")])
def test_compare_names_the_label_that_separates_and_its_remedy_joins(remedy, logs, store, chpce):
    said = " ".join(chpce("import", *logs, "--store", store, "--baseline", "slurm").split())
    assert "ranks is 32 for flux and unknown for slurm" in said
    assert "--replace and --ignore ranks, or give slurm the missing value" in said
    assert "within a round" not in said
    chpce("import", *logs, "--store", store, "--replace", *remedy)
    table = lab.compare(store).query("size == 8")
    assert table["nodes"].tolist() == [2, 4]
    assert table["overhead"].tolist() == pytest.approx([0.5, 0.5], abs=0.001)
    assert not any("apart" in warning for warning in table.attrs["warnings"])
    assert len(counts(store)) == 32


def test_counts_that_follow_the_nodes_do_not_stop_a_comparison_along_them(logs, store, chpce):
    said = chpce("import", *logs, "--store", store, "--label", "ranks=16*nodes")
    assert said.split()[:5] == ["benchmark", "env", "arch", "nodes", "threads"]
    for along, against in (("nodes", 2), ("threads", 32)):
        table = lab.compare(store, along=along).query("size == 8")
        assert table[["env", along, "against"]].to_numpy().tolist() == [
            [env, 2 * against, against] for env in ("flux", "slurm")
        ]
        assert table["value"].tolist() == pytest.approx([60.675, 40.45], abs=0.01)
        assert table["baseline"].tolist() == pytest.approx([30.675, 20.45], abs=0.01)


def test_one_file_holds_tables_of_different_rank_counts(tmp_path, store, chpce):
    script = write(tmp_path / "script.out", output("osu_latency.out") + allreduce(5))
    chpce("import", script, "--store", store, "--label", "nodes=32", "--label", "ranks=96*nodes")
    assert sorted(counts(store)) == [("osu-allreduce", 32, 3072), ("osu-latency", 32, 2)]
    jobs = allreduce(1) + flux_log(2, 1) + allreduce(2) + flux_log(32, 96)
    chpce("import", write(tmp_path / "jobs.out", jobs), "--store", tmp_path / "jobs")
    assert counts(tmp_path / "jobs") == [("osu-allreduce", 0, 2), ("osu-allreduce", 0, 3072)]
    words = ("import", tmp_path / "jobs.out", "--store", tmp_path / "none", "--dry-run")
    said = chpce(*words, "--ignore", "ranks", "--ignore", "rnaks")
    assert "it has 3072 ranks, and --ignore pools it with runs that have 2" in said
    assert "--ignore rnaks: no run has such a parameter" in said


def test_a_flag_keeps_a_complete_table_of_a_cancelled_job(tmp_path, store, chpce):
    cancelled = "30.018s: job.exception type=cancel severity=0 interrupted by ctrl-C\n"
    write(tmp_path / "logs/whole.out", cancelled + allreduce(5))
    write(tmp_path / "logs/short.out", cancelled + allreduce(6, last_size=2048))
    words = ("import", tmp_path / "logs", "--store", store)
    assert "Invalid, but complete: 1. --keep-cancelled" in chpce(*words)
    assert "its complete output is kept" in chpce(*words, "--keep-cancelled")
    assert "Corrected 0 of 2" in chpce("reread", "--store", store)
    trials = lab.open_store(store).trials().sort_values("source")
    assert trials["status"].tolist() == ["invalid", "ok"]


def test_an_import_prints_only_the_verdicts_of_what_it_added(logs, tmp_path, store, chpce):
    chpce("import", *logs, "--store", store, "--ignore", "ranks")
    write(tmp_path / "more/docker/4n-1.out", allreduce(44))
    words = ("--store", store, "--baseline", "slurm")
    said = chpce("import", tmp_path / "more", *logs[1:], *words)
    assert "docker (unpaired) is" in said
    assert "flux" not in said
    alone = write(tmp_path / "alone.out", output("stream.out"))
    assert "Nothing that was imported has valid results of slurm" in chpce("import", alone, *words)


@pytest.mark.parametrize("kind", ["gztar", "zip"])
def test_an_archive_reads_like_its_folder(kind, logs, tmp_path, store, chpce):
    archive = shutil.make_archive(tmp_path / "packed", kind, logs[0])
    assert "Added 32 runs" in chpce("import", archive, *logs[1:], "--store", store)
    assert f"{archive}/flux/2n-1.out" in set(lab.open_store(store).trials()["source"])
    for again in (archive, logs[0]):
        assert "Added 0 runs" in chpce("import", again, *logs[1:], "--store", store)


def test_a_bad_archive_is_refused(tmp_path, store, chpce):
    with tarfile.open(tmp_path / "escape.tar", "w") as tar:
        tar.addfile(tarfile.TarInfo("../../escaped"))
    for archive in (tmp_path / "escape.tar", write(tmp_path / "junk.tgz", "junk")):
        with pytest.raises(lab.LabError, match="Cannot unpack"):
            chpce("import", archive, "--store", store)


def test_a_description_gives_defaults_which_flags_and_entries_overrule(logs, store, chpce):
    text = """\
labels: {arch: epyc, per_node: 16}
ignore: per_node
files:
  - {pattern: '{env}/2n-{rep}.out', labels: {nodes: 2, ranks: nodes*per_node}}
  - {pattern: '{env}/{nodes}n-{rep}.out', labels: {arch: xeon}, ignore: ranks}
"""
    description = write(logs[0] / "import.yml", text)
    chpce("import", "--config", description, "--store", store, "--arch", "milan")
    trials = lab.open_store(store).trials().groupby(["arch", "nodes", "ranks"]).size()
    assert trials.to_dict() == {("milan", 2, 32): 16, ("xeon", 4, 0): 16}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("files:\n  - patern: x", "line 2: files.patern: Unknown key. Did you mean 'pattern'"),
        ("files:\n  - labels: {ranks: 2*nodes}", "line 2: files: ranks=2.nodes needs the label"),
        ("metrics:\n  fom: {regex: x, better: lower}", "line 2: metrics.fom.regex: .* 0 groups"),
        ("run_start: x", "applies only to your own metrics"),
        ("paths: nowhere", "There is no .*nowhere"),
        ("", "Expected a mapping"),
    ],
)
def test_a_bad_description(text, message, tmp_path, store, chpce):
    with pytest.raises(lab.LabError, match=message):
        chpce("import", "--config", write(tmp_path / "import.yml", text), "--store", store)


def test_a_formula_without_a_whole_value_skips_the_file(logs, store, chpce):
    said = chpce("import", *logs, "--store", store, "--label", "racks={nodes}/4")
    assert "racks={nodes}/4 is 2/4, no whole number" in said
    assert "Added 16 runs" in said
