import pytest

from chpce_runners.system.capture import Capture


@pytest.mark.parametrize("end", [b"\n", b"\r", b"\r\n"])
def test_a_flood_keeps_whole_lines_however_they_end(end):
    capture = Capture(limit=64)
    capture.add(b"begin" + end + (b"step 12345" + end) * 99 + b"elapsed 4\n")
    first, *middle, last = capture.content().splitlines()
    assert (first, last) == (b"begin", b"elapsed 4")
    assert [line for line in middle if line != b"step 12345" and b"left out" not in line] == []
