"""Wake-ups, losses, overload and the profiler's own cost."""

import os
import signal
import subprocess
import time

import pytest
from harness import MS, Recorder, Target, needs_root, record, wait_until, workload

pytestmark = needs_root
RHYTHMS = workload("rhythms")


def test_wakeups_follow_their_setting_and_lose_nothing(tmp_path, stalled_ns):
    def wakeups(*options):
        # Attached, so that the recorder has read the symbols before the first nap.
        with subprocess.Popen([workload("crowd"), "1", "100", "hold"]) as crowd:
            try:
                os.waitid(os.P_PID, crowd.pid, os.WSTOPPED)
                with Recorder(tmp_path / "r.data", "-p", crowd.pid, *options) as recorder:
                    crowd.send_signal(signal.SIGCONT)
                    recording = recorder.wait()
            finally:
                crowd.kill()
        report = recording.report()
        assert report["lost"]["ring_full"] == 0
        assert sum(event.get("reason") == "sleep" for event in recording.script()) >= 97
        return report["overhead"]["wakeups"]

    every = wakeups("--wakeup-events", "1")
    assert every > 50 - stalled_ns(most_ns=200 * MS) / (5 * MS)
    # The mappings of other programs on the machine may wake it too.
    assert wakeups("--wakeup-events", "0") < 5
    assert wakeups() < 5
    assert 5 <= wakeups("--watermark", "2k") < 50


def test_a_stopped_recorder_loses_stacks_but_no_time(tmp_path, stalled_ns):
    with Target(RHYTHMS, "naps", "--wait") as target:
        with Recorder(tmp_path / "r.data", "-p", target.pid, "-m", "8") as recorder:
            target.go()
            time.sleep(0.3)
            recorder.process.send_signal(signal.SIGSTOP)
            measured = target.finish()
            recorder.process.send_signal(signal.SIGCONT)
            recording = recorder.wait()
    report = recording.report()
    assert report["lost"]["ring_full"] > 1000
    assert "ring_full" in recording.stderr
    nappers = [thread for thread in report["threads"] if thread["tid"] != target.pid]
    assert len(nappers) == 8
    for thread in nappers:
        napping_ns = measured[f"napping_{thread['tid']}"] * 1000
        assert abs(thread["wall_ns"] - napping_ns) < 0.05 * napping_ns + stalled_ns()
        assert thread["blocked_ns"] >= 0.95 * 1200 * 2_000_000
    tids = ",".join(str(thread["tid"]) for thread in nappers)
    lost, kept = (recording.width(name, "--tid", tids) for name in ("[no stack: lost]", "nap"))
    assert lost > kept > 0
    assert lost + kept == pytest.approx(sum(measured.values()), rel=0.05)
    # One made up to bridge the gap would last for seconds.
    assert max(event["duration_ns"] for event in recording.script("--tid", tids)) < 1_000_000_000


def test_overload_lowers_the_detail_and_says_so(tmp_path):
    with Target(RHYTHMS, "naps", "--wait") as target:
        with Recorder(tmp_path / "r.data", "-p", target.pid, "-m", "8") as recorder:
            target.go()
            # A recorder that is given too little of the CPU.
            while target.process.poll() is None:
                for number, pause_s in ((signal.SIGSTOP, 0.2), (signal.SIGCONT, 0.03)):
                    recorder.process.send_signal(number)
                    time.sleep(pause_s)
            measured = target.finish()
            recording = recorder.wait()
    assert "the threshold is raised to 4.00 ms" in recording.stderr
    assert "threshold" in recording.read("report", "--all")
    widths = (
        recording.width(name) for name in ("[no stack: lost]", "[no stack: not sampled]", "nap")
    )
    assert sum(widths) == pytest.approx(sum(measured.values()), rel=0.05)


def test_the_recording_holds_its_own_cost_unless_told_not_to(tmp_path):
    command = [workload("pingpong"), "2000"]
    overhead = record(tmp_path / "r.data", *command).report()["overhead"]
    runs = {program["name"]: program["runs"] for program in overhead["programs"]}
    assert runs["switch"] >= 4000
    assert min(overhead[key] for key in ("bpf_ns", "recorder_cpu_ns", "bytes")) > 0
    assert (
        "overhead" not in record(tmp_path / "r.data", *command, options=["--no-overhead"]).report()
    )


def test_a_recorder_of_very_many_threads_takes_a_real_time_priority(tmp_path):
    if os.nice(0) or subprocess.run(["chrt", "--rr", "1", "true"]).returncode:
        pytest.skip("the tests run under nice, or may not take a real-time priority")
    for threads, policy in (100, os.SCHED_OTHER), (1100, os.SCHED_RR):
        with Target(workload("multitude"), threads, 1) as target:
            with Recorder(tmp_path / "r.data", "-p", target.pid) as recorder:
                # A slow start raises it for a second, however few the threads.
                wait_until(lambda: os.sched_getscheduler(recorder.process.pid) == policy)
                assert os.sched_getscheduler(target.pid) == os.SCHED_OTHER
                target.go()
                report = recorder.wait().report()
        assert len(report["threads"]) == threads + 1
        assert report["lost"]["ring_full"] == 0
