"""Output of real tools, made on the project's own machine, and ways to vary it."""

from support import ROOT

OUTPUTS = ROOT / "tests" / "readers" / "outputs"
# Our own runs of IOR and mdtest 4.1, BabelStream 5.0, NPB-CPP 4.1 and ReFrame 4.10. The host is
# renamed. Paths, NPB's closing lines and ReFrame's empty fields are removed.
READ_ONLY_OUTPUTS = ROOT / "tests" / "readers" / "read_only_outputs"
# No GPU was at hand, so this is synthetic. It has the layout of nccl-tests 2.17.
NCCL = """# Collective test starting: all_reduce_perf
# nThread 1 nGpus 1 minBytes 8 maxBytes 1048576 step: 2(factor) iters: 20 validation: 1 graph: 0
#
# Using devices
#  Rank  0 Group  0 Pid     11 on      gpu-1 device  0 [0000:01:00] Synthetic
#  Rank  1 Group  0 Pid     12 on      gpu-2 device  0 [0000:01:00] Synthetic
#
#                                         out-of-place                  in-place
#    size     count   type  redop  root   time  algbw  busbw #wrong     time  algbw  busbw #wrong
#     (B) (elements)                      (us) (GB/s) (GB/s)            (us) (GB/s) (GB/s)
        8         2  float    sum    -1  20.00   0.00   0.00      0    21.00   0.00   0.00      0
  1048576    262144  float    sum    -1  100.0  10.49  10.49      0    200.0   5.24   5.24      0
# Out of bounds values : 0 OK
# Avg bus bandwidth    : 3.93236
#
# Collective test concluded: all_reduce_perf
"""


def output(name):
    return (OUTPUTS / name).read_text()


def stream_text(triad=17674.2, threads=2, elements=10_000_000):
    """Return STREAM's output with other figures."""
    text = output("stream.out").replace("17674.2", f"{triad:.1f}")
    text = text.replace("size = 10000000", f"size = {elements}")
    return text.replace("ted = 2", f"ted = {threads}")


def write(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path
