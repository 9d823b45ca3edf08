"""The programs whose right profile is known."""

import json

import pytest
from guest import (
    PREEMPTIBLE,
    SUPPORTED,
    assert_time_adds_up,
    assert_widths_of_mix,
    longest_wait,
    threads_named,
)
from harness import MS, truth


def test_check_finds_the_kprobe(guest):
    result = json.loads(guest.run("offcpu check --json").stdout)
    checks = {check["name"]: check for check in result["checks"]}
    assert result["can_record"]
    assert result["kernel"].startswith(guest.name.split("-")[0] + ".")
    assert checks["kernel bugs"]["verdict"] == "ok"
    assert "kprobe on finish_task_switch" in checks["stacks of waits"]["detail"]
    assert (checks["hardware counters"]["verdict"] == "ok") == guest.name.endswith("arm64")


@pytest.mark.kernels(*SUPPORTED, "6.1-rt-amd64")
def test_one_sleep_is_one_wait_that_a_timer_ends(guest, stalled_ns):
    events = guest.record("/bin/sleep 1").script("--state", "blocked")
    [wait] = [event for event in events if event["reason"] == "sleep"]
    assert wait["comm"] == "sleep"
    assert wait["duration_ns"] == pytest.approx(1000 * MS, abs=200 * MS + stalled_ns())
    assert {"do_nanosleep_[k]", "nanosleep", "__libc_start_main"} <= set(wait["stack"])
    assert wait["stack"][0] == "finish_task_switch_[k]"
    assert wait["waker"]["kind"] == "timer"


def test_mix_has_whole_stacks_of_the_right_widths(guest, stalled_ns):
    recording = guest.record("known light-mix", "-F 499")
    report = recording.report()
    assert_time_adds_up(report)
    assert report["sampling_event"] == ("cycles" if guest.name.endswith("arm64") else "cpu-clock")
    assert_widths_of_mix(recording, stalled_ns())
    assert not [f for frames, _ in recording.flame() for f in frames if f.startswith("[kernel]")]


@pytest.mark.kernels("6.1-arm64")
def test_stacks_pass_through_the_loaders_lazy_binding(guest):
    """With LD_BIND_NOT, each call into libc is bound anew."""
    recording = guest.record("env LD_BIND_NOT=1 known light-mix", "-F 499")
    stacks = recording.flame("--state", "on-cpu")
    binding = [(f, us) for f, us in stacks if "burn_cpu" in f and "ld-linux" in ";".join(f)]
    whole = [us for frames, us in binding if frames[1] == "_start" and "main" in frames]
    assert sum(whole) > 0.97 * sum(us for _, us in binding) > 0


def test_spinners_on_one_cpu_get_half_of_it_and_of_its_counter(guest, stalled_ns):
    # The emulated recorder is slow, and would be a third on their CPU.
    recording = guest.recording_of(
        "taskset 1 offcpu record -o data -e '{cpu-clock,page-faults}' -- taskset 2 known compete"
    )
    spinners = threads_named(recording.report(), "spinner")
    assert len(spinners) == 2
    for thread in spinners:
        slack_ns = 0.15 * thread["wall_ns"] + stalled_ns() / 2
        assert thread["runnable_ns"] == pytest.approx(thread["wall_ns"] / 2, abs=slack_ns)
        counted_ns = recording.width("spinner", "--tid", thread["tid"], "--counter", "cpu-clock")
        slack_ns = 0.2 * thread["on_cpu_ns"] + stalled_ns()
        assert counted_ns == pytest.approx(thread["on_cpu_ns"], abs=slack_ns)


@pytest.mark.kernels(*SUPPORTED, "6.1-rt-amd64")
def test_a_deadlock_from_before_the_start_has_both_stacks(guest):
    recording = guest.attach(
        "-p $target", before="known deadlock & target=$!; sleep 0.5", during="sleep 1.2"
    )
    report, events = recording.report(), recording.script()
    waits = [longest_wait(events, name) for name in ("transfer", "audit")]
    for wait in waits:
        assert wait["comm"] in wait["stack"] and "pthread_mutex_lock" in wait["stack"]
        assert wait["duration_ns"] == report["duration_ns"]
    [deadlock] = report["deadlocks"]
    assert sorted(deadlock["tids"]) == sorted(wait["tid"] for wait in waits)


@pytest.mark.kernels(*SUPPORTED, *PREEMPTIBLE)
def test_a_chain_of_wakers_leads_to_the_cause(guest):
    recording = guest.record("known chain")
    waits = [
        event
        for event in recording.script("--comm", "request", "--state", "blocked")
        if "pthread_mutex_lock" in event["stack"] and event["duration_ns"] >= MS
    ]
    # An emulated CPU may stand still until the lock is free again.
    assert 7 <= len(waits) <= 10
    for wait in waits:
        assert wait["reason"] == "futex" and "cache_lock" in wait["object"]
        assert wait["waker"]["comm"] == "holder" and "refresh_cache" in wait["waker"]["stack"]
    # While the emulated recorder reads libc, the holder's wait for a CPU is rightly the cause.
    paths = [recording.why(*recording.filters_for(wait)) for wait in waits]
    in_backend = [sum(s["duration_ns"] for s in p if "slow_backend" in s["stack"]) for p in paths]
    assert sum(ns > 40 * MS for ns in in_backend) >= 3, in_backend


def test_spans_count_each_call_and_keep_stacks_whole(guest):
    recording = guest.record("known tail", "--span handle_request")
    [span] = recording.report()["spans"]
    assert span["count"] == truth(recording.stdout)["handle_request"]
    assert span["p50_ns"] >= 5 * MS and span["max_ns"] >= 45 * MS
    slow = [
        e["stack"] for e in recording.script("--state", "blocked") if "cache_miss" in e["stack"]
    ]
    # An emulated CPU may stand still until a sleep is over, before its thread has blocked.
    assert 3 <= len(slow) <= 4
    assert all("handle_request" in stack and stack[-1] == "_start" for stack in slow), slow


def test_spans_find_each_way_to_end_a_call(guest):
    shapes = ["early_return", "cold_piece", "switch", "only_a_tail_call", "loop_at_its_entry"]
    options = " ".join(f"--span with_{shape}" for shape in shapes)
    spans = guest.record("exits shapes", options).report()["spans"]
    assert [span["count"] for span in spans] == [12] * len(shapes)
