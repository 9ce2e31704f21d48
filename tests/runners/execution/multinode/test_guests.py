import socket
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest

from chpce_runners.environments import Place
from chpce_runners.environments.qemu.netdev import SocketNetdev
from runners.execution.multinode.studies import leftovers, ranks_by_env, run, where_study
from support.vm import require_vm


@pytest.mark.slow
def test_mpi_between_two_guests(hosts, tmp_path):
    require_vm()
    guest = {"emulate": True, "kvm": False, "memory": "512M", "disk": "64M", "vcpus": 1}
    study = {"threads": 2, "nodes": 2, "cluster": hosts.cluster(), "entry": {"timeout": "15m"}}
    store = run(where_study(tmp_path, {"qemu": guest | {"fabric": "tcp"}}, **study))
    said = ranks_by_env(store)["qemu"]
    assert [(rank["host"], rank["cpus"]) for rank in said] == [
        ("chpce-0-0", "1"),
        ("chpce-1-0", "1"),
    ]
    assert store.trials().emulated.all()
    assert not leftovers(hosts)


def test_the_cable_hangs_up_on_a_stranger_and_then_stops_listening():
    with ExitStack() as held, ThreadPoolExecutor(1) as pool:
        first, second = (
            SocketNetdev(Place(node=n, addresses=("127.0.0.1",) * 2), held) for n in (0, 1)
        )
        announcement = first.announce()
        address = "127.0.0.1", int(announcement.split()[0])
        waiting = pool.submit(first.connect, announcement)
        with socket.create_connection(address, 60) as stranger:
            stranger.sendall(bytes(16))
            assert stranger.recv(1) == b""
        second.connect(announcement)
        waiting.result()
        ends = [
            held.enter_context(socket.fromfd(cable.descriptor, socket.AF_INET, socket.SOCK_STREAM))
            for cable in (first, second)
        ]
        assert ends[0].getpeername() == ends[1].getsockname()
        assert first._listener.fileno() == -1
