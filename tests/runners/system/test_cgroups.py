from chpce_runners.system.cgroups import control_files, summarize


def version_2(throttled, events):
    """Return synthetic files of a job's step, whose parent has the tighter limits."""
    job, step = "/sys/fs/cgroup/job", "/sys/fs/cgroup/job/step"
    return {
        f"{job}/cpu.max": "25000 50000\n",
        f"{job}/cpu.stat": f"nr_periods {2 * throttled}\nnr_throttled {throttled}\n"
        f"throttled_usec {throttled * 25000}\n",
        f"{job}/memory.max": "1000\n",
        f"{job}/memory.events": f"low 9\nhigh {events}\nmax {events}\noom 0\n",
        f"{step}/cpu.max": "max 100000\n",
        f"{step}/cpu.weight": "50\n",
        f"{step}/memory.max": "2000\n",
        f"{step}/memory.high": "max\n",
        f"{step}/pids.max": "64\n",
        f"{step}/io.max": "8:0 rbps=1000 wbps=max riops=max wiops=max\n",
    }


def test_the_tightest_limit_up_the_hierarchy_counts_with_the_events_in_between():
    assert set(version_2(0, 0)) <= set(control_files("0::/job/step\n"))
    assert summarize(version_2(100, 5), version_2(104, 6)) == {
        "version": 2,
        "cpu_quota": 0.5,
        "cpu_period": 0.05,
        "cpu_weight": 50,
        "periods": 8,
        "throttled_periods": 4,
        "throttled_seconds": 0.1,
        "memory_limit": 1000,
        "memory_high": None,
        "memory_events": 2,
        "pids_limit": 64,
        "io_limits": "8:0 rbps=1000 wbps=max riops=max wiops=max",
    }


def test_version_1_has_a_hierarchy_for_each_controller_and_its_own_words_for_no_limit():
    paths = control_files("4:memory:/a\n2:cpu,cpuacct:/b\n1:name=systemd:/c\n")
    texts = {
        "/sys/fs/cgroup/cpu,cpuacct/b/cpu.cfs_quota_us": "-1\n",
        "/sys/fs/cgroup/cpu,cpuacct/b/cpu.cfs_period_us": "100000\n",
        "/sys/fs/cgroup/cpu,cpuacct/b/cpu.shares": "1024\n",
        "/sys/fs/cgroup/memory/memory.limit_in_bytes": "9223372036854771712\n",
    }
    assert set(texts) <= set(paths)
    summary = summarize(texts, texts)
    assert (summary["version"], summary["cpu_weight"], summary["memory_limit"]) == (1, 100, None)
    assert "cpu_quota" not in summary
