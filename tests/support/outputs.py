"""Output of real tools, made on the project's own machine, and ways to vary it."""

from support import ROOT

OUTPUTS = ROOT / "tests" / "readers" / "outputs"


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
