"""Each outcome, and which results count as evidence."""

import math

import pytest

from analysis.claims.machines import GUEST, HOST, by_env, container, judged, synthetic
from chpce_lab.analysis.claims import CLAIMS, check_claims, rules
from chpce_lab.errors import SelectionError
from chpce_lab.store.answers import EXPERIMENTS, add_answers
from chpce_lab.store.records import Context
from chpce_lab.store.writer import Writer
from support.campaigns import empty_store

HPL = "hpl:gflops"
TWO_NODES = [{"threads": 2, "nodes": 2}]


def guest_store(path, rate, guest=GUEST, **options):
    return synthetic(path, HPL, {"a": HOST, "b": guest}, by_env(a=100, b=rate), **options)


@pytest.mark.parametrize(
    ("rate", "options", "outcome", "why"),
    [
        (80, {}, "holds", "allows +13.3% to +31.5%"),
        (99, {}, "contradicted", "lies outside"),
        (40, {}, "contradicted", "lies outside"),
        (80, {"noise": 0.3}, "undecided", "lies partly outside"),
        (80, {"rounds": 3}, "undecided", "so few runs"),
        (80, {"guest": GUEST | {"emulated": True}}, "no data", "Emulated results are no evidence"),
        (80, {"places": [{"oversubscribed": True}]}, "no data", "Oversubscribed results"),
        (
            80,
            {"guest": container()},
            "no data",
            "It needs hpcc or hpl in a KVM guest and bare metal",
        ),
        (80, {"guest": GUEST | {"settings": {"cpu": "qemu64"}}}, "no data", "It needs"),
        (80, {"places": [{"arch": "ppc64le"}]}, "no data", "on x86"),
    ],
)
def test_a_published_size(tmp_path, rate, options, outcome, why):
    row = judged(guest_store(tmp_path, rate, **options), "A-hpl-vm-x86")
    assert (row["outcome"], row["published"]) == (outcome, "20% and 21%")
    assert why in row["why"]


def test_a_gap_that_a_library_is_proved_to_cause_is_no_evidence(tmp_path):
    store = guest_store(tmp_path, 12)
    assert judged(store, "A-hpl-vm-x86")["outcome"] == "contradicted"
    cause = {"benchmark": "mine", "env": "b", "status": "proved", "kind": "library"}
    answer = {"sentence": "", "text": "", "gap": {"exists": True, "ratio": 8}, "rows": [cause]}
    with Writer(tmp_path / EXPERIMENTS) as writer:
        add_answers(writer, {store.latest_runs()[0].wants[1].cell: answer})
    assert "Different-library results are no evidence" in judged(store, "A-hpl-vm-x86")["why"]


def test_an_empty_store_has_no_data_for_any_claim(tmp_path):
    table = check_claims(empty_store(tmp_path).path)
    assert table["outcome"].tolist() == ["no data"] * len(CLAIMS)
    assert table["id"].is_unique
    assert table["source"].str.len().all()


def test_the_interval_is_that_of_compare(tmp_path):
    from chpce_lab import compare

    store = guest_store(tmp_path, 80, noise=0.02)
    row, (expected,) = judged(store, "A-hpl-vm-x86"), compare(store).to_dict("records")
    assert [row[n] for n in ("estimate", "low", "high")] == [
        expected[n] for n in ("overhead", "low", "high")
    ]


@pytest.mark.parametrize(
    ("arch", "emulated", "outcome"),
    [("big-iron", False, "holds"), ("ppc64le-emulated", True, "no data")],
)
def test_power_is_what_the_node_reports_and_never_an_emulator(tmp_path, arch, emulated, outcome):
    places, context = [{"arch": arch, "emulated": emulated}], Context(node={"arch": "ppc64le"})
    store = guest_store(tmp_path, 98, places=places, context=context)
    assert judged(store, "A-hpl-vm-power")["outcome"] == outcome
    assert judged(store, "A-hpl-vm-x86")["outcome"] == "no data"


def test_names_are_no_evidence_until_the_user_describes_them(tmp_path):
    store = synthetic(tmp_path, HPL, {"baremetal": {}, "kvm": {}}, by_env(baremetal=100, kvm=80))
    assert "No result records its runtime" in judged(store, "A-hpl-vm-x86")["why"]
    assert judged(store, "A-hpl-vm-x86", baremetal=HOST, kvm=GUEST)["outcome"] == "holds"
    with pytest.raises(SelectionError, match="Did you mean 'kvm'"):
        check_claims(store, described={"kvn": GUEST})


def test_up_to_takes_the_worst_threads_and_at_peak_the_best(tmp_path):
    rates = {1: {"a": 10, "b": 8, "c": 5}, 2: {"a": 20, "b": 20, "c": 21}}
    envs, places = {"a": HOST, "b": GUEST, "c": container()}, [{"threads": 1}, {"threads": 2}]
    store = synthetic(tmp_path, HPL, envs, lambda cell: rates[cell.threads][cell.env], places)
    table = check_claims(store).set_index("id")
    assert table.loc[["A-hpl-vm-x86", "A-hpl-chpce"], "outcome"].tolist() == ["holds", "holds"]
    narrowed = check_claims(store, select={"threads": [2]}).set_index("id")
    assert narrowed.loc["A-hpl-vm-x86", "outcome"] == "contradicted"


def test_an_overlay_is_set_against_bare_metal_on_its_own_fabric(tmp_path):
    envs = {
        "a": HOST | {"settings": {"fabric": "rdma"}},
        "b": HOST | {"settings": {"fabric": "tcp:eth1"}},
        "c": container("docker", network="site-overlay", fabric="tcp"),
        "d": container(network="overlay", fabric="tcp", rate="1gbit"),
        "e": container(network="macvlan", fabric="tcp"),
    }
    value = by_env(a=1, b=10, c=34, d=900, e=10)
    store = synthetic(tmp_path, "osu-alltoallv:latency", envs, value, TWO_NODES, (8, 2**20), "us")
    small = judged(store, "B-overlay-latency-small-tcp")
    assert (small["outcome"], small["results"]) == ("holds", 1)
    assert small["estimate"] == pytest.approx(2.4, abs=0.02)
    assert judged(store, "B-overlay-latency-large-tcp")["outcome"] == "contradicted"
    assert judged(store, "B-macvlan")["outcome"] == "holds"
    assert judged(store, "B-overlay-rdma")["outcome"] == "no data"


@pytest.mark.parametrize(("places", "outcome"), [(TWO_NODES, "holds"), ([{}], "no data")])
def test_a_rate_as_times_slower_between_nodes(tmp_path, places, outcome):
    store = guest_store(tmp_path, 20, GUEST | {"settings": {"nic": "rtl8139"}}, places=places)
    assert judged(store, "E-rtl8139")["outcome"] == outcome


def test_a_gain_against_an_env_that_is_not_the_baseline(tmp_path):
    envs = {"a": HOST, "b": container(affinity="any"), "c": container(affinity="cpumem")}
    envs["d"] = container("docker", affinity="cpu")
    store = synthetic(tmp_path, "hpcc:StarDGEMM_Gflops", envs, by_env(a=50, b=10, c=13, d=1))
    row = judged(store, "B-affinity-dgemm")
    assert (row["outcome"], row["estimate"]) == ("holds", pytest.approx(0.3, abs=0.01))


def test_absolute_rates_stand_side_by_side_and_their_ratio_is_tested(tmp_path):
    envs = {"a": HOST, "b": GUEST}
    store = synthetic(tmp_path, "hpcc:SingleSTREAM_Triad", envs, by_env(a=50, b=44), noise=0)
    row = judged(store, "A-triad-vm-x86")
    assert (row["outcome"], row["published"]) == ("holds", "13.14125 GB/s and 11.6643 GB/s")
    assert row["measured"].endswith("from 50 and 44 GB/s")


@pytest.mark.parametrize(
    ("peaks", "outcome"),
    [({"x86_64": 50}, "holds"), ({"x86_64": 40}, "contradicted"), ({}, "no data")],
)
def test_the_share_of_all_nodes_peak(tmp_path, peaks, outcome):
    options = {"unit": "TFLOP/s", "peak_gflops": peaks}
    store = synthetic(
        tmp_path, "hpcc:HPL_Tflops", {"a": HOST}, by_env(a=0.064), TWO_NODES, **options
    )
    assert judged(store, "A-peak-x86")["outcome"] == outcome


def test_memory_in_megabytes(tmp_path):
    envs = {"a": HOST, "b": container(), "c": GUEST}
    store = synthetic(tmp_path, "startup:memory", envs, by_env(a=0, b=1, c=230), unit="MB")
    assert judged(store, "A-memory-chpce")["outcome"] == "contradicted"
    assert judged(store, "A-memory-vm")["outcome"] == "holds"


def test_one_result_refutes_a_bound_but_not_a_typical_size():
    mixed = ["holds", "contradicted"]
    assert rules.overall("at most", mixed) == "contradicted"
    assert rules.overall("about", mixed) == "undecided"
    assert rules.overall("at most", ["holds", "undecided"]) == "undecided"


def test_the_largest_effect_may_be_one_that_has_no_interval():
    known = rules.Observation("a", 0.2, 0.19, 0.21, 0.03)
    largest = rules.largest([known, rules.Observation("b", 0.1, math.nan, math.nan, 0.03)])
    assert (largest.where, largest.low, largest.high) == ("a", 0.19, math.inf)
