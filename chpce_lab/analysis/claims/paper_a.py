"""Paper A's claims: cHPCe and KVM against bare metal, on x86 and POWER."""

from collections.abc import Iterator

from chpce_lab.analysis.claims.claim import Claim
from chpce_lab.analysis.claims.effects import Level, Overhead
from chpce_lab.analysis.claims.env_filters import BARE_METAL, KVM, EnvFilter
from chpce_lab.analysis.claims.evidence import POWER, X86
from chpce_lab.analysis.claims.trends import (
    BlockSpread,
    PowerSaving,
    Trend,
    counted,
    mpi_share,
    timed_trend,
)

CHPCE = EnvFilter("cHPCe", ("chpce",))
HPL = ("hpcc:HPL_Tflops", "hpl:gflops")
_LATENCY = (
    *("hpcc:AvgPingPongLatency_usec", "hpcc:RandomlyOrderedRingLatency_usec"),
    *("micro-p2p:latency", "osu-latency:latency"),
)
_BANDWIDTH = (
    *("hpcc:AvgPingPongBandwidth_GBytes", "hpcc:RandomlyOrderedRingBandwidth_GBytes"),
    *("micro-p2p:bandwidth", "osu-bw:bandwidth"),
)
_DISK = ("iozone:random_write", "iozone:strided_read", "micro-io:sequential_*")
_SINGLE_TRIAD, _STAR_TRIAD = "hpcc:SingleSTREAM_Triad", "hpcc:StarSTREAM_Triad"
_STAR_DGEMM = "hpcc:StarDGEMM_Gflops"
_MISSES = ("l1d_misses", "l2d_misses", "l3d_misses", "l1i_misses", "l2i_misses", "l3i_misses")
_COUNTERS = "hpcc with hardware counters"


def claims() -> Iterator[Claim]:
    """Yield paper A's claims."""
    yield from _of_the_container()
    for family in (X86, POWER):
        yield from _of_a_family(family, family.lower())
    yield Claim(
        "A-ptrans-vm-x86",
        "A VM slows PTRANS by up to {size} on x86",
        Overhead(("hpcc:PTRANS_GBs",), KVM, family=X86),
        "up to",
        ("ptrans-vm-x86",),
    )
    for key, kind in (("chpce", CHPCE), ("vm", KVM)):
        memory = Level(("startup:memory",), kind, "MB")
        text = f"Starting {kind.name} adds {{size}} of memory"
        yield Claim(f"A-memory-{key}", text, memory, "about", (f"pss-{key}",))
    source = "Disk performance, on Figs. 18-19"
    text = "Disk access costs next to nothing in cHPCe"
    yield Claim("A-disk-chpce", text, Overhead(_DISK, CHPCE), "free", source=source)
    text = "Disk access is clearly slower in a VM"
    yield Claim("A-disk-vm", text, Overhead(_DISK, KVM), "costs", source=source)
    yield from _of_more_threads()


def _of_the_container() -> Iterator[Claim]:
    effect = Overhead(HPL, CHPCE, family=X86, at_peak=True)
    text = "cHPCe lowers HPL's best rate by at most {size} on x86"
    yield Claim("A-hpl-chpce", text, effect, "at most", ("hpl-chpce",))
    for name, metrics in (("latency", _LATENCY), ("bandwidth", _BANDWIDTH)):
        text = f"cHPCe costs less than {{size}} in {name}"
        yield Claim(f"A-{name}", text, Overhead(metrics, CHPCE), "at most", (f"{name}-chpce",))


def _of_a_family(family: str, key: str) -> Iterator[Claim]:
    text = f"HPL reaches {{size}} of theoretical peak on {family}"
    share = Level(HPL, BARE_METAL, "share", family)
    yield Claim(f"A-peak-{key}", text, share, "about", (f"peak-{key}",), factor=1.1)
    yield Claim(
        f"A-hpl-vm-{key}",
        f"A VM slows HPL by {'up to' if family == X86 else 'at most'} {{size}} on {family}",
        Overhead(HPL, KVM, family=family),
        "up to" if family == X86 else "at most",
        (f"hpl-vm-{key}-abstract", f"hpl-vm-{key}"),
    )
    for test in ("Star", "MPI"):
        name = f"{test.lower()}-gups-vm-{key}"
        effect = Overhead((f"hpcc:{test}RandomAccess_GUPs",), KVM, family=family)
        text = f"A VM slows {test}RandomAccess by up to {{size}} on {family}"
        yield Claim(f"A-{name}", text, effect, "up to", (name,))
    name, text = f"memory-penalty-{key}", f"A VM's worst penalty in STREAM is {{size}} on {family}"
    effect = Overhead((_SINGLE_TRIAD, _STAR_TRIAD), KVM, family=family)
    yield Claim(f"A-{name}", text, effect, "up to", (name,))
    for env, kind in (("chpce", CHPCE), ("vm", KVM)):
        loses = kind is KVM and family == X86
        relation = "falls from {0} to {1}, or in that proportion," if loses else "is no lower"
        than = "on moving from bare metal to" if loses else "than bare metal's in"
        yield Claim(
            f"A-triad-{env}-{key}",
            f"On {family}, the best SingleSTREAM Triad {relation} {than} {kind.name}",
            Overhead((_SINGLE_TRIAD,), kind, family=family, at_peak=True),
            "about" if loses else "free",
            (f"triad-baremetal-{key}", f"triad-{env}-{key}"),
            from_values=True,
        )
    text = f"The block size changes DGEMM's rate by up to {{size}} on {family}"
    yield Claim(f"A-block-{key}", text, BlockSpread(family), "up to", (f"block-{key}",))


def _of_more_threads() -> Iterator[Claim]:
    dgemm, stream = "Compute performance, on Fig. 5", "Memory performance, on Figs. 9-10"
    trends = {
        "stream": ("each rank's STREAM bandwidth falls", stream, timed_trend(_STAR_TRIAD)),
        "dgemm-x86": (
            "each rank's DGEMM rate falls on x86",
            dgemm,
            timed_trend(_STAR_DGEMM, family=X86),
        ),
        "dgemm-power-few": (
            "each rank's DGEMM rate rises up to 8 threads on POWER",
            dgemm,
            timed_trend(_STAR_DGEMM, family=POWER, threads=range(1, 9), rises=True),
        ),
        "dgemm-power-many": (
            "each rank's DGEMM rate falls beyond 8 threads on POWER",
            dgemm,
            timed_trend(_STAR_DGEMM, family=POWER, threads=range(8, 2**31)),
        ),
        "mpi-share": (
            "the share of time in MPI rises",
            "Compute performance, on Fig. 3",
            Trend(mpi_share, "hpcc with a profile", rises=True),
        ),
        "dgemm-misses": (
            "DGEMM's L1 data misses rise",
            "Compute performance, DGEMM",
            Trend(counted("StarDGEMM", "l1d_misses"), _COUNTERS, rises=True),
        ),
        "stream-misses": (
            "STREAM's cache misses fall",
            stream,
            Trend(counted("StarSTREAM", *_MISSES), _COUNTERS),
        ),
    }
    for key, (words, source, trend) in trends.items():
        text = f"With more threads, {words}"
        yield Claim(f"A-threads-{key}", text, trend, "positive", source=source)
    saving = PowerSaving(counted("StarDGEMM", "l3d_misses"), _COUNTERS)
    text = "DGEMM has up to {size} fewer L3 data misses on POWER than on x86"
    yield Claim("A-l3-misses", text, saving, "up to", ("l3-misses",))
