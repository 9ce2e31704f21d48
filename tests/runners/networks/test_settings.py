import json
from ipaddress import IPv4Address, IPv4Network

import pytest
from hypothesis import given
from hypothesis import strategies as st

from chpce_runners.environments.chpce.runtime import CHPCeSettings
from chpce_runners.environments.oci.network import place_options, read_endpoint
from chpce_runners.errors import Unavailable
from chpce_runners.networks import bits_per_second, node
from chpce_runners.networks.commands import NetworkCommands, Uplink
from chpce_runners.topology.places import Endpoint, Place

TWO_NODES = Place("0123abcd", addresses=("10.0.0.1", "10.0.0.2"), interface="ib0")


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"rate": "1gbit"}, "the node's own link"),
        ({"network": "bridge", "rate": "100mbps"}, "like 100mbit"),
        ({"network": "bridge", "rate": "0gbit"}, "between 100kbit"),
        ({"network": "bridge", "rate": "1gbit\nqdisc del"}, "like 100mbit"),
        ({"network": "overlay", "structure": "outside"}, "cannot reach ranks"),
        ({"subnet": "10.0.0.1/24"}, "subnet must be like"),
        ({"subnet": "127.0.0.0/24"}, "ordinary addresses"),
        ({"vxlan_port": 0}, "between 1 and 65535"),
        ({"affinity": "cpu", "cpus": 0}, "`affinity` chooses"),
    ],
)
def test_settings_that_no_node_could_honour(settings, words):
    with pytest.raises(ValueError, match=words):
        CHPCeSettings(**settings)


def test_rates():
    assert list(map(bits_per_second, ["100kbit", "100 Mbit", "0.5gbit"])) == [1e5, 1e8, 5e8]


@given(st.sampled_from(["bridge", "macvlan", "overlay"]), st.integers(1, 6), st.integers(1, 64))
def test_every_container_has_its_own_address_and_knows_all(network, nodes, containers):
    settings = CHPCeSettings(network=network)
    place = Place("0123abcd", 0, 0, containers, tuple(f"10.0.0.{n + 1}" for n in range(nodes)))
    lines = NetworkCommands(settings, place, Uplink("eth0")).container()
    known = [line.split() for line in lines if line.startswith("neighbour")]
    addresses, macs = {IPv4Address(words[2]) for words in known}, {words[4] for words in known}
    assert len(addresses) == nodes * containers
    assert addresses <= set(IPv4Network(settings.subnet).hosts())
    assert len(macs) == (containers + (nodes > 1) if network == "bridge" else len(addresses))
    assert all(int(mac[:2], 16) & 3 == 2 for mac in macs), "local and unicast"


def test_only_an_overlay_can_use_infiniband(monkeypatch):
    monkeypatch.setattr(node, "_may_configure", lambda: True)
    monkeypatch.setattr(node, "query_ip", lambda *_: [{"link_type": "infiniband", "mtu": 2044}])
    assert node.find_uplink(CHPCeSettings(network="overlay"), TWO_NODES) == Uplink("ib0", 2044)
    with pytest.raises(Unavailable, match=r"needs Ethernet, and ib0 is infiniband.*overlay"):
        node.find_uplink(CHPCeSettings(network="macvlan"), TWO_NODES)


def test_dockers_default_bridge_is_refused_between_nodes():
    with pytest.raises(Unavailable, match="does not reach other nodes"):
        place_options("bridge", TWO_NODES)


@pytest.mark.parametrize(
    ("mac", "interfaces", "chosen"),
    [
        ("02:42:0a:00:01:05", "eth0 02:42:ac:12:00:03\neth1 02:42:0a:00:01:05", "eth1"),
        ("", "lo 00:00:00:00:00:00\ntunl0 00:00:00:00\ncali0 ee:ee:ee:ee:ee:ee", "cali0"),
    ],
)
def test_the_interface_of_a_named_network(mac, interfaces, chosen):
    networks = json.dumps({"hpc": {"IPAddress": "10.0.1.5", "MacAddress": mac}})
    assert read_endpoint("hpc", networks, interfaces) == Endpoint("10.0.1.5", chosen)


@pytest.mark.parametrize("networks", ["null", '{"none": {"IPAddress": ""}}'])
def test_a_container_without_an_address_is_refused(networks):
    with pytest.raises(Unavailable, match="no IPv4 address"):
        read_endpoint("none", networks, "lo 00:00:00:00:00:00")
