"""Which waits fire --trigger, and what --keep-running writes."""

import re
import sys

import pytest
from harness import Recording, end_ns, needs_root, record, workload

pytestmark = needs_root
IDLERS = workload("idlers")
TRIGGER = ["--trigger", "250ms"]


def causes(recording):
    """A busy machine may keep any thread from a CPU, which rightly fires too."""
    found = re.findall(r"triggered: (\S+) .* in one wait: ([a-z ]+)", recording.stderr)
    return [cause for cause in found if cause[1] not in ("run queue", "preempted")]


def record_triggers(tmp_path, *command, options=()):
    flight = ["--flight", "400ms", *TRIGGER, "--keep-running", *options]
    return causes(record(tmp_path / "out", *command, options=flight))


def test_idle_threads_do_not_trigger(tmp_path):
    assert record_triggers(tmp_path, IDLERS) == []


@pytest.mark.parametrize(
    "stall, reason",
    [
        ("lock", "futex"),
        ("sleep", "sleep"),
        ("first-sleep", "sleep"),
        ("answer", "socket"),
        ("full-pipe", "pipe"),
        ("deep", "poll"),
    ],
)
def test_a_thread_that_is_held_up_triggers_among_idle_ones(tmp_path, stall, reason):
    assert record_triggers(tmp_path, IDLERS, stall) == [("handler", reason)]


def test_a_workers_sleep_that_is_not_repeated_triggers(tmp_path):
    # Two workers, since it takes the timer's wake-up, whose hook some kernels skip now and then.
    script = """
import threading, time
for seconds in 0.3, 0.5:
    threading.Thread(target=time.sleep, args=[seconds]).start()
"""
    assert {why for _, why in record_triggers(tmp_path, sys.executable, "-c", script)} == {"sleep"}


def test_a_shell_that_sleeps_between_commands_does_not_trigger(tmp_path):
    script = "sleep 0.05; sleep 0.05; pause() { for i in 1 2; do sleep 0.3; done; }; pause; true"
    assert record_triggers(tmp_path, "bash", "-c", script) == []


def test_a_main_thread_that_sleeps_and_then_joins_the_others_does_not_trigger(tmp_path):
    script = """
import threading, time
worker = threading.Thread(target=lambda: [time.sleep(0.05) for _ in range(10)])
worker.start(), time.sleep(0.3), worker.join()
"""
    assert record_triggers(tmp_path, sys.executable, "-c", script) == []


def test_a_named_reason_counts_idle_waits_too_but_lock_means_locks(tmp_path):
    assert record_triggers(tmp_path, IDLERS, options=["--trigger-reason", "lock"]) == []
    found = record_triggers(tmp_path, IDLERS, options=["--trigger-reason", "futex"])
    assert set(found) == {("idlers", "futex")}


def test_triggers_that_keep_coming_share_files_without_a_gap(tmp_path):
    options = ["--flight", "30s", *TRIGGER, "--keep-running"]
    record(tmp_path / "out", IDLERS, *["locks"] * 8, options=options)
    parts = [Recording(path).report() for path in sorted(tmp_path.glob("out.0*"))]
    whole = Recording(tmp_path / "out").report()
    assert 1 <= len(parts) <= 2 + whole["duration_ns"] // 10**9
    assert all(later["start_ns"] <= end_ns(part) for part, later in zip(parts, parts[1:]))
    assert all(any("triggered: " in note for note in part["notes"]) for part in parts)
