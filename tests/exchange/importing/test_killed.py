import random
import time

import pytest

import chpce_lab as lab
from support import KILLS
from support.commands import wait_until
from support.forked import killed_afterwards
from support.outputs import stream_text, write

AHEAD = 100
PATTERN = "{env}/run-{rep}.out"
# Small batches, or the whole import would be one write.
SMALL_BATCHES = {"chpce_lab.store.writer._BATCH_BYTES": 1}


@pytest.mark.slow
def test_kills_at_random_points_of_an_import_lose_and_double_nothing(tmp_path, store, take):
    logs, chance, seen = tmp_path / "logs", random.Random(1), set()
    files = 0
    command = ["import", logs, "--store", store, "--pattern", PATTERN]
    for kills in range(KILLS):
        # However far the last import came, this one has work to do.
        for rep in range(files, files := len(seen) + AHEAD):
            write(logs / f"native/run-{rep}.out", stream_text(10_000 + rep))
        with killed_afterwards(*command, settings=SMALL_BATCHES):
            wait_until(lambda earlier=kills: len(list(store.glob("journal/*/*"))) > earlier)
            time.sleep(chance.uniform(0, 0.003))
        stored = {trial["id"] for trial in lab.open_store(store).results("stream").trials}
        assert stored >= seen
        seen = stored
    take(logs, pattern=PATTERN)
    results = lab.open_store(store)
    assert results.damage == []
    triads = results.dataset("stream")["triad"].values.ravel()
    assert sorted(round(1000 * rate) - 10_000 for rate in triads) == list(range(files))
