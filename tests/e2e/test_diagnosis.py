"""`report` and `why` on real recordings of programs whose slowness has a known cause."""

import json
import os
import shlex
import signal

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
    wait_until_asleep,
    workload,
)
from stack_checks import SOURCES, run

pytestmark = needs_root
US = 1000


def prose(text):
    return " ".join(text.split())


def time_in(path, function):
    return sum(s["duration_ns"] for s in path if function in s["stack"])


def length_of(path):
    """Also checks that the segments follow each other without gap or overlap."""
    for before, after in zip(path, path[1:]):
        assert before["time_ns"] + before["duration_ns"] == after["time_ns"]
    return sum(s["duration_ns"] for s in path)


def longest_in(report, function):
    return max((w for w in report["waits"] if function in w["stack"]), key=lambda w: w["total_ns"])


def record_cause(tmp_path, scenario):
    return record(tmp_path / "data", workload("causes"), scenario)


def attach(tmp_path, target, duration):
    offcpu("record", "-o", tmp_path / "data", "-p", target.pid, "-d", duration)
    return Recording(tmp_path / "data")


@pytest.fixture(scope="module")
def chain(tmp_path_factory):
    return record(tmp_path_factory.mktemp("chain") / "it's here.data", workload("known"), "chain")


def test_the_path_of_a_request_ends_in_the_slow_backend(chain):
    question = chain.typical_wait("request", "pthread_mutex_lock")
    path = chain.why(*question)
    queued = sum(s["duration_ns"] for s in path if s["state"] in ("runnable", "mixed"))

    # On a loaded machine the holder and the request wait for a CPU too, which is no fault.
    assert time_in(path, "slow_backend") >= 0.9 * (length_of(path) - queued) >= 60 * MS
    story = prose(chain.read("why", *question))
    assert length_of(chain.why("--longest", "--comm", "request")) >= length_of(path)
    assert story.index("cache_lock") < story.index("holder") < story.index("slow_backend")


def test_idle_threads_rank_last_and_stay_in_the_totals(chain):
    report = chain.report()
    waits = report["waits"]

    assert longest_in(report, "idle_worker")["idle"]
    assert [w["idle"] for w in waits] == sorted(w["idle"] for w in waits)
    assert "slow_backend" in next(w for w in waits if w["blocked_ns"])["stack"]
    waited_ns = sum(t["blocked_ns"] + t["runnable_ns"] for t in report["threads"])
    assert sum(w["total_ns"] for w in waits) == waited_ns
    assert sum(r["total_ns"] for r in report["reasons"]) == waited_ns
    assert chain.width("idle_worker", "--no-idle") < chain.width("idle_worker") / 10
    assert chain.width("slow_backend", "--no-idle") == chain.width("slow_backend")


def test_a_lock_has_the_time_that_its_waiter_measured(chain):
    (lock,) = [lock for lock in chain.report()["locks"] if "cache_lock" in lock["object"]]
    # On a loaded machine the waiter also queues for a CPU before it has blocked.
    events = chain.script("--comm", "request", "--state", "runnable")
    preempted_ns = sum(e["duration_ns"] for e in events if e["reason"] == "preempted")
    measured_ns = truth(chain.stdout)["read_cache"] * US

    assert 0.98 * measured_ns - min(preempted_ns, 0.1 * measured_ns) < lock["total_ns"]
    assert lock["total_ns"] <= 1.01 * measured_ns
    assert lock["waiters"] == 1 and lock["p50_ns"] <= lock["p99_ns"] <= lock["max_ns"]
    assert "refresh_cache" in lock["released_by"][0]["stack"]


def test_the_commands_of_the_findings_run(chain, tmp_path):
    findings = chain.report()["findings"]
    outputs = [offcpu(*shlex.split(f["command"])[1:], cwd=tmp_path).stdout for f in findings]

    assert any("slow_backend" in output for output in outputs)


def test_filters_that_leave_nothing_to_explain_are_errors(chain):
    def failure(*args, status=1):
        return offcpu("why", "-i", chain.path, *args, status=status).stderr

    assert "did you mean --comm 'request'" in failure("--comm", "reqest")
    assert "record with --span" in failure("--span", "read_cache")
    assert "selects nothing" in failure("--time", "500,600")
    assert "no wait to explain" in failure("--state", "on-cpu", status=2)
    assert chain.report("--comm", "reqest")["threads"] == []


def test_one_sleep_is_not_idle(tmp_path):
    report = record(tmp_path / "data", "sleep", "0.3", options=["--no-overhead"]).report()

    wait = next(w for w in report["waits"] if w["reason"] == "sleep")
    assert not wait["idle"] and wait["count"] == 1 and wait["max_ns"] >= 299 * MS
    assert "overhead" not in report


def test_short_sleeps_are_ranked_beside_long_ones(tmp_path):
    recording = record(tmp_path / "data", workload("known"), "mix")
    report = recording.report()

    for function in ["long_sleep", "short_sleeps"]:
        assert not longest_in(report, function)["idle"]
        assert function in json.dumps(report["findings"])
    assert set(report["overhead"]) >= {"wakeups", "bytes", "bpf_ns", "recorder_cpu_ns"}
    assert report["stacks"]["whole_share"] > 0.95 and report["stacks"]["named_share"] > 0.5

    path = recording.why("--time", "0.5,1.5")
    mixed = [s for s in path if s["state"] == "mixed"]
    assert length_of(path) == 1000 * MS and time_in(mixed, "short_sleeps")
    assert all(
        s["on_cpu_ns"] + s["runnable_ns"] + s["blocked_ns"] == s["duration_ns"] for s in mixed
    )
    assert "lower --threshold" in prose(recording.read("why", "--time", "0.5,1.5"))


def test_the_slow_calls_differ_by_the_cache_miss(tmp_path):
    options = ["--span", "handle_request"]
    recording = record(tmp_path / "data", workload("known"), "tail", options=options)
    (span,) = recording.report()["spans"]

    assert span["count"] == truth(recording.stdout)["handle_request"]
    assert span["p50_ns"] >= 5 * MS and span["p99_ns"] >= 45 * MS
    assert length_of(recording.why(*options)) == span["max_ns"]

    # The slowest are three, and a call that the machine held up is rightly among them.
    calls = [event for event in recording.script("--spans") if "span" in event]
    slowest = sorted(calls, key=lambda call: call["duration_ns"])[-3:]
    misses = [call for call in calls[25::50] if call in slowest]
    start_ns, missed_ns = recording.report()["start_ns"], 0
    assert misses
    for call in misses:
        from_ns = call["time_ns"] - start_ns
        path = recording.why(*options, "--time", f"{from_ns}ns,{from_ns + call['duration_ns']}ns")
        assert length_of(path) == call["duration_ns"]
        assert time_in(path, "cache_miss") >= 35 * MS
        missed_ns += time_in(path, "cache_miss")
    missing = [s for s in span["stacks"] if "cache_miss" in s["stack"] and not s["typical_ns"]]
    assert sum(s["slowest_ns"] for s in missing) == pytest.approx(missed_ns / 3, rel=0.05)


def test_a_deadlock_from_before_the_recording_is_found(tmp_path):
    with Target(workload("known"), "deadlock", "--wait") as target:
        target.go()
        wait_until_asleep(target.pid, 3)
        recording = attach(tmp_path, target, "300ms")
    report = recording.report()

    (deadlock,) = report["deadlocks"]
    names = {thread["tid"]: thread["comm"] for thread in report["threads"]}
    assert sorted(names[tid] for tid in deadlock["tids"]) == ["audit", "transfer"]
    assert report["findings"][0]["kind"] == "deadlock"
    text = prose(recording.read("report"))
    assert "waits for journal_lock" in text and "waits for accounts_lock" in text
    assert recording.why("--longest", "--comm", "audit")[-1]["stop"] == "cycle"


@pytest.mark.parametrize("killer", [signal.SIGKILL, signal.SIGTERM, signal.SIGABRT])
def test_a_deadlock_is_found_when_its_process_is_killed(tmp_path, killer):
    with Target(workload("known"), "deadlock", "--wait", cwd=tmp_path) as target:
        target.go()
        wait_until_asleep(target.pid, 3)
        with Recorder(tmp_path / "data", "-p", target.pid) as recorder:
            target.process.send_signal(killer)
            recording = recorder.wait()

    assert [len(deadlock["tids"]) for deadlock in recording.report()["deadlocks"]] == [2]
    assert "released by" not in prose(recording.read("why", "--longest", "--comm", "audit"))


def test_a_deadlock_is_found_in_a_stripped_static_program(tmp_path):
    program = tmp_path / "known"
    run("cc", "-O2", "-pthread", "-static", "-s", "-o", program, SOURCES / "known.c")
    with Target(program, "deadlock", "--wait") as target:
        target.go()
        wait_until_asleep(target.pid, 3)
        assert len(attach(tmp_path, target, "100ms").report()["deadlocks"]) == 1


def test_a_cycle_with_a_timeout_is_no_deadlock(tmp_path):
    with Target(workload("causes"), "backoff") as target:
        wait_until_asleep(target.pid, 3)
        report = attach(tmp_path, target, "300ms").report()

    assert len(report["locks"]) == 2 and report["deadlocks"] == []


def test_contention_is_no_deadlock(tmp_path):
    with Target(workload("causes"), "contend") as target:
        report = attach(tmp_path, target, "1.2").report()

    assert {lock["object"].split()[0] for lock in report["locks"]} == {"table_lock", "index_lock"}
    assert report["deadlocks"] == []


def test_work_on_a_cpu_can_be_the_cause(tmp_path):
    recording = record_cause(tmp_path, "cpu")
    path = recording.why("--longest", "--comm", "request")
    running = [s for s in path if s["state"] in ("on-cpu", "mixed") and s["comm"] == "builder"]

    assert 0.8 < length_of(path) / (truth(recording.stdout)["waited"] * US) <= 1.01
    assert time_in(running, "rebuild_table") > 0.7 * truth(recording.stdout)["rebuild_table"] * US


def test_a_wait_cut_by_timeouts_and_a_signal_is_one(tmp_path):
    recording = record_cause(tmp_path, "timeouts")
    measured = truth(recording.stdout)
    path = recording.why("--longest", "--comm", "request")

    assert measured["pieces"] > 1
    assert 0.8 < length_of(path) / (measured["waited"] * US) <= 1.01
    assert time_in(path, "slow_answer") > 0.7 * length_of(path)
    assert not longest_in(recording.report(), "await_answer")["idle"]


def test_a_herd_is_parked_and_then_queues_behind_the_one_that_writes(tmp_path):
    report = record_cause(tmp_path, "herd").report()

    assert longest_in(report, "park")["idle"] and longest_in(report, "tick")["idle"]
    writing = longest_in(report, "write_index")
    assert writing["delay_ns"] > 2 * writing["total_ns"]
    assert "index_lock" in report["locks"][0]["object"] and report["locks"][0]["waiters"] >= 7
    assert any("write_index" in json.dumps(finding) for finding in report["findings"])


def test_a_peer_on_loopback_is_followed(tmp_path):
    recording = record_cause(tmp_path, "tcp")
    path = recording.why("--longest", "--comm", "client")

    assert time_in([s for s in path if s["comm"] == "server"], "slow_query") >= 100 * MS
    assert f"->127.0.0.1:{truth(recording.stdout)['port']}" in recording.read(
        "why", "--longest", "--comm", "client"
    )
    assert not longest_in(recording.report(), "slow_query")["idle"]


def test_a_waker_born_late_leads_to_its_parent(tmp_path):
    path = record_cause(tmp_path, "birth").why("--longest", "--comm", "request")

    assert time_in([s for s in path if s["tid"] == s["pid"]], "birth") > 0.6 * length_of(path)


def test_spinners_on_one_cpu_wait_for_each_other(tmp_path):
    report = record(tmp_path / "data", workload("known"), "compete").report()

    assert any(finding["kind"] == "run-queue" for finding in report["findings"])
    assert any(holder.get("comm") == "spinner" for holder in report["run_queue"])


SPINNING_PYTHON = """
import threading, time
def spin():
    end = time.monotonic() + 0.8
    while time.monotonic() < end: pass
for _ in range(4): threading.Thread(target=spin).start()
"""


@pytest.mark.parametrize(
    "placement",
    [[], ["nice", "-n", "-20"], ["taskset", "-c", min(os.sched_getaffinity(0))]],
    ids=["as it comes", "undisturbed", "on one CPU"],
)
def test_waiting_for_an_interpreters_lock_is_not_idle(tmp_path, placement):
    command = [*placement, "/usr/bin/python3", "-c", SPINNING_PYTHON]
    report = record(tmp_path / "data", *command).report()
    spinners = [thread for thread in report["threads"] if thread["tid"] != thread["pid"]]

    assert sum(t["idle_ns"] for t in spinners) < sum(t["blocked_ns"] for t in spinners) / 2
    assert report["locks"] and max(lock["waiters"] for lock in report["locks"]) >= 4


def test_a_commands_sleeps_are_its_finding_and_record_ends_with_it(tmp_path):
    script = """
import time
def retry():
    time.sleep(0.2)
began_ns = time.monotonic_ns()
for _ in range(10): retry()
print("slept", time.monotonic_ns() - began_ns)
"""
    done = offcpu("record", "-o", tmp_path / "data", "--", "/usr/bin/python3", "-S", "-c", script)
    recording = Recording(tmp_path / "data")
    report = recording.report()
    finding, gain = report["findings"][0], report["findings"][0]["gain"]

    assert finding["kind"] == "sleep" and longest_in(report, "retry")["rule"] == "command"
    assert gain["measure"] == "duration" and gain["now_ns"] == report["launch"]["duration_ns"]
    # What it measured includes its waits for a CPU.
    assert 0.95 * 2000 * MS < gain["now_ns"] - gain["without_ns"] <= truth(done.stdout)["slept"]
    assert finding["title"] in prose(done.stderr)
    assert prose(recording.read("why")).startswith(finding["title"])
    assert recording.read("why", "--longest").startswith("The longest wait")


@pytest.mark.parametrize("columns", [60, 80, 120])
def test_the_report_fits_one_screen(chain, columns):
    environment = {**os.environ, "COLUMNS": str(columns)}
    lines = offcpu("report", "-i", chain.path, env=environment).stdout.splitlines()

    assert len(lines) < 40 and max(map(len, lines)) <= columns
    assert len(chain.read("report", "--all").splitlines()) > 40
