import gzip
import os
import shutil
import time

import pytest

import chpce_lab as lab
from chpce_lab.exchange.importing import reading
from chpce_lab.exchange.importing.sources import walk
from chpce_lab.store import writer
from chpce_lab.store.journal import AppendOnlyFile
from chpce_lab.store.merge import merge_stores
from support.outputs import output, stream_text, write

PATTERN = "{env}/run-{rep}.out"


@pytest.fixture
def logs(tmp_path):
    for env, rate in (("native", 20_000), ("docker", 16_000)):
        for rep in range(1, 12):
            write(tmp_path / "logs" / env / f"run-{rep}.out", stream_text(rate + rep))
    return tmp_path / "logs"


def triads(store, **select):
    return lab.open_store(store).dataset("stream", **select)["triad"]


def test_a_folder_becomes_an_unpaired_comparison(logs, store, take):
    assert take(logs, pattern=PATTERN).total("added") == 22
    triad = triads(store).sel(env="docker", arch="unknown", threads=2)
    assert triad.attrs["units"] == "GB/s"
    assert triad.to_numpy() == pytest.approx([16 + rep / 1000 for rep in range(1, 12)])
    row = lab.compare(store, baseline="native").query("metric == 'triad'").iloc[0]
    assert (row["verdict"], row["paired"]) == ("slower", False)
    assert row["overhead"] == pytest.approx(0.2, abs=0.001)
    results = lab.open_store(store)
    trial = results.trials().query("env == 'docker' and rep == 0").iloc[0]
    assert results.output(trial["trial"]) == {"output": stream_text(16_001)}
    assert trial["source"] == str(logs / "docker" / "run-1.out")


def test_importing_again_adds_nothing_from_anywhere(logs, store, take, contents):
    take(logs, pattern=PATTERN)
    before = contents(store)
    moved = shutil.copytree(logs, logs.with_name("moved"))
    packed = moved / "docker" / "run-1.out"
    write(packed.with_suffix(".out.gz"), gzip.compress(packed.read_bytes()))
    for path, pattern in ((logs, PATTERN), (logs, None), (moved, PATTERN), (moved, "{env}/*")):
        assert take(path, pattern=pattern).total("added") == 0
    assert contents(store) == before


def test_equal_output_counts_twice_only_where_it_may_be_two_runs(tmp_path, take):
    barrier = "# OSU MPI Barrier Latency Test v7.4\n# Avg Latency(us)\n    1.25\n"
    for rep in (1, 2):
        write(tmp_path / "long" / f"run-{rep}.out", stream_text())
        write(tmp_path / "short" / f"run-{rep}.out", barrier)
    assert take(tmp_path / "short").total("added") == 2
    assert "copy of" in take(tmp_path / "long", dry_run=True).skipped[0][1]
    assert take(tmp_path / "long", pattern=PATTERN).total("added") == 2


def test_a_file_that_grew_adds_only_what_is_new(tmp_path, store, take):
    table = output("osu_latency.out")
    take(write(tmp_path / "log", stream_text(1000) + table[: table.index("32  ")]))
    report = take(write(tmp_path / "log", stream_text(1000) + table + stream_text(2000)))
    assert [report.total(what) for what in ("known", "replaced", "added")] == [1, 1, 1]
    assert triads(store).to_numpy().ravel().tolist() == [1, 2]
    assert lab.open_store(store).dataset("osu-latency")["latency"].shape == (1, 1, 1, 5, 1)


def test_labels_can_be_added_and_corrected(logs, store, take):
    take(logs / "docker")
    assert triads(store)["env"].to_numpy().tolist() == ["unknown"]
    assert take(logs / "docker", env="dokcer").total("replaced") == 11
    assert "other labels" in take(logs / "docker", env="docker", dry_run=True).warnings[0][1]
    assert take(logs / "docker", env="docker", replace=True).total("replaced") == 11
    assert triads(store)["env"].to_numpy().tolist() == ["docker"]
    assert len(lab.open_store(store).trials()) == 11
    take(logs / "docker", env="docker", benchmark="memory")
    assert lab.open_store(store).datasets("stream") == []
    assert lab.open_store(store).dataset("memory").sizes["rep"] == 11


def test_sizes_and_thread_counts_are_never_pooled(tmp_path, store, take):
    first = write(tmp_path / "a", stream_text(1000, threads=2) + stream_text(2000, threads=4))
    report = take(first, threads=2)
    assert "says threads=4" in report.warnings[0][1]
    take(write(tmp_path / "b", stream_text(3000, threads=2, elements=500)))
    found = triads(store).squeeze().to_series().dropna().to_dict()
    assert found == {(2, 10_000_000): 1, (4, 10_000_000): 2, (2, 500): 3}


def test_an_ignored_parameter_keeps_nothing_apart(tmp_path, store, take):
    take(write(tmp_path / "a", stream_text() + stream_text(elements=5)), ignore=["elements"])
    assert triads(store).shape == (1, 1, 1, 2)


def test_ranks_leave_room_for_threads(tmp_path, store, take):
    take(write(tmp_path / "a", output("hpl.out")), threads=8)
    assert lab.open_store(store).trials()[["threads", "ranks"]].to_numpy().tolist() == [[8, 2]]


def test_a_cut_run_is_kept_with_its_reason_and_hides_no_result(tmp_path, store, take):
    report = take(write(tmp_path / "log", output("hpl.out") + output("hpl.out")[:500]), threads=2)
    assert report.invalid[0][0].endswith("log, run 2")
    results = lab.open_store(store)
    assert results.trials()["status"].tolist() == ["ok", "invalid"]
    assert results.dataset("hpl")["gflops"].item() == 2.0143


def test_bad_files_stop_nothing(logs, store, take):
    bad = {"empty": b"", "core": bytes(range(256)) * 9, "notes": b"hello", "a.zip": b"PK\x03\x04"}
    for name, content in bad.items():
        write(logs / "docker" / name, content)
    os.mkfifo(logs / "docker" / "pipe")
    (logs / "docker" / "dangling").symlink_to("nowhere")
    (logs / "docker" / "loop").symlink_to(logs)
    write(logs / "docker" / os.fsdecode(b"caf\xe9"), stream_text(5))
    for added in (23, 0):
        report = take(logs, pattern="{env}/*")
        assert report.total("added") == added
        assert {path.rpartition("/")[2] for path, _ in report.skipped} == {*bad, "pipe", "dangling"}
    assert lab.open_store(store).damage == []


def test_nothing_is_written_by_a_dry_run_a_typo_or_junk(logs, store, take):
    assert take(logs, dry_run=True).total("added") == 22
    assert take(write(logs / "junk", "junk")).files == 0
    with pytest.raises(lab.LabError, match="Did you mean 'docker'"):
        take(logs / "native", logs / "dokcer")
    assert not store.exists()


class Killed(BaseException):
    pass


@pytest.mark.parametrize("writes", range(1, 6))
def test_an_import_killed_in_any_write_is_completed(writes, logs, store, take, monkeypatch):
    write(logs / "native" / "run-12.out", stream_text(elements=7))
    take(logs, pattern=PATTERN, into=store.with_name("whole"))
    real, calls = AppendOnlyFile.append, []

    def append(file, data):
        calls.append(file)
        if len(calls) <= writes:
            real(file, data if len(calls) < writes else data[: len(data) // 2])
        if len(calls) >= writes:
            raise Killed

    with monkeypatch.context() as patch:
        patch.setattr(writer, "_BATCH_BYTES", 8000)
        patch.setattr(AppendOnlyFile, "append", append)
        with pytest.raises(Killed):
            take(logs, pattern=PATTERN)
    take(logs, pattern=PATTERN)
    results = lab.open_store(store)
    assert results.damage == []
    expected = triads(store.with_name("whole")).to_series().dropna()
    assert sorted(triads(store).to_series().dropna()) == sorted(expected)
    assert all("Triad" in results.output(trial)["output"] for trial in results.trials()["trial"])


def test_merged_imports_of_two_sizes_meet_in_one_dataset(tmp_path, store, take):
    for size in (5, 6):
        take(write(tmp_path / f"{size}.out", stream_text(elements=size)), into=tmp_path / f"{size}")
    merge_stores([tmp_path / "5", tmp_path / "6"], store)
    assert lab.open_store(store).dataset("stream")["elements"].to_numpy().tolist() == [5, 6]
    assert take(tmp_path / "5.out").total("added") == 0


def test_only_changed_files_are_parsed_again(logs, store, take, monkeypatch):
    changed = logs / "docker" / "run-3.out"
    while not all(source.stamp() for source in walk([logs])):
        time.sleep(0.05)
    take(logs, pattern=PATTERN)
    before = changed.stat()
    write(changed, stream_text(17_003))
    os.utime(changed, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert changed.stat().st_size == before.st_size
    parsed, real = [], reading.find_runs
    monkeypatch.setattr(reading, "find_runs", lambda *given: parsed.append(1) or real(*given))
    report = take(logs, pattern=PATTERN)
    assert (len(parsed), report.total("added"), report.total("known")) == (1, 1, 21)
    assert take(logs, pattern=PATTERN, arch="epyc").total("replaced") == 22


def test_a_file_that_may_change_within_its_clocks_tick_is_always_read(logs, monkeypatch):
    source = next(walk([logs]))
    monkeypatch.setattr(time, "time_ns", lambda: source.status.st_ctime_ns + 1000)
    assert source.stamp() == ""
