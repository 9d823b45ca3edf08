"""Code with neither unwind tables nor frame pointers: musl, and assembly."""

import pytest
from harness import needs_root, record
from stack_checks import SOURCES, TRUNCATED, holds, run, user_frames

pytestmark = needs_root
CALLERS = {
    "frameless": ["main", "nap"],
    "variable": ["start", "variable", "by_hand", "nap"],
    "endless": ["start", "endless", "nap"],
    "dispatch": ["start", "dispatch", "nap"],
    "take": ["start", "take"],
}


def build(program, compiler, *flags):
    bare = ["-fno-asynchronous-unwind-tables", "-fno-unwind-tables", "-fomit-frame-pointer"]
    run(compiler, "-pthread", *bare, *flags, "-o", program, SOURCES / "parts/frameless.c")
    return program


def longest_waits(recording):
    events = sorted(recording.script("--state", "blocked"), key=lambda e: e["duration_ns"])
    return {e["comm"]: user_frames(e) for e in events if e["reason"] in ("sleep", "futex")}


@pytest.mark.parametrize(
    "command",
    [["musl-gcc", "-O2"], ["musl-gcc", "-Os", "-static"], ["musl-gcc", "-O0"], ["gcc", "-O2"]],
    ids=" ".join,
)
def test_each_shape_of_frame(tmp_path, command):
    recording = record(tmp_path / "data", build(tmp_path / "frameless", *command))
    stacks = longest_waits(recording)
    for comm, callers in CALLERS.items():
        assert TRUNCATED not in stacks[comm] and holds(stacks[comm], *callers), stacks[comm]
    waits = recording.report()["waits"]
    assert {w["idle"] for w in waits if w["comm"] == "take" and w["reason"] == "futex"} == {False}


def test_without_symbols_no_frame_is_skipped(tmp_path):
    program = build(tmp_path / "frameless", "musl-gcc", "-O2", "-static")
    named = longest_waits(record(tmp_path / "data", program))
    run("strip", program)
    unnamed = longest_waits(record(tmp_path / "data", program))
    for comm in CALLERS:
        assert TRUNCATED not in unnamed[comm] and len(unnamed[comm]) == len(named[comm]), comm
