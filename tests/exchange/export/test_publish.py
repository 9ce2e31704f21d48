"""`chpce export --anonymize` into a folder: a whole store with pseudonyms."""

import gzip
import json
import random
import re
import shutil
import socket
from dataclasses import replace

import pytest
from typer.testing import CliRunner

import chpce_lab as lab
from chpce_lab.cli.main import app
from chpce_lab.exchange.export.names import Names
from chpce_lab.exchange.export.pseudonyms import Pseudonyms
from chpce_lab.exchange.export.publish import publish_store
from chpce_lab.exchange.importing.reread import reread_store
from chpce_lab.shipped import shipped
from chpce_lab.store.records import Context
from support.commands import script_study
from support.stores import fill_store, make_cell


def everything_in(folder):
    """Return the names and the unpacked content of all files."""
    files = [path for path in folder.rglob("*") if path.is_file()]
    unpacked = (
        gzip.decompress(p.read_bytes()) if p.suffix == ".gz" else p.read_bytes() for p in files
    )
    return b"\n".join([*(bytes(p.relative_to(folder)) for p in files), *unpacked]).decode("latin-1")


def values(path):
    store = lab.open_store(path)
    return {t["id"]: t["values"] for n in store.benchmarks() for t in store.results(n).trials}


def anonymized(text, *also_seen, hidden=()):
    names = Names()
    names.search([text, *also_seen])
    return Pseudonyms(names, (), hidden).text(text)


def test_a_real_run_keeps_its_values_and_loses_its_names(tmp_path, contents):
    home = tmp_path / "home" / "alicia" / "jörg secret project"
    home.mkdir(parents=True)
    program = home / "solver.sh"
    program.write_text(
        '#!/bin/sh\necho "Hostname: tesla7.lab.example.org, in $PWD and $DATA"\n'
        'echo "[tesla7:42] alicia at 10.1.2.3" >&2\necho elapsed 1.25\n'
    )
    program.chmod(0o755)
    study = script_study(entry={"command": [str(program)]}, warmup=1, name="alicia-nightly")
    study["environments"]["on-tesla7"] = {"runtime": "baremetal", "env": {"DATA": str(home)}}
    study["benchmarks"] = [{"alicia-solver": study["benchmarks"][0]["solver"]}]
    store, out = lab.run(study, home / "results", progress=False), tmp_path / "public"
    (store.path / "notes.txt").write_text("by alicia")
    secrets = ["alicia", "tesla7", "example.org", "secret", "10.1.2.3", tmp_path.name]
    assert all(secret in everything_in(store.path) for secret in secrets)
    before = contents(store.path)

    arguments = ["export", "--store", str(store.path), "--anonymize", "--out", str(out)]
    done = CliRunner().invoke(app, arguments)
    assert done.stderr == "Warning: Left out, as no part of a store: notes.txt.\n"
    assert [secret for secret in secrets if secret in everything_in(out)] == []
    assert list(out.glob("logs/run-*.log"))
    assert contents(store.path) == before
    copy = lab.open_store(out)
    assert socket.gethostname() not in set(copy.trials()["host"])
    assert values(out) == values(store.path)
    report = reread_store(out)
    assert (report.read, report.changed, report.failures) == (6, {}, {})
    assert set(copy.progress()["state"]) == {"done"}
    assert lab.compare(copy)["overhead"].equals(lab.compare(store)["overhead"])
    warm_up = copy.trials().query("kind == 'warm-up'")["trial"].iloc[0]
    (observed,) = (text for name, text in copy.output(warm_up).items() if "observ" in name)
    assert json.loads(observed)


def test_the_output_of_real_tools_is_read_as_before(tmp_path):
    sample = lab.open_store(shipped("data") / "sample")
    chosen, out, plain = ["osu-latency", "openfoam"], tmp_path / "out", tmp_path / "plain"
    assert publish_store(sample, out, chosen) == ["Left out, as no part of a store: README.md."]
    assert values(out).items() <= values(sample.path).items()
    assert set(lab.open_store(out).progress()["benchmark"]) == set(chosen)
    shutil.copytree(sample.path, plain)
    assert reread_store(out).read == reread_store(plain, chosen).read > 0
    assert values(out).items() <= values(plain).items()


def test_imported_logs_and_tables_lose_their_names(tmp_path, store, take):
    sample = lab.open_store(shipped("data") / "sample")
    trial = sample.results("hpcc-split").trials[0]["id"]
    text = sample.output(trial)["hpccoutf.txt"].replace("host-1", "tesla7")
    (tmp_path / "bertram.txt").write_text(text)
    (tmp_path / "t.csv").write_text("benchmark,env,metric,value,unit,host\ns,a,t,1,s,volta9\n")
    take(tmp_path / "bertram.txt", env="vm-tesla7")
    take(tmp_path / "t.csv")
    assert publish_store(lab.open_store(store), tmp_path / "out") == []
    assert not re.search("tesla7|volta9|bertram", everything_in(tmp_path / "out"))
    assert values(tmp_path / "out") == values(store)
    assert not reread_store(tmp_path / "out").changed


def test_output_that_would_give_other_values_is_left_out(tmp_path):
    number_of_host = {"n": {"regex": r"(\d+) took", "better": "lower"}}
    study = script_study("echo Host: tesla77 took 5", entry={"metrics": number_of_host})
    store = lab.run(study, tmp_path / "results", progress=False, netcdf=False)
    (warning,) = publish_store(store, tmp_path / "out")
    assert "raw output of solver is left out" in warning
    reread_store(tmp_path / "out")
    assert values(tmp_path / "out") == values(store.path)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("cd /home/ann/job/ && ../a.out", "cd /path-1/path-2/path-3/ && ../path-4.out"),
        (
            "-L/gpfs/x/lib /gpfs/x/lib/libm.so.6",
            "-L/path-1/path-2/lib /path-1/path-2/lib/libm.so.6",
        ),
        ("in '/data/my big run/in.lj'.", "in '/path-1/path-2/path-3.lj'."),
        ("see file:///work/p1/x.", "see file:///path-1/path-2/path-3."),
        ("ann@login1.site.edu on LOGIN1, fs.site.edu", "user-1@host-1 on host-1, host-2"),
        ("host=nid0017 nid0018 nid[0017-20]", "host=host-1 host-2 host-3"),
        ("USER=ann /usr/lib/ann/x /dev/shm/ann_1", "USER=user-1 /usr/lib/user-1/x /dev/shm/path-1"),
        ("uid=1000(ann) gid=0(root)", "uid=1000(user-1) gid=0(root)"),
        ("-rw-r--r-- 1 ann 100 12 x", "-rw-r--r-- 1 user-1 100 12 x"),
        ("fe80::1c2:3ff:fe44:5 and 192.168.0.7", "address-1 and address-2"),
        ("<name>Node Name</name><value>n12</value>", "<name>Node Name</name><value>host-1</value>"),
        *(
            (text, text)
            for text in (
                "12.5 MB/s, 0.3 /sec, 12/29/2026 12:30:45 [12:30] ||b||/(eps) </a>",
                "/usr/lib/x86_64-linux-gnu/libc.so.6 /proc/self/status memcpy@GLIBC_2.14 exp@plt",
                "library libblas.so.3=/usr/lib/libblas.so.3@c51dd901485eb71c",
                "host: 17 on node 3, 17 ranks, 127.0.0.1, cpus 0:1:2:3:4:5",
            )
        ),
    ],
)
def test_what_is_replaced_and_what_stays(text, expected):
    assert anonymized(text) == expected


@pytest.mark.parametrize(("env", "left"), [("pod", "host-1"), ("vm", "vm")])
def test_a_host_with_a_common_name_goes_unless_a_label_needs_it(tmp_path, env, left):
    cells, context = [make_cell("baremetal"), make_cell(env)], Context(node={"host": "vm"})
    store = fill_store(tmp_path / "results", cells, lambda *_: [["elapsed", 1.0]], 1, context)
    (store.path / "logs").mkdir()
    (store.path / "logs/run.log").write_text("started on vm")
    warnings = publish_store(store, tmp_path / "out")
    assert (tmp_path / "out/logs/run.log").read_text() == f"started on {left}"
    assert set(lab.open_store(tmp_path / "out").trials()["env"]) == {"baremetal", env}
    assert ["host name vm stays" in text for text in warnings] == [True] * (left == "vm")


def test_further_texts_can_be_hidden():
    assert anonymized("the Apollo11 mesh", hidden=["apollo", ""]) == "the name-111 mesh"


def test_no_number_changes_whatever_the_hosts_are_called():
    rng = random.Random(0)
    for _ in range(50):
        forms = (rng.choice(["g", "e", "E", ".0f", ".3f"]) for _ in range(20))
        numbers = [format(10 ** rng.uniform(-9, 9), form) for form in forms]
        hosts = [f"Host: {rng.choice(numbers)[rng.randrange(3) :]}" for _ in range(5)]
        assert anonymized(" ".join(numbers), *hosts) == " ".join(numbers)


def test_refusals_write_nothing(tmp_path):
    cells = [
        make_cell("baremetal"),
        replace(make_cell("other"), image="registry.site.org/ann/app:1"),
    ]
    context = Context(node={"host": "tesla7"})
    store = fill_store(tmp_path / "results", cells, lambda *_: [["elapsed", 1.0]], 1, context)
    for out, says in [(tmp_path, "exists already"), (store.path / "in", "inside the store")]:
        with pytest.raises(lab.LabError, match=says):
            publish_store(store, out)
    assert [path.name for path in tmp_path.iterdir()] == ["results"]
    publish_store(store, tmp_path / "out")
    assert not re.search(f"site.org|ann/|{context.id}", everything_in(tmp_path / "out"))
