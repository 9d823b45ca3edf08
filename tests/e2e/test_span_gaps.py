"""--span says so when calls are missing, and refuses the probes that would change the program."""

import platform
import subprocess
from pathlib import Path

import pytest
from harness import (
    Recorder,
    Recording,
    Target,
    needs_root,
    offcpu,
    record,
    truth,
    wait_until,
    workload,
)
from stack_checks import SOURCES, run

pytestmark = needs_root


def build(folder, *flags):
    program = folder / "span_gaps"
    source = SOURCES / "parts" / "span_gaps.c"
    run("gcc", "-O2", "-pthread", "-D_GNU_SOURCE", *flags, "-o", program, source)
    return program


@pytest.fixture(scope="module")
def plain(tmp_path_factory):
    return build(tmp_path_factory.mktemp("plain"))


def counts_of(recording):
    return {span["name"]: span["count"] for span in recording.report()["spans"]}


def refusal(tmp_path, function, program):
    arguments = ["-o", tmp_path / "refused", "--span", function, "--", program, "calls"]
    return offcpu("record", *arguments, status=1).stderr


@pytest.mark.parametrize("flags", ["-g", "-s -rdynamic", "-static", "-fno-pie -no-pie"])
def test_cold_cases_of_a_switch_end_their_calls(tmp_path, flags):
    program = build(tmp_path, *flags.split())
    recording = record(tmp_path / "data", program, "calls", options=["--span", "dispatch"])

    assert counts_of(recording) == truth(recording.stdout) != {}
    assert not recording.report()["notes"]


@pytest.mark.parametrize("how, returned", [("longjmp", 2), ("exit", 1), ("kill", 1), ("exec", 1)])
def test_a_call_that_does_not_return_is_admitted(tmp_path, plain, how, returned):
    options = ["--span", "leave", "--span", "main"] if how == "longjmp" else ["--span", "leave"]
    recording = record(tmp_path / "data", plain, how, options=options, status=None)
    (span,) = (span for span in recording.report()["spans"] if span["name"] == "leave")

    assert span["count"] - span["unfinished"] == returned
    (note,) = recording.report()["notes"]
    assert "calls of leave" in note and "not seen to return" in note


@pytest.mark.parametrize(
    "functions, words",
    [
        (["step", "step_by_another_name"], "step_by_another_name shares code with step"),
        (["mostly_idle"], "inlined its start"),
        (["dispatch", "leave"], "no call of leave was seen"),
    ],
)
def test_other_missing_calls_are_admitted(tmp_path, plain, functions, words):
    options = [f"--span={function}" for function in functions]
    recording = record(tmp_path / "data", plain, "calls", options=options)

    assert words in recording.stderr
    assert words in recording.report()["notes"][0]


def test_the_end_of_the_main_thread_is_admitted(tmp_path, plain):
    path, command = tmp_path / "data", ["--span", "leave", "--", plain, "leader"]
    with Recorder(path, *command, stdin=subprocess.PIPE) as recorder:
        wait_until(lambda: Recording(path).report()["notes"])
        notes = recorder.wait().report()["notes"]
    assert "the main thread of a process has ended" in notes[0]


def test_a_process_without_its_main_thread_is_refused(tmp_path, plain):
    with subprocess.Popen([plain, "leader"], stdin=subprocess.PIPE) as target:
        wait_until(lambda: "zombie" in Path(f"/proc/{target.pid}/status").read_text())
        options = ["-o", tmp_path / "data", "-p", target.pid, "--span", "leave"]
        assert "main thread has ended" in offcpu("record", *options, status=1).stderr


def test_a_flight_recording_without_calls_says_so(tmp_path):
    options = ["--span", "descend", "--flight", "1s", "-d", "0.2"]
    with Target(workload("rhythms"), "calls", "--wait") as target:
        with Recorder(tmp_path / "data", "-p", target.pid, *options) as recorder:
            (note,) = recorder.wait().report()["notes"]
    assert "no call of descend was seen" in note


@pytest.mark.parametrize("flags", ["-fplt", "-fno-plt"])
def test_a_tail_call_of_dlsym_is_refused(tmp_path, flags):
    if flags == "-fno-plt" and platform.machine() != "x86_64":
        pytest.skip("only x86-64 names the pointer in the jump itself")
    program = build(tmp_path, flags)

    for function in ["look_up", "look_up_puts"]:
        assert "jump to dlsym" in refusal(tmp_path, function, program)


def test_clean_ups_that_unwinding_runs_are_not_skipped(tmp_path, plain):
    recording = record(tmp_path / "data", plain, "cancel", options=["--span", "linger"])
    assert recording.stdout == "cleaned up\n"

    unwinding = build(tmp_path, "-fexceptions")
    assert "it can reach poll" in refusal(tmp_path, "linger", unwinding)
    assert "span_gaps cancels threads" in refusal(tmp_path, "system", unwinding)


@pytest.mark.skipif(platform.machine() != "x86_64", reason="the lock prefix is x86's")
def test_a_first_instruction_that_takes_no_probe_is_refused(tmp_path, plain):
    assert "first instruction" in refusal(tmp_path, "count_hit", plain)
