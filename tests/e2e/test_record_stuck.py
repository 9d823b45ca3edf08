"""A target that is stuck holding the lock on its memory map, which reading it takes."""

import time

import pytest
from harness import MS, Recorder, Recording, Target, end_ns, needs_root, wait_until, workload

pytestmark = needs_root


@pytest.fixture
def target():
    with Target(workload("map_lock")) as running:
        yield running


def tell(target, expected):
    target.go()
    assert target.process.stdout.readline().strip() == expected


def last_wait_of_parker(recording):
    return recording.script("--comm", "parker", "--state", "blocked")[-1]


def test_a_recording_begins_and_ends_during_the_stall(tmp_path, target):
    tell(target, "stuck")
    with Recorder(tmp_path / "r.data", "-p", target.pid, "-d", "0.5") as recorder:
        recording = recorder.wait()
    tell(target, "held 1")
    report = recording.report()

    assert report["complete"]
    assert any("lock on its memory map" in note for note in report["notes"])
    (holder,) = [thread for thread in report["threads"] if thread["comm"] == "holder"]
    assert holder["runnable_ns"] > 0.8 * report["duration_ns"]
    assert "[truncated]" in last_wait_of_parker(recording)["stack"]


@pytest.mark.parametrize("stuck_from_the_start", [True, False])
def test_stacks_are_made_up_for_after_the_stall(tmp_path, target, stuck_from_the_start):
    if stuck_from_the_start:
        tell(target, "stuck")
    with Recorder(tmp_path / "r.data", "-p", target.pid) as recorder:
        if not stuck_from_the_start:
            tell(target, "stuck")
        assert recorder.has_said("lock on its memory map")
        tell(target, "held 1")
        # The recorder reads again once the helper that was stuck has had a CPU and answered.
        ended_ns = time.monotonic_ns()
        wait_until(lambda: end_ns(Recording(recorder.path).report()) > ended_ns + 200 * MS)
        recording = recorder.stop()
    stack = last_wait_of_parker(recording)["stack"]

    assert "parked_meanwhile" in stack
    assert "[truncated]" not in stack
