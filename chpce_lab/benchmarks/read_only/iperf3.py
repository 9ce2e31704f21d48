"""iperf3's reports with --json or --json-stream."""

from collections.abc import Iterator

from chpce_lab.model import Metric, Value
from chpce_lab.readers.formats import Format
from chpce_lab.readers.json_reports import JsonObject, json_reports, runs_in_reports
from chpce_lab.readers.runs import Run, known, pieces, value

METRICS = {
    "bandwidth": Metric("Gbit/s", "higher", headline=True),
    "sent_bandwidth": Metric("Gbit/s", "higher"),
    "reverse_bandwidth": Metric("Gbit/s", "higher", headline=True),
    "jitter": Metric("ms", "lower"),
}
# With --get-server-output, the server's report is inside the client's.
_START = r'\{(?<!_json":\{)(?<!_json": \{)\s*+"start": ?\{'
_EVENT = r'\{"event": ?"(?:%s)"'
_TOTALS = {
    "sum_received": "bandwidth",
    "sum_sent": "sent_bandwidth",
    "sum_received_bidir_reverse": "reverse_bandwidth",
}


def read_runs(text: str) -> list[Run]:
    """Return one run for each test, summed over its streams."""
    reports = json_reports(text, _START)
    for at, lines in pieces(text, _EVENT % "start")[1:]:
        events = (event for _, event in json_reports(lines, _EVENT % "start|end|error") if event)
        report = {event["event"]: event.get("data") for event in events}
        reports.append((at, report if report.keys() & {"end", "error"} else None))
    return runs_in_reports(reports, "iperf3", _read)


def _read(report: JsonObject) -> Iterator[Run]:
    if "error" in report:
        yield Run(benchmark="iperf3", problem=f"iperf3 stopped: {str(report['error'])[:200]}")
        return
    test, end = report["start"]["test_start"], report["end"]
    rates = {name: end[key]["bits_per_second"] for key, name in _TOTALS.items() if key in end}
    udp = end.get("sum", {})
    if udp and not rates:  # Older versions give only the rate that was sent, and the loss.
        sent = udp["bits_per_second"]
        rates = {"bandwidth": sent * (1 - udp["lost_percent"] / 100), "sent_bandwidth": sent}
    # These are often 0, of which there is no ratio.
    counts = {
        "retransmits": end.get("sum_sent", {}).get("retransmits"),
        "lost": udp.get("lost_percent"),
    }
    direction = "reverse" if test.get("reverse") else "forward"
    yield Run(
        benchmark="iperf3",
        values=[one for name, rate in rates.items() for one in value(name, rate, "bit/s")]
        + value("jitter", udp.get("jitter_ms"), "ms"),
        metrics=METRICS,
        details=[
            Value(name, float(number), "%" if name == "lost" else "")
            for name, number in counts.items()
            if number is not None
        ],
        parameters=known(
            protocol=str(test["protocol"])[:20].lower(),
            direction="both" if "reverse_bandwidth" in rates else direction,
            streams=int(test["num_streams"]),
            block_size=int(test["blksize"]),
            target_bitrate=int(test.get("target_bitrate", 0)) or None,
        ),
    )


FORMAT = Format(
    ('"connected":',),
    read_runs,
    mpi=False,
    subsystem="interconnect",
    byte_dimensions=("block_size",),
    description="Network bandwidth (iperf3)",
    metric_names={"bandwidth": "Received bandwidth"},
)
