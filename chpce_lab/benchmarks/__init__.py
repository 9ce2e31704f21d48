"""The benchmarks that a study can name."""

from typing import Any

from chpce_lab.benchmarks.base import Benchmark
from chpce_runners.registry import Registry

BENCHMARKS: Registry[type[Benchmark[Any]]] = Registry(
    "chpce_lab.benchmarks",
    {
        "command": "chpce_lab.benchmarks.command:Command",
        "hpcc": "chpce_lab.benchmarks.hpcc:HPCC",
        "hpl": "chpce_lab.benchmarks.hpl:HPL",
        "linpack": "chpce_lab.benchmarks.linpack:Linpack",
        "stream": "chpce_lab.benchmarks.stream:Stream",
        "osu-latency": "chpce_lab.benchmarks.osu:Latency",
        "osu-bw": "chpce_lab.benchmarks.osu:Bandwidth",
        "osu-bibw": "chpce_lab.benchmarks.osu:BidirectionalBandwidth",
        "osu-mbw-mr": "chpce_lab.benchmarks.osu:MultiPairBandwidth",
        "osu-alltoallv": "chpce_lab.benchmarks.osu:Alltoallv",
        "osu-allreduce": "chpce_lab.benchmarks.osu:Allreduce",
        "iozone": "chpce_lab.benchmarks.iozone:Iozone",
        "fio": "chpce_lab.benchmarks.fio:Fio",
        "openfoam": "chpce_lab.benchmarks.openfoam:OpenFoam",
        "namd": "chpce_lab.benchmarks.namd:Namd",
        "gromacs": "chpce_lab.benchmarks.gromacs:Gromacs",
        "startup": "chpce_lab.benchmarks.startup:Startup",
        "micro-stream": "chpce_lab.benchmarks.micro.stream:MicroStream",
        "micro-dgemm": "chpce_lab.benchmarks.micro.dgemm:Dgemm",
        "micro-gups": "chpce_lab.benchmarks.micro.gups:Gups",
        "micro-alltoallv": "chpce_lab.benchmarks.micro.alltoallv:MicroAlltoallv",
        "micro-io": "chpce_lab.benchmarks.micro.io:FileIO",
    },
    replaceable={
        "hpcg": "chpce_lab.benchmarks.hpcg:HPCG",
        "imb-pingpong": "chpce_lab.benchmarks.imb.run:ImbPingPong",
        "imb-pingping": "chpce_lab.benchmarks.imb.run:ImbPingPing",
        "imb-sendrecv": "chpce_lab.benchmarks.imb.run:ImbSendrecv",
        "imb-exchange": "chpce_lab.benchmarks.imb.run:ImbExchange",
        "imb-uniband": "chpce_lab.benchmarks.imb.run:ImbUniband",
        "imb-biband": "chpce_lab.benchmarks.imb.run:ImbBiband",
        "imb-bcast": "chpce_lab.benchmarks.imb.run:ImbBcast",
        "imb-allgather": "chpce_lab.benchmarks.imb.run:ImbAllgather",
        "imb-alltoall": "chpce_lab.benchmarks.imb.run:ImbAlltoall",
        "imb-alltoallv": "chpce_lab.benchmarks.imb.run:ImbAlltoallv",
        "imb-reduce": "chpce_lab.benchmarks.imb.run:ImbReduce",
        "imb-allreduce": "chpce_lab.benchmarks.imb.run:ImbAllreduce",
        "lammps": "chpce_lab.benchmarks.lammps:Lammps",
        "micro-p2p": "chpce_lab.benchmarks.micro.p2p:PointToPoint",
    },
)
