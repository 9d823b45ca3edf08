"""What only a machine of our own allows: whole-system targets, cgroups, hotplug, a slow disk."""

import pytest
from guest import (
    SUPPORTED,
    assert_time_adds_up,
    assert_widths_of_mix,
    disk_reads,
    longest_wait,
    threads_named,
)
from harness import MS, truth

CGROUP = "/sys/fs/cgroup/service"
SPIN = "sh -c 'while :; do :; done'"


def named(name):
    """Starts the rest of the line in a shell that has this name."""
    return f"sh -c 'echo -n {name} >/proc/self/comm; eval \"$0\"'"


@pytest.fixture
def cgroup(guest):
    guest.run(f"echo +cpu >/sys/fs/cgroup/cgroup.subtree_control; mkdir -p {CGROUP}/inner")
    yield CGROUP
    guest.run(f"rmdir {CGROUP}/inner {CGROUP}")


@pytest.mark.kernels(*SUPPORTED, "6.1-rt-amd64")
def test_all_cpus_without_idle_tasks_or_the_recorder(guest):
    recording = guest.attach("-a", during="known tail; echo recorder $recorder")
    report = recording.report()
    assert_time_adds_up(report)
    # BusyBox has no unwind tables.
    # PREEMPT_RT skips a hook now and then, as docs/kernels.md says.
    skipped = report["lost"]["program_skipped"] if guest.name == "6.1-rt-amd64" else 0
    assert report["lost"]["total"] == report["lost"]["unwind_failed"] + skipped
    assert skipped < sum(thread["switches"] for thread in report["threads"]) / 100
    assert recording.width("usual_wait") >= 200 * 5000
    pids = {thread["pid"] for thread in report["threads"]}
    assert 1 in pids and not pids & {0, truth(recording.stdout)["recorder"]}
    assert not [thread for thread in report["threads"] if thread["comm"].startswith("swapper")]
    assert not threads_named(report, "offcpu-io") + threads_named(report, "offcpu-parser")
    [kernel_thread], [program] = threads_named(report, "kthreadd"), threads_named(report, "known")
    assert kernel_thread["kernel_thread"] and not program.get("kernel_thread")


@pytest.mark.kernels("6.12-amd64", "6.1-arm64")
def test_one_cpu_shows_only_what_runs_there(guest):
    recording = guest.attach(
        # Beside two spinners, an emulated recorder cannot keep up with the default rate.
        "-C 1 -F 99",
        before=f"""
        taskset 1 {named("elsewhere")} 'while :; do :; done' &
        taskset 2 {named("here")} 'while :; do :; done' &
        """,
        during="catch_up",
    )
    report = recording.report()
    assert_time_adds_up(report)
    assert threads_named(report, "elsewhere") == []
    [here] = threads_named(report, "here")
    # The recorder may take that CPU for most of the time, if the emulation is slow.
    assert here["on_cpu_ns"] > 100 * MS
    assert here["on_cpu_ns"] + here["runnable_ns"] > report["duration_ns"] / 3
    assert sum(thread["on_cpu_ns"] for thread in report["threads"]) <= report["duration_ns"]
    assert {event["cpu"] for event in recording.script("--state", "on-cpu")} == {1}


def test_a_cgroup_has_its_descendants_and_tasks_that_move(guest, cgroup, stalled_ns):
    ticking = "'while :; do sleep 0.1; done'"
    recording = guest.attach(
        f"-G {cgroup}",
        before=f"""
        {named("descendant")} {ticking} & echo $! >{cgroup}/inner/cgroup.procs
        {named("leaver")} {ticking} & leaver=$!; echo $leaver >{cgroup}/cgroup.procs
        {named("comer")} {ticking} & comer=$!
        {named("outsider")} {ticking} &
        """,
        during=f"""
        sleep 1
        echo $comer >{cgroup}/cgroup.procs
        echo $leaver >/sys/fs/cgroup/cgroup.procs
        sleep 1.5
        echo 1 >{cgroup}/cgroup.kill
        """,
    )
    report = recording.report()
    assert_time_adds_up(report)
    assert threads_named(report, "outsider") == []
    descendant, leaver, comer = (
        max(thread["wall_ns"] for thread in threads_named(report, name))
        for name in ("descendant", "leaver", "comer")
    )
    assert descendant >= 2000 * MS
    least_ns = 700 * MS - stalled_ns()
    assert least_ns < leaver < descendant - least_ns
    assert least_ns < comer < descendant - least_ns


def test_a_cgroup_that_is_made_again_is_followed(guest, cgroup):
    recording = guest.attach(
        f"-G {cgroup}/inner",
        before="",
        during=f"""
        rmdir {cgroup}/inner; mkdir {cgroup}/inner
        {named("restarted")} 'while :; do sleep 0.1; done' & echo $! >{cgroup}/inner/cgroup.procs
        catch_up
        echo 1 >{cgroup}/cgroup.kill
        """,
    )
    assert threads_named(recording.report(), "restarted")


def test_a_throttled_cgroup_is_the_reason(guest, cgroup, stalled_ns):
    recording = guest.attach(
        "-p $target",
        before=f"""
        taskset -p 1 $$  # or the recorder would be a second reason to wait
        taskset 2 {SPIN} & target=$!
        echo $target >{cgroup}/cgroup.procs
        # An emulated CPU can miss the code patch with which the kernel turns quotas on.
        until grep -q 'nr_throttled [1-9]' {cgroup}/cpu.stat; do
            echo max >{cgroup}/cpu.max
            echo 20000 100000 >{cgroup}/cpu.max
            sleep 0.5
        done
        """,
        during="sleep 1.5",
    )
    report = recording.report()
    [thread] = report["threads"]
    [limit] = [queue["cgroup"] for queue in report["run_queue"] if "cgroup" in queue]
    assert cgroup.endswith(limit["path"]) and limit["path"] != "/"
    assert (limit["quota_ns"], limit["period_ns"]) == (20 * MS, 100 * MS)
    assert report["findings"][0]["kind"] == "throttled"
    throttled = [e for e in recording.script() if e.get("reason") == "cgroup throttled"]
    assert {event["state"] for event in throttled} == {"runnable"}
    assert thread["runnable_ns"] > 0.6 * (thread["wall_ns"] - stalled_ns())
    assert sum(event["duration_ns"] for event in throttled) > 0.8 * (
        thread["runnable_ns"] - stalled_ns()
    )


@pytest.mark.kernels("6.1-amd64", "6.1-arm64")
def test_a_cpu_that_leaves_and_returns_is_recorded_again(guest, stalled_ns):
    online = "/sys/devices/system/cpu/cpu1/online"
    recording = guest.attach(
        "-p $target -F 499",
        before="rm -f go; mkfifo go; known light-mix --wait <>go & target=$!",
        during=f"""
        echo 0 >{online}; sleep 0.3; echo 1 >{online}
        taskset -p 2 $target >/dev/null
        catch_up
        echo >go; wait $target
        """,
    )
    assert_time_adds_up(recording.report())
    assert_widths_of_mix(recording, stalled_ns())
    assert {e["cpu"] for e in recording.script() if "burn_cpu" in e["stack"]} == {1}


@pytest.mark.kernels("6.12-amd64")
def test_a_cpu_that_was_offline_at_the_start_joins(guest):
    online = "/sys/devices/system/cpu/cpu1/online"
    recording = guest.attach(
        "-p $target",
        before=f"echo 0 >{online}; {SPIN} & target=$!",
        during=f"""
        catch_up; echo 1 >{online}
        taskset -p 2 $target; catch_up
        """,
    )
    assert_time_adds_up(recording.report())
    assert {event["cpu"] for event in recording.script("--state", "on-cpu")} == {0, 1}


def test_a_disk_read_is_ended_by_an_interrupt_in_a_module(guest):
    recording = guest.record("/bin/dd if=/dev/vda of=/dev/null bs=4096 count=20 iflag=direct")
    events = recording.script()
    reads = disk_reads(events)
    # A busy host can hold the guest up until a read is done, and then it has no wait.
    assert 10 < len(reads) <= 20
    assert longest_wait(reads, "dd")["object"] == "/dev/vda"
    assert {read["waker"]["kind"] for read in reads} <= {"irq", "softirq"}
    assert any("virtblk_done_[k]" in read["waker"].get("stack", []) for read in reads)


@pytest.fixture
def low_rate_limit(guest):
    def set_limit(hz):
        # The kernel takes a new limit only while it is free to adjust it.
        percent, rate = "kernel.perf_cpu_time_max_percent", "kernel.perf_event_max_sample_rate"
        guest.run(f"sysctl {percent}=25 {rate}={hz} {percent}=0")

    set_limit(500)
    yield
    set_limit(100_000)


@pytest.mark.kernels("6.12-amd64")
def test_a_low_limit_on_the_rate_is_obeyed_and_throttling_is_counted(guest, low_rate_limit):
    assert "sampling at 500 Hz, not 999" in guest.record("true").stderr
    report = guest.record("known compete", "-e cpu-clock -c 200000").report()
    assert report["lost"]["throttled"] > 0
    assert_time_adds_up(report)
