"""--span, and the triggers that end a flight recording."""

import re
import shutil

import pytest
from harness import MS, Recorder, Recording, Target, needs_root, offcpu, record, truth, workload

pytestmark = needs_root
RHYTHMS = workload("rhythms")


def test_recursive_and_abandoned_calls(tmp_path):
    options = ["--span", "descend", "--span", "work"]
    recording = record(tmp_path / "r.data", RHYTHMS, "calls", options=options)
    spans = {span["name"]: span for span in recording.report()["spans"]}
    assert spans["descend"]["count"] == 6
    assert spans["descend"]["p50_ns"] >= 20 * MS
    assert spans["work"]["count"] == 1
    # Its 30 ms are by the thread's CPU clock, which runs at a slightly different rate.
    assert 29.9 * MS <= spans["work"]["max_ns"] <= truth(recording.stdout)["work"] * 1000 + 1000
    sleeps = [event for event in recording.script() if event.get("reason") == "sleep"]
    assert len(sleeps) == 2
    for sleep in sleeps:
        assert sleep["stack"].count("descend") == 3
        assert sleep["stack"][-1] == "_start"


def test_probes_go_into_a_running_process_and_no_other(tmp_path):
    with Target(RHYTHMS, "calls", "--wait") as target, Target(RHYTHMS, "calls", "--wait") as other:
        with Recorder(tmp_path / "r.data", "-p", target.pid, "--span", "descend") as recorder:
            other.go()
            other.finish()
            target.go()
            report = recorder.wait().report()
    assert [span["count"] for span in report["spans"]] == [6]
    runs = {program["name"]: program["runs"] for program in report["overhead"]["programs"]}
    assert runs["span"] == 6 * 2 + 5


def test_an_unknown_function_gets_the_nearest_names(tmp_path):
    done = offcpu(
        "record", "-o", tmp_path / "r", "--span", "decsend", "--", RHYTHMS, "calls", status=1
    )
    assert "descend" in done.stderr
    assert not done.stdout
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    "options, cause",
    [
        (["--trigger-comm", "RHY*"], "wait: futex"),
        (["--trigger-reason", "Lock, disk"], "wait: futex"),
        (["--span", "stall_for_ever"], "span"),
    ],
)
def test_a_stall_that_never_ends_triggers(tmp_path, options, cause, stalled_ns):
    flight = ["--flight", "1s", "--trigger", "400ms"]
    with Target(RHYTHMS, "stall", "--wait") as target:
        with Recorder(tmp_path / "r.data", "-p", target.pid, *flight, *options) as recorder:
            target.go()
            recording = recorder.wait()
        assert target.process.poll() is None
    assert re.search(
        rf"triggered: rhythms \(thread {target.pid}\) spent .* in one {cause}", recording.stderr
    )
    assert recording.width("stall_for_ever") >= 400_000
    report = recording.report()
    assert report["duration_ns"] < 1800 * MS + stalled_ns()
    assert any(note.startswith("triggered: rhythms") for note in report["notes"])
    if cause == "span":
        (span,) = report["spans"]
        assert (span["count"], span["unfinished"]) == (1, 1) and span["max_ns"] >= 400 * MS
        path = recording.why("--span", "stall_for_ever")
        assert "stall_for_ever" in max(path, key=lambda step: step["duration_ns"])["stack"]


def test_a_name_longer_than_the_kernel_keeps_triggers(tmp_path):
    program = shutil.copy(shutil.which("sleep"), tmp_path / "connection-handler")
    options = ["--trigger", "100ms", "--trigger-comm", "connection-handler"]
    recording = record(tmp_path / "r.data", program, "0.3", options=options)
    assert "triggered: connection-hand (" in recording.stderr


def test_a_wait_from_before_the_start_does_not_trigger(tmp_path):
    with Target(RHYTHMS, "stall", "--wait") as target:
        done = offcpu(
            "record", "-o", tmp_path / "r", "-p", target.pid, "-d", "0.5", "--trigger", "50ms"
        )
    assert "triggered" not in done.stderr


def test_a_call_that_longjmp_left_does_not_trigger(tmp_path):
    options = ["--span", "descend", "--trigger", "400ms"]
    recording = record(tmp_path / "r.data", RHYTHMS, "abandon", options=options)
    assert "triggered" not in recording.stderr
    report = recording.report()
    assert report["spans"] == [] and report["duration_ns"] >= 1200 * MS
    assert any("calls of descend" in note for note in report["notes"])


def test_each_trigger_writes_a_file_when_told_to_keep_running(tmp_path):
    options = [
        "--flight",
        "2s",
        "--trigger",
        "300ms",
        "--trigger-reason",
        "sleep",
        "--keep-running",
    ]
    recording = record(tmp_path / "r.data", "sh", "-c", "sleep 0.9; sleep 1.3", options=options)
    assert recording.stderr.count("triggered: sleep") == 2
    notes = [Recording(path).report()["notes"] for path in sorted(tmp_path.iterdir())]
    assert [len(of_file) for of_file in notes] == [0, 1, 1]
