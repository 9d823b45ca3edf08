"""The main job: time adds up, and lands on the right stacks."""

import os
import pty
import re
import select
import signal
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from harness import (
    MS,
    OFFCPU,
    TIMEOUT_S,
    Recorder,
    Target,
    needs_root,
    offcpu,
    record,
    truth,
    wait_until_asleep,
    workload,
)

pytestmark = needs_root
KNOWN, RHYTHMS = workload("known"), workload("rhythms")


def assert_adds_up(report):
    for thread in report["threads"]:
        parts = thread["on_cpu_ns"] + thread["runnable_ns"] + thread["blocked_ns"]
        assert parts == thread["wall_ns"] <= report["duration_ns"]


def test_sleep_is_one_wait_at_its_real_time(tmp_path, stalled_ns):
    def once(number):
        before = time.monotonic_ns()
        recording = record(tmp_path / f"{number}.data", "sleep", "1")
        return before, recording.script("--state", "blocked"), time.monotonic_ns()

    wakers = []
    with ThreadPoolExecutor(5) as pool:
        for before, events, after in pool.map(once, range(10)):
            (wait,) = [event for event in events if event["reason"] == "sleep"]
            assert wait["comm"] == "sleep"
            assert "clock_nanosleep" in wait["stack"]
            wakers += [wait["waker"]["kind"]] if "waker" in wait else []
            assert 950 * MS < wait["duration_ns"] < 1100 * MS + stalled_ns()
            assert before < wait["time_ns"] < after - wait["duration_ns"]
    # Some kernels skip the hooks in an interrupt now and then.
    assert len(wakers) >= 7 and set(wakers) == {"timer"}


def test_competing_spinners_are_runnable_while_the_other_runs(tmp_path, stalled_ns):
    recording = record(tmp_path / "r.data", KNOWN, "compete")
    first, second = recording.report("--comm", "spinner")["threads"]
    for spinner, other in ((first, second), (second, first)):
        assert spinner["runnable_ns"] > 0.45 * spinner["wall_ns"] - stalled_ns()
        assert spinner["runnable_ns"] > 0.9 * other["on_cpu_ns"] - stalled_ns()
        assert spinner["on_cpu_ns"] + spinner["runnable_ns"] > 0.98 * spinner["wall_ns"]
    waits = recording.script("--tid", first["tid"], "--state", "runnable")
    assert any(
        wait["reason"] == "preempted" and wait.get("cpu_holder", {}).get("tid") == second["tid"]
        for wait in waits
    )


def test_threads_blocked_before_the_start_cover_the_window(tmp_path):
    with Target(KNOWN, "deadlock", "--wait") as target:
        target.go()
        wait_until_asleep(target.pid, 3)
        with Recorder(tmp_path / "r.data", "-p", target.pid, "-d", "1.2") as recorder:
            recording = recorder.wait()
    report = recording.report()
    assert report["duration_ns"] >= 1200 * MS
    assert [thread["blocked_ns"] for thread in report["threads"]] == [report["duration_ns"]] * 3
    for function in ("transfer", "audit"):
        (wait,) = recording.script("--comm", function)
        assert (wait["time_ns"], wait["duration_ns"]) == (report["start_ns"], report["duration_ns"])
        assert {function, "pthread_mutex_lock"} <= set(wait["stack"])
        assert "[truncated]" not in wait["stack"]


def stolen_us():
    """What the hypervisor took, which a thread's CPU clock leaves out."""
    ticks = int(Path("/proc/stat").read_text().split()[8])
    return ticks * 1_000_000 // os.sysconf("SC_CLK_TCK")


def test_states_agree_with_the_kernels_own_clocks(tmp_path, stalled_ns):
    before = stolen_us()
    recording = record(tmp_path / "r.data", RHYTHMS, "clocks")
    stalled_us = max(stolen_us() - before, stalled_ns() / 1000)
    measured, report = truth(recording.stdout), recording.report()
    assert_adds_up(report)
    workers = [thread for thread in report["threads"] if thread["tid"] != thread["pid"]]
    assert len(workers) == 3
    for thread in workers:
        cpu, runnable, wall = (
            measured[f"{key}_{thread['tid']}"] for key in ("cpu", "runnable", "wall")
        )
        slack = 0.05 * cpu + 5000
        # The kernel's clock runs from the wake-up on an idle CPU, which is slow to come in a guest.
        arriving = max(0, thread["runnable_ns"] / 1000 - runnable)
        assert cpu - slack - arriving < thread["on_cpu_ns"] / 1000 < cpu + slack + stalled_us
        # The kernel's figure was read a little before the thread ended.
        late = thread["wall_ns"] / 1000 - wall
        assert 0 <= late < wall / 2 + stalled_us
        assert abs(thread["runnable_ns"] / 1000 - runnable) < 0.05 * wall + late + 5000 + stalled_us


@pytest.mark.parametrize("options", [[], ["--no-inherit"]])
def test_a_storm_of_threads_and_children_is_counted_exactly(tmp_path, options):
    with Target(RHYTHMS, "storm", "--wait") as target:
        with Recorder(tmp_path / "r.data", "-p", target.pid, *options) as recorder:
            target.go()
            made = target.finish()
            report = recorder.wait().report()
    own = [thread for thread in report["threads"] if thread["pid"] == target.pid]
    assert len(own) == 1 + made["threads"]
    assert len(report["threads"]) - len(own) == (0 if options else made["children"])
    assert_adds_up(report)


def test_a_thread_target_leaves_its_siblings_out(tmp_path):
    with Target(KNOWN, "deadlock", "--wait") as target:
        target.go()
        tid = wait_until_asleep(target.pid, 3)[1]
        with Recorder(tmp_path / "r.data", "-t", tid) as recorder:
            target.process.kill()
            report = recorder.wait().report()
    assert [thread["tid"] for thread in report["threads"]] == [tid]


def test_the_threshold_picks_the_timeline_events(tmp_path):
    def sleeps(*options):
        recording = record(tmp_path / "r.data", RHYTHMS, "calls", options=options)
        return [event for event in recording.script() if event.get("reason") == "sleep"], recording

    assert len(sleeps("--off-cpu-thresh", "5")[0]) == 2
    events, recording = sleeps("--threshold", "10 S")
    assert not events
    assert recording.width("descend", "--state", "blocked") > 35_000


def test_threshold_zero_keeps_every_switch(tmp_path):
    recording = record(
        tmp_path / "r.data", workload("pingpong"), "500", options=["--threshold", "0"]
    )
    waits = len(recording.script("--state", "runnable"))
    # One thread leaves the CPU in each round trip, and the other between each two.
    assert waits >= 500 + 499
    assert waits == pytest.approx(sum(t["switches"] for t in recording.report()["threads"]), abs=3)


def test_a_command_keeps_its_streams_and_status(tmp_path):
    output = tmp_path / "my recording"
    done = offcpu("record", "-o", output, "--", "sh", "-c", "cat; exit 7", input="text", status=7)
    assert done.stdout == "text"
    assert f"Next: offcpu report -i '{output}'" in done.stderr
    offcpu("record", "-o", output, "--", "sh", "-c", "kill -9 $$", status=128 + 9)


def test_ctrl_c_lets_a_command_end_in_its_own_way(tmp_path):
    script = "trap 'sleep 0.3; exit 7' INT; echo ready; while :; do sleep 0.1; done"
    options = {"start_new_session": True, "stdout": subprocess.PIPE}
    with Recorder(tmp_path / "r.data", "--", "sh", "-c", script, **options) as recorder:
        recorder.process.stdout.readline()
        os.killpg(recorder.process.pid, signal.SIGINT)
        assert recorder.wait(status=7).report()["complete"]


def test_a_command_inherits_nothing_of_the_recorders_set_up(tmp_path):
    script = "grep -E '^(Sig[BI]|Cap|NoNew)' /proc/self/status; ulimit -n; nice; ls /proc/self/fd"
    plain = subprocess.run(["sh", "-c", script], capture_output=True, text=True).stdout
    assert "SigBlk" in plain and record(tmp_path / "r.data", "sh", "-c", script).stdout == plain


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_signals_end_the_recording_cleanly(tmp_path, number):
    with Target(RHYTHMS, "touchy", "--wait") as target:
        with Recorder(tmp_path / "r.data", "-p", target.pid) as recorder:
            recorder.process.send_signal(number)
            assert recorder.wait().report()["complete"]


def test_a_terminal_shows_progress(tmp_path):
    ours, theirs = pty.openpty()
    with Target(RHYTHMS, "touchy", "--wait") as target:
        command = [OFFCPU, "record", "-o", tmp_path / "r", "-p", str(target.pid)]
        recorder, shown = subprocess.Popen(command, stderr=theirs), b""
        while not re.search(rb"\r\x1b\[K  [1-9] s, 0 waits", shown):
            assert select.select([ours], [], [], TIMEOUT_S)[0] and len(shown) < 4096, shown
            shown += os.read(ours, 1 << 16)
    assert recorder.wait(timeout=TIMEOUT_S) == 0
    os.close(ours)
    os.close(theirs)
