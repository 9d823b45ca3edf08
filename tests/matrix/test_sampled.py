"""--sample-only on older kernels, and with the targets that need a machine of our own."""

import pytest
from guest import SUPPORTED, assert_time_adds_up, threads_named
from harness import MS, truth
from test_system import cgroup, named  # noqa: F401

TICKING = "'while :; do sleep 0.1; done'"


@pytest.mark.kernels(*SUPPORTED, "6.1-rt-amd64")
def test_totals_are_the_kernels_and_waits_have_stacks(guest, stalled_ns):
    # Attached, since an emulated recorder reads libc for longer than these threads live.
    recording = guest.attach(
        "-p $target --sample-only -F 20",
        before="rm -f go; mkfifo go; accounts steady --wait <>go & target=$!",
        during="catch_up; echo >go; wait $target",
    )
    report, measured = recording.report(), truth(recording.stdout)
    assert_time_adds_up(report)
    for comm in "spinner", "napper", "sleeper":
        (thread,) = threads_named(report, comm)
        for key, counter in ("on_cpu_ns", "run"), ("runnable_ns", "delay"):
            expected_ns = measured[f"{comm}_{counter}"]
            assert thread[key] == pytest.approx(expected_ns, abs=60 * MS + stalled_ns()), comm
    # An emulated recorder may make no pass during one sleep of the three, or two.
    assert recording.width("long_sleeps") > 290_000


@pytest.mark.kernels("6.1-amd64")
def test_the_whole_machine(guest):
    recording = guest.attach(
        "-a --sample-only", before=f"{named('ticker')} {TICKING} &", during="catch_up; sleep 1"
    )
    report = recording.report()
    assert_time_adds_up(report)
    assert len(threads_named(report, "sleep")) >= 3
    assert any(thread["kernel_thread"] for thread in report["threads"])
    assert not threads_named(report, "offcpu")
    assert recording.width("do_wait_[k]", "--comm", "ticker") > 0
    assert report["lost"]["inconsistent"] == 0


@pytest.mark.kernels("6.1-amd64")
def test_threads_enter_and_leave_a_cgroup(guest, cgroup):  # noqa: F811
    recording = guest.attach(
        f"-G {cgroup} --sample-only -F 20",
        before=f"""
        {named("leaver")} {TICKING} & leaver=$!; echo $leaver >{cgroup}/cgroup.procs
        {named("comer")} {TICKING} & comer=$!
        {named("outsider")} {TICKING} &
        """,
        during=f"""
        sleep 0.7; catch_up
        echo $comer >{cgroup}/cgroup.procs
        echo $leaver >/sys/fs/cgroup/cgroup.procs
        catch_up; sleep 0.7
        echo 1 >{cgroup}/cgroup.kill
        """,
    )
    report = recording.report()
    assert_time_adds_up(report)
    assert not threads_named(report, "outsider")
    for comm in "leaver", "comer":
        wall_ns = max(thread["wall_ns"] for thread in threads_named(report, comm))
        assert 700 * MS < wall_ns < report["duration_ns"] - 700 * MS, comm


@pytest.mark.kernels("6.1-amd64")
def test_a_trigger_attaches_the_probes(guest):
    options = "--sample-only --flight 6s --trigger 100ms --trigger-reason lock"
    recording = guest.recording_of(f"accounts locks 1000 & offcpu record -o data -p $! {options}")
    waits = recording.script("--comm", "waiter")
    assert any(wait.get("waker", {}).get("comm") == "holder" for wait in waits)
