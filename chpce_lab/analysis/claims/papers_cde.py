"""The claims of papers C, D and E: runtimes, HPL over container networks, and KVM's devices."""

from collections.abc import Iterator

from chpce_lab.analysis.claims.claim import Claim
from chpce_lab.analysis.claims.effects import Overhead
from chpce_lab.analysis.claims.env_filters import KVM, EnvFilter, other_than
from chpce_lab.analysis.claims.paper_a import HPL
from chpce_lab.analysis.claims.paper_b import over

DOCKER = EnvFilter("Docker", ("docker",))
LXC = EnvFilter("LXC", ("lxc",))
SINGULARITY = EnvFilter("Singularity or Apptainer", ("singularity", "apptainer"))
_FOAM = ("openfoam:wall_time", "openfoam:execution_time")


def claims() -> Iterator[Claim]:
    """Yield the claims of papers C, D and E."""
    yield from _of_paper_c()
    yield from _of_paper_d()
    yield from _of_paper_e()


def _of_paper_c() -> Iterator[Claim]:
    inside = DOCKER.having("with io: image", io="image")
    triad = ("stream:triad", "micro-stream:triad", "hpcc:StarSTREAM_Triad")
    bandwidth = ("osu-bw:bandwidth", "micro-p2p:bandwidth")
    large = {"size": (4 * 10**6, 2**22), "pair": ("inter-node", "default")}
    effects = {
        "hpl-docker": ("Docker slows HPL by {size}", Overhead(HPL, DOCKER)),
        "hpl-lxc": ("LXC slows HPL by {size}", Overhead(HPL, LXC)),
        "hpl-singularity": (
            "Singularity speeds up HPL by {size}",
            Overhead(HPL, SINGULARITY, scale="gain"),
        ),
        "write-docker": (
            "Writing inside Docker's image is {size} slower",
            Overhead(("iozone:write", "micro-io:sequential_write"), inside),
        ),
        "read-docker": (
            "Reading inside Docker's image is {size} slower",
            Overhead(("iozone:read", "micro-io:sequential_read"), inside),
        ),
        "stream-docker": ("Docker slows STREAM by {size}", Overhead(triad, DOCKER)),
        "bandwidth-docker": (
            "Docker's overlay costs {size} of MPI bandwidth at 4 MB",
            Overhead(bandwidth, over("overlay", DOCKER), nodes=2, at=large),
        ),
    }
    for key, (text, effect) in effects.items():
        yield Claim(f"C-{key}", text, effect, "about", (key,))


def _of_paper_d() -> Iterator[Claim]:
    for key, kind in (("singularity", SINGULARITY), ("macvlan", over("macvlan"))):
        text, effect = f"HPL matches bare metal in {kind.name}", Overhead(HPL, kind, nodes=2)
        yield Claim(f"D-hpl-{key}", text, effect, "matches", source="Section 5, on Fig. 2")
    effect = Overhead(HPL, over("calico"), nodes=2)
    yield Claim("D-hpl-calico", "Calico slows HPL by {size}", effect, "about", ("hpl-calico",))
    effect = Overhead(HPL, over("overlay"), nodes=2)
    yield Claim(
        "D-hpl-overlay", "An overlay slows HPL by up to {size}", effect, "up to", ("hpl-overlay",)
    )


def _of_paper_e() -> Iterator[Claim]:
    model = KVM.having("with another cpu than host", cpu=other_than("host"))
    effect = Overhead(("linpack:gflops", "micro-dgemm:dgemm"), model, scale="times")
    text = "A VM's CPU model makes Linpack up to {size} slower"
    yield Claim("E-cpu-model", text, effect, "up to", ("linpack-cpu-model",))
    virtio, rtl = (KVM.having(f"with nic: {nic}", nic=nic) for nic in ("virtio", "rtl8139"))
    effect = Overhead(HPL, virtio, nodes=2)
    yield Claim(
        "E-virtio", "A VM with virtio slows HPL by {size}", effect, "about", ("hpl-virtio",)
    )
    effect = Overhead(HPL, rtl, nodes=2, scale="times")
    yield Claim(
        "E-rtl8139", "A VM with rtl8139 makes HPL {size} slower", effect, "about", ("hpl-rtl8139",)
    )
    effect = Overhead(_FOAM, virtio, DOCKER, nodes=2, scale="times")
    text = "interFoam is over {size} slower in KVM than in Docker"
    yield Claim("E-foam-kvm", text, effect, "at least", ("foam-kvm",))
    effect = Overhead(_FOAM, over("bridge"), over("host"), nodes=2)
    yield Claim(
        "E-foam-bridge", "A bridge slows interFoam by {size}", effect, "about", ("foam-bridge",)
    )
