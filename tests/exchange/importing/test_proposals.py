import random
import shlex
from itertools import product
from pathlib import PurePath

import pytest

import chpce_lab as lab
from chpce_lab.exchange.importing.proposals import Example, propose
from chpce_lab.exchange.labels import PathPattern
from support.outputs import stream_text, write


@pytest.mark.parametrize(
    ("layouts", "patterns", "labels"),
    [
        (["x86/{env}/run{rep}.log.gz"], ["{env}/run{rep}.log"], []),
        (["{env}-{nodes}/{rep}.out", "old/{rep}.out"], ["{env}/{rep}.out"], []),
        (["{env}/size{nodes}000.out"], ["{env}/size{number1}.out"], []),
        (["osu_{env}_np{ranks}_{rep}.txt"], ["osu_{env}_np{ranks}_{rep}.txt"], []),
        (["{env}/{nodes}nodes/slurm-{job}.out"], ["{env}/{nodes}nodes/slurm-{rep}.out"], []),
        (["{env}/a-{nodes}n-{job}-iter-{rep}"], ["{env}/a-{nodes}n-*-iter-{rep}"], []),
        (["{env}/block_{nodes}/{rep}.out"], ["{env}/block_{block}/{rep}.out"], []),
        (
            ["{env}/a-{nodes}-{ranks}-{rep}.out", "{env}/b-{nodes}-{rep}.out"],
            ["{env}/a-{nodes}-{ranks}-{rep}.out", "{env}/b-{nodes}-{rep}.out"],
            ["ranks=16*nodes"],
        ),
    ],
)
def test_usual_layouts(layouts, patterns, labels):
    runs = product(layouts, ("native", "no_bind"), (4, 8, 16), (1, 2, 3))
    paths = [
        layout.format(env=env, nodes=nodes, ranks=16 * nodes, rep=rep, job=170 + number)
        for number, (layout, env, nodes, rep) in enumerate(runs)
    ]
    proposal = propose([Example(path, "osu") for path in dict.fromkeys(paths)])
    assert (proposal.patterns, proposal.labels) == (patterns, labels)


def test_any_names_give_valid_patterns_that_match_some_of_them():
    generator = random.Random(1)
    pieces = ["a", "n", "run", "env", "é", "-", "_", ".", "/", "0", "1", "12", "9" * 30, "{", " "]
    for _ in range(200):
        start = "".join(generator.choices(pieces, k=3))
        names = {f"x{start}{''.join(generator.choices(pieces, k=3))}x" for _ in range(12)}
        names = {str(PurePath(name)) for name in names}
        for pattern in propose([Example(name, "osu") for name in sorted(names)]).patterns:
            assert any(PathPattern(pattern).match(name, name) for name in names), pattern


def test_the_flags_that_a_dry_run_proposes_import_the_folder(tmp_path, store, chpce):
    for rate, (env, rep) in enumerate(product(("native", "docker"), (1, 2)), start=1):
        write(tmp_path / "logs" / env / f"run-{rep}.out", stream_text(rate))
    words = ("import", tmp_path / "logs", "--store", store)
    flags = shlex.split(chpce(*words, "--dry-run").rpartition("--dry-run:")[2])
    chpce(*words, *flags)
    assert lab.open_store(store).dataset("stream").sizes["env"] == 2


def test_sizes_are_no_repeats_and_differently_named_logs_are_not_pooled():
    logs = [("cpu", "lmp.out", "lammps"), ("cpu", "lmp-mpich.out", "lammps")]
    logs += [("gpu", "lmp.out", "lammps"), ("cpu", "osu_bw.out", "osu-bw")]
    examples = [
        Example(f"{env}/size-{nodes}/{name}", tool, 88 * nodes if tool == "lammps" else 2)
        for env, name, tool in logs
        for nodes in (2, 4, 32, 128)[tool == "lammps" :]
    ]
    assert propose(examples).patterns == [
        "size-{nodes}/osu_bw.out",
        "{env}/size-{nodes}/{file}.out",
    ]
