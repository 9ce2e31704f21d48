"""Real links between containers on two hosts, seen by their counters."""

import secrets
import time
from contextlib import suppress

import psutil
import pytest

from runners.networks.members import Refused, boxes, sent, state
from support.hosts import SUBNET, wait_until
from support.images import make_root

pytestmark = pytest.mark.slow

MODES = ("bridge", "macvlan", "overlay")
SIZE = 2_000_000
RECEIVE = "nc -ln 5000 </dev/null | wc -c"


def send(address):
    return f"until head -c {SIZE} /dev/zero | nc -Nnw 30 {address} 5000; do sleep .02; done"


def transfer(source, target):
    """Send SIZE bytes to a container on another node."""
    target.start(RECEIVE)
    source.run(send(target.address))
    assert int(target.finish()) == SIZE


def answers(box, address):
    """Whether something at the address refuses a connection, which takes packets both ways."""
    return "refused" in box.run(f"nc -vznw 2 {address} 9 2>&1 || true")


@pytest.mark.parametrize("network", MODES)
def test_containers_reach_each_other_through_the_chosen_network_and_leave_nothing(hosts, network):
    before = [state(node) for node in hosts.nodes]
    with boxes(hosts.nodes, 2, network=network) as (first, second):
        everyone = first + second
        assert len({box.address for box in everyone}) == 4
        assert all(answers(box, other.address) for box in everyone for other in everyone)
        assert second[1].run("hostname; ls /sys/class/net").split() == ["chpce-1-1", "chpce0", "lo"]
        assert first[0].run("getent hosts chpce-1-1").split()[0] == second[1].address
        kind = "macvlan" if network == "macvlan" else "veth"
        assert kind in first[0].run("ip -d link show chpce0")
        assert ("mtu 1450" in first[0].run("ip link show chpce0")) == (network == "overlay")

        on_wire, tunnelled = sent(hosts.nodes[0]), udp_received(hosts.nodes[1])
        transfer(first[1], second[0])
        assert first[1].sent() > SIZE > first[0].sent()
        assert sent(hosts.nodes[0]) - on_wire > SIZE
        assert (udp_received(hosts.nodes[1]) > tunnelled) == (network == "overlay")
    assert [state(node) for node in hosts.nodes] == before
    assert not any(node.processes("chpce-") for node in hosts.nodes)


def udp_received(node):
    return int(node.run("awk", "/^Udp: [0-9]/ {print $2}", "/proc/net/snmp"))


@pytest.mark.parametrize("network", ["bridge", "macvlan"])  # The overlay's is in a study.
def test_the_rate_is_an_upper_bound(hosts, network):
    with boxes(hosts.nodes, network=network, rate="20mbit") as ((source,), (target,)):
        started = time.monotonic()
        transfer(source, target)
        assert 8 * SIZE / (time.monotonic() - started) < 20e6
        queue = source.run("tc -s qdisc show dev chpce0")
    assert "rate 20Mbit" in queue
    assert "dropped 0, overlimits" in queue
    assert "overlimits 0 " not in queue


def test_a_real_image_sees_the_network_and_the_names(hosts):
    image = str(make_root(hosts.shared / "image"))
    with boxes(hosts.nodes[:1], 2, network="overlay", image=image) as ((first, second),):
        assert first.run("ls /sys/class/net").split() == ["chpce0", "lo"]
        assert f"{second.address} chpce-0-1" in first.run("cat /etc/hosts")


def test_an_ordinary_user_gets_a_limited_bridge_on_one_node_and_a_remedy_beyond(hosts):
    with boxes(hosts.nodes[:1], 2, ordinary=True, network="bridge", rate="1gbit") as (pair,):
        assert answers(pair[0], pair[1].address)
        assert pair[1].run("id -u; ls /sys/class/net").split() == ["54321", "chpce0", "lo"]
        queue = pair[0].run("tc qdisc del dev chpce0 root || tc qdisc show dev chpce0")
        assert "rate 1Gbit" in queue
    for nodes, network in ((2, "bridge"), (1, "macvlan"), (1, "overlay")):
        with (
            pytest.raises(Refused, match=f"{network}.* needs root.*`network: host`"),
            boxes(hosts.nodes[:nodes], ordinary=True, network=network),
        ):
            pass


@pytest.mark.parametrize("network", ["macvlan", "overlay"])
def test_two_jobs_with_the_same_addresses_do_not_meet(hosts, network):
    with (
        boxes(hosts.nodes, network=network) as (_, (stranger,)),
        boxes(hosts.nodes, network=network) as ((source,), (target,)),
    ):
        assert stranger.address == target.address
        transfer(source, target)
        assert stranger.sent() == 0


def test_a_machine_of_the_site_keeps_an_address_that_a_container_has_too(hosts):
    front = hosts.front
    with boxes(hosts.nodes, network="macvlan") as ((source,), (target,)):
        front.run("ip", "address", "add", f"{source.address}/20", "dev", "br0")
        try:
            transfer(source, target)
            front.run("sh", "-c", f"nc -znw 1 {target.address} 9 || true")
            assert "lladdr" not in front.run("ip", "neighbour", "show", target.address)
        finally:
            front.run("ip", "address", "del", f"{source.address}/20", "dev", "br0")


@pytest.mark.parametrize(
    ("network", "victims"),
    [("bridge", "member.py"), ("macvlan", ""), ("overlay", "")],
    ids=["the-agent", "everything-macvlan", "everything-overlay"],
)
def test_nothing_outlives_kill_9(hosts, network, victims):
    node, job = hosts.nodes[0], secrets.token_hex(4)
    before, earlier = state(node), node.processes()
    with boxes([node], 2, job, network=network) as ((box, _),):
        box.start("sleep 600")
        wait_until(lambda: [p for p in node.processes() if p.name() == "sleep"], "the command")
        for process in set(node.processes(victims)) - set(earlier):
            with suppress(psutil.NoSuchProcess):
                process.kill()
    wait_until(lambda: not set(node.processes()) - set(earlier), "the processes to end", 30)
    wait_until(lambda: state(node) == before, "the node's network to be as it was")
    # A link that lived on out of sight would still hold its MAC address or VXLAN number.
    wait_until(lambda: opens([node], job, network=network), "the links to be free", 30)


def opens(nodes, job, **settings):
    with suppress(Refused), boxes(nodes, 2, job, **settings):
        return True
    return False


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"subnet": f"{SUBNET}.64/26"}, "overlap this node's route to .* Set `subnet:`"),
        ({"subnet": "10.1.1.0/30"}, "4 containers are too many"),
        ({"vxlan_port": 5001}, "already in use.*`vxlan_port`"),
    ],
)
def test_a_network_that_cannot_be_made_is_refused_and_leaves_nothing(hosts, settings, words):
    node = hosts.nodes[0]
    node.run("sh", "-c", "ip link add site up type vxlan external dstport 5001")
    try:
        before = state(node)
        with (
            pytest.raises(Refused, match=words),
            boxes(hosts.nodes, 2, network="overlay", **settings),
        ):
            pass
        assert state(node) == before
    finally:
        node.run("ip", "link", "del", "site")
