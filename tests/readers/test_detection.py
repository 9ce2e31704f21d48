"""Files that hold several tools, or several simultaneous copies of one."""

import pytest

import chpce_lab as lab
from chpce_lab.readers.detection import find_runs
from support.outputs import output, stream_text, write


def test_tools_in_one_job_output_keep_their_order():
    names = ["osu_latency.out", "hpccoutf.txt", "hpl.out", "stream.out", "osu_allreduce.out"]
    runs = find_runs("".join(map(output, names)))
    assert [run.values for run in runs] == [find_runs(output(n))[0].values for n in names]


def labelled(text, rank):
    return [f"{rank}: {line}" for line in text.splitlines(keepends=True)]


@pytest.mark.parametrize("how", ["prefixes", "interleaved", "flux", "told"])
def test_simultaneous_copies_are_one_run(how, tmp_path):
    slow, fast = stream_text(1000), stream_text(3000)
    split = slow.index("Function")
    text = {
        "prefixes": "".join(map("".join, zip(labelled(slow, 0), labelled(fast, 1), strict=True))),
        "interleaved": slow[:split] + fast + slow[split:],
        "flux": slow + fast + '{"context":{"taskmap":{"version":1,"map":[[0,1,2,1]]}}}\n',
        "told": slow + fast,
    }[how]
    table = lab.read(write(tmp_path / "out", text), simultaneous=how == "told")
    row = table.query("metric == 'triad'")[["run", "value", "threads", "copies", "valid"]]
    assert row.to_numpy().tolist() == [[0, 2000, 4, 2, True]]
    assert sorted(table.query("metric == 'triad_of_process'")["value"]) == [1000, 3000]


def test_a_cut_run_before_whole_ones_is_no_copy():
    whole = stream_text()
    runs = find_runs(whole[: whole.index("Function")] + whole + whole)
    assert [(bool(run.problem), run.threads) for run in runs] == [(True, 2), (False, 2), (False, 2)]
