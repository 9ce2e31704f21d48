"""Environments in words."""

from chpce_lab.analysis.table.environments import describe_environments
from support.stores import fill_store, make_cell


def test_each_environment_gets_its_own_description_and_a_runtimes_are_together(tmp_path):
    cells = [
        make_cell("host", runtime="baremetal"),
        make_cell("host", "other", runtime="baremetal", settings={"fabric": "tcp"}),
        make_cell("control", runtime="baremetal"),
        make_cell("a-vm", runtime="qemu", emulated=True, settings={"memory": "1G"}),
        make_cell("split", runtime="chpce", settings={"containers": 2, "network": "bridge"}),
        make_cell("d1", runtime="docker", settings={"binds": ["/a"]}),
        make_cell("d2", runtime="docker", settings={"binds": ["/b"]}),
        make_cell("twin1", runtime="lxc"),
        make_cell("twin2", runtime="lxc"),
        make_cell("odd", runtime="plugin", settings={"huge_pages": True}),
        make_cell("imported"),
    ]
    store = fill_store(tmp_path, cells, lambda *_: [["elapsed", 1.0]], 1, control="control")
    assert list(describe_environments(store)["description"].items()) == [
        ("host", "bare metal"),
        ("control", "bare metal, second copy as a control"),
        ("split", "cHPCe, 2 containers a node, bridge network"),
        ("d1", "Docker, binds /a"),
        ("d2", "Docker, binds /b"),
        ("imported", "imported"),
        ("twin1", "LXC (twin1)"),
        ("twin2", "LXC (twin2)"),
        ("odd", "plugin, with huge pages"),
        ("a-vm", "QEMU virtual machine, emulated"),
    ]
