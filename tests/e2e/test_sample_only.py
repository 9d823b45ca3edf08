"""record --sample-only: exact totals and sampled stacks, with no hook on switches."""

import os
import re
import resource
import signal
import sys
from pathlib import Path

import pytest
from harness import (
    MS,
    Recorder,
    Recording,
    Target,
    needs_root,
    offcpu,
    record,
    truth,
    wait_until,
    wait_until_asleep,
    workload,
)

pytestmark = needs_root
ACCOUNTS, KNOWN = workload("accounts"), workload("known")
SAMPLE_ONLY = ["--sample-only"]
WITHOUT_SWITCHES = {"sched_wakeup_new", "sched_process_exec", "sched_process_exit"} | {
    "sched_process_free"
}


def hooks_of(pid):
    """The tracepoints that the process has attached to, and the kinds of its other links."""
    hooks = set()
    for path in Path(f"/proc/{pid}/fdinfo").iterdir():
        try:
            info = dict(re.findall(r"(\w+):\s*(\S+)", path.read_text()))
        except OSError:
            continue
        hooks.add(info.get("tp_name", info.get("link_type")))
    return hooks - {None, "iter"}


def total(report, comm, key):
    return sum(thread[key] for thread in report["threads"] if thread["comm"] == comm)


@pytest.fixture(scope="module")
def steady(tmp_path_factory):
    path = tmp_path_factory.mktemp("steady") / "data"
    return record(path, ACCOUNTS, "steady", options=SAMPLE_ONLY)


def test_nothing_hooks_a_switch_a_wake_up_or_a_socket(tmp_path):
    with Target(KNOWN, "mix", "--wait") as target:
        with Recorder(tmp_path / "data", "-p", target.pid, *SAMPLE_ONLY) as recorder:
            assert hooks_of(recorder.process.pid) == WITHOUT_SWITCHES


@pytest.mark.parametrize("comm", ["spinner", "napper", "sleeper"])
def test_totals_are_the_kernels_own(steady, comm):
    report, measured = steady.report(), truth(steady.stdout)
    keys = "inner", "outer", "run", "delay"
    inner_ns, outer_ns, run_ns, delay_ns = (measured[f"{comm}_{key}"] for key in keys)
    assert inner_ns <= total(report, comm, "wall_ns") <= outer_ns
    # The thread cannot say how it spent its time before and after its work.
    slack_ns = total(report, comm, "wall_ns") - inner_ns + 2 * MS
    assert total(report, comm, "runnable_ns") == pytest.approx(delay_ns, abs=slack_ns)
    # What a hypervisor takes from a running thread is in none of the counters.
    assert total(report, comm, "on_cpu_ns") >= run_ns - slack_ns
    blocked_ns = 0 if comm == "spinner" else inner_ns - run_ns - delay_ns
    assert total(report, comm, "blocked_ns") == pytest.approx(blocked_ns, rel=0.03, abs=slack_ns)
    assert report["lost"]["inconsistent"] == 0


@pytest.mark.parametrize(
    "comm, state, function",
    [
        ("spinner", "on-cpu", "burn"),
        ("napper", "blocked", "short_naps"),
        ("sleeper", "blocked", "long_sleeps"),
    ],
)
def test_running_and_waiting_have_whole_stacks(steady, comm, state, function):
    stacks = steady.flame("--comm", comm, "--state", state)
    right_us = sum(us for frames, us in stacks if function in frames and "live" in frames)
    assert right_us > 0.75 * sum(us for _, us in stacks) > 0


def test_a_long_wait_is_on_the_timeline_and_short_ones_are_not_counted(steady):
    waits = steady.script("--comm", "sleeper", "--state", "blocked")
    waits = [wait for wait in waits if "long_sleeps" in wait["stack"]]
    assert [wait["reason"] for wait in waits] == ["sleep"] * 3
    assert 810 * MS < sum(w["duration_ns"] for w in waits) <= truth(steady.stdout)["sleeper_outer"]
    naps = [row for row in steady.report()["waits"] if "short_naps" in row["stack"]]
    assert any(row.get("has_uncounted") for row in naps)
    assert sum(row["count"] for row in naps) < 3000


def test_long_and_short_waits_of_one_thread_keep_their_shares(tmp_path):
    recording = record(tmp_path / "data", KNOWN, "mix", options=[*SAMPLE_ONLY, "-F", 99])
    # Each function sleeps for a second, whatever else the machine does.
    for function in "long_sleep", "short_sleeps":
        assert recording.width(function, "--state", "blocked") == pytest.approx(1e6, rel=0.3)


def test_threads_that_live_between_two_passes_have_their_time(tmp_path):
    options = [*SAMPLE_ONLY, "-F", 1]
    recording = record(tmp_path / "data", ACCOUNTS, "brief", options=options)
    report, measured = recording.report(), truth(recording.stdout)
    assert sum(thread["comm"] == "brief" for thread in report["threads"]) == 300
    assert total(report, "brief", "on_cpu_ns") == pytest.approx(measured["brief_run"], rel=0.15)
    assert total(report, "brief", "blocked_ns") >= 0.95 * 300 * MS
    assert recording.width("[no stack: not sampled]", "--comm", "brief") > 300_000


def test_many_waits_are_thinned_to_the_budget_and_keep_their_totals(tmp_path):
    with Target(workload("multitude"), 500, 4) as target:
        options = ["-p", target.pid, *SAMPLE_ONLY, "--budget", "0.01"]
        with Recorder(tmp_path / "data", *options) as recorder:
            target.go()
            recording = recorder.wait()
    report = recording.report()
    assert report["sampling"]["wait_period"]["max_ns"] > 2000 * MS
    assert len(report["threads"]) == 501
    assert all(thread["blocked_ns"] > 1999 * MS for thread in report["threads"])
    unsampled = [row for row in report["waits"] if row["stack"] == ["[no stack: not sampled]"]]
    assert any(row["idle"] and row["blocked_ns"] > 1000 * MS for row in unsampled)
    # A pass stands for a second at most, unless it takes only some of the waits.
    weights = re.findall(r" SHORT_WAIT .* weight_ns=(\d+)", recording.read("dump"))
    assert max(map(int, weights)) > 2000 * MS
    assert sum(map(int, weights)) < 2 * sum(thread["wall_ns"] for thread in report["threads"])


def test_a_deadlock_from_before_the_start_is_found(tmp_path):
    with Target(KNOWN, "deadlock", "--wait") as target:
        target.go()
        wait_until_asleep(target.pid, 3)
        offcpu("record", "-o", tmp_path / "data", "-p", target.pid, "-d", 0.3, *SAMPLE_ONLY)
    finding = Recording(tmp_path / "data").report()["findings"][0]
    assert finding["kind"] == "deadlock" and "journal_lock" in " ".join(finding["evidence"])


def test_workers_that_are_woken_only_to_end_are_idle(tmp_path):
    report = record(tmp_path / "data", workload("idlers"), options=SAMPLE_ONLY).report()
    rows = [r for r in report["waits"] if "pool_worker" in r["stack"] and r["max_ns"] > 500 * MS]
    assert rows and all(row["idle"] for row in rows)


def test_a_contended_lock_is_the_finding(tmp_path):
    recording = record(tmp_path / "data", ACCOUNTS, "locks", "3", options=SAMPLE_ONLY)
    finding = recording.report()["findings"][0]
    assert finding["kind"] == "lock" and "shelf_lock" in " ".join(
        [finding["title"], *finding["evidence"]]
    )


def record_script(path, python, script, *options):
    """From after Python's start, so that nothing is missed while the recorder gets to know it."""
    with Target(python, "-c", f"print('ready', flush=True); input()\n{script}") as target:
        wait_until_asleep(target.pid, 1)
        with Recorder(path, "-p", target.pid, *options) as recorder:
            target.go()
            return recorder.wait()


def test_python_frames_are_in_the_stacks_of_running_and_of_waiting(tmp_path):
    script = """
import time
def compute():
    end = time.thread_time() + 0.03
    while time.thread_time() < end: sum(range(500))
def pause(): time.sleep(0.06)
for _ in range(10): compute(), pause()
"""
    recording = record_script(tmp_path / "data", "/usr/bin/python3", script, *SAMPLE_ONLY)
    for state, function, truth_us in ("on-cpu", "compute", 300_000), ("blocked", "pause", 600_000):
        stacks = recording.flame("--state", state)
        assert sum(us for f, us in stacks if function in ";".join(f)) > 0.6 * truth_us, stacks


def test_every_reader_works_and_says_what_it_lacks(steady, tmp_path):
    formats = ["pprof", "otlp", "perfetto", "firefox", "speedscope", "perf"]
    exports = [["export", "-f", name, "-o", tmp_path / name] for name in formats]
    pictures = [["flame", "-o", tmp_path / name] for name in ("flame.svg", "page.html")]
    for command in [["report"], ["report", "--all"], ["why"], ["script"], *exports, *pictures]:
        done = offcpu(*command, "-i", steady.path)
        assert "no wakers" in " ".join((done.stdout + done.stderr).split()), command
    assert "no wakers" in offcpu("diff", steady.path, steady.path).stderr
    assert "--sample-only records none" in " ".join(
        steady.read("why", "--longest", "--comm", "accounts").split()
    )


def test_top_works():
    with Target(KNOWN, "deadlock", "--wait") as target:
        target.go()
        wait_until_asleep(target.pid, 3)
        options = ["--interval", "300ms", "-n", 2, *SAMPLE_ONLY]
        last = offcpu("top", "-p", target.pid, *options).stdout.split("TOP WAIT")[-1]
    assert re.search(r"transfer .*futex journal_lock", last)


def test_a_trigger_switches_full_recording_on_for_a_while(tmp_path):
    path = tmp_path / "data"
    options = [*SAMPLE_ONLY, "--flight", "3s", "--trigger", "100ms", "--keep-running"]
    options += ["--trigger-reason", "lock"]
    with Recorder(path, *options, "--", ACCOUNTS, "locks", 1000) as recorder:
        pid = recorder.process.pid
        wait_until(lambda: "sched_switch" in hooks_of(pid))
        wait_until(lambda: hooks_of(pid) == WITHOUT_SWITCHES)
        wait_until(Path(f"{path}.000001").exists)
        recorder.process.send_signal(signal.SIGTERM)
        assert "recording in full for 1.50 s" in recorder.wait().stderr
    first = Recording(f"{path}.000001")
    waits = [e for e in first.script("--comm", "waiter") if "shelf_lock" in e.get("object", "")]
    whole = [wait for wait in waits if wait.get("waker", {}).get("comm") == "holder"]
    assert len(whole) >= 2 and all(wait["duration_ns"] > 399 * MS for wait in whole)

    for report in first.report(), Recording(path).report():
        assert 0 < report["sampling"]["sample_only_ns"] < report["duration_ns"]
        assert report["lost"]["inconsistent"] == 0
        # A wait that was open at a change must not turn into running.
        assert total(report, "waiter", "on_cpu_ns") < 50 * MS


def test_a_trigger_still_writes_its_file_if_the_hooks_cannot_be_attached(tmp_path):
    options = [*SAMPLE_ONLY, "--flight", "3s", "--trigger", "100ms", "--trigger-reason", "lock"]
    with Target(KNOWN, "deadlock", "--wait") as target:
        with Recorder(tmp_path / "data", "-p", target.pid, *options, "--keep-running") as recorder:
            pid = recorder.process.pid
            # Enough descriptors for a pass, and too few for the five or six hooks.
            used = set(map(int, os.listdir(f"/proc/{pid}/fd")))
            limit = sorted(set(range(len(used) + 4)) - used)[3]
            resource.prlimit(pid, resource.RLIMIT_NOFILE, (limit, limit))
            target.go()
            wait_until(Path(f"{recorder.path}.000001").exists)
            assert hooks_of(pid) == WITHOUT_SWITCHES
            said = recorder.stop().stderr
    assert "stayed --sample-only after a trigger: cannot attach" in said and "in full" not in said
    first = Recording(f"{recorder.path}.000001")
    report = first.report()
    assert report["sampling"]["sample_only_ns"] == report["duration_ns"]
    assert "stayed --sample-only" in first.read("dump")
    assert any(row["reason"] == "futex" and row["max_ns"] >= 100 * MS for row in report["waits"])


def test_requests_are_timed_while_recording_is_full(steady, tmp_path):
    script = """
import socket, threading, time
listener = socket.create_server(("127.0.0.1", 0))
def serve():
    connection, _ = listener.accept()
    while connection.recv(9):
        time.sleep(0.25)
        connection.send(b"answer")
threading.Thread(target=serve, daemon=True).start()
client = socket.create_connection(listener.getsockname())
while True:
    client.send(b"question"), client.recv(9)
"""
    options = [*SAMPLE_ONLY, "--flight", "3s", "--trigger", "100ms", "--trigger-reason", "socket"]
    report = record_script(tmp_path / "data", sys.executable, script, *options).report()
    (served,) = (row for row in report["requests"] if row["role"] == "served")
    full_ns = report["duration_ns"] - report["sampling"]["sample_only_ns"]
    assert full_ns >= 1500 * MS
    assert 2 <= served["count"] <= full_ns // (250 * MS) + 1 and served["p50_ns"] > 230 * MS
    # They are not "gone" in a recording that could not time any.
    assert "Requests" in offcpu("diff", tmp_path / "data", tmp_path / "data").stdout
    assert "Requests" not in offcpu("diff", tmp_path / "data", steady.path).stdout


@pytest.mark.parametrize(
    "options",
    [
        ["-C", "0"],
        ["--span", "main"],
        ["--goroutines"],
        ["-e", "{cpu-clock,faults}"],
        ["--trigger", "1s", "--trigger-reason", "request"],
    ],
)
def test_what_needs_the_hooks_is_refused(options):
    done = offcpu("record", *SAMPLE_ONLY, *options, "--", "true", status=2)
    assert "needs the hooks that --sample-only leaves out" in done.stderr
