"""What is recorded of a process or a command, and what becomes of the command."""

import gzip
import json
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from harness import MS, Recorder, Recording, Target, needs_root, offcpu, record

pytestmark = needs_root
# The shell, a subshell and a cat, which all end with their input.
FAMILY = ["-c", "exec 3<&0; ({ echo ready; exec cat; } <&3 & wait) & wait"]
SECRET = "hunter2-SECRET"


def pids_recorded(path, *options):
    offcpu("record", "-o", path, *options, "-d", "0.05")
    return {thread["pid"] for thread in Recording(path).report()["threads"]}


@pytest.fixture
def shell(tmp_path):
    """Under a name that no other process has, longer than the kernel keeps."""
    return Path(shutil.copy("/bin/sh", tmp_path / f"sh {os.getpid():07} of the tests"))


@pytest.mark.parametrize(
    "options, count",
    [
        ([], 3),
        (["--children"], 3),
        (["--no-children"], 1),
        (["--no-inherit"], 1),
        (["--children", "--no-inherit"], 3),
    ],
)
def test_a_process_comes_with_its_descendants(tmp_path, options, count):
    with Target("sh", *FAMILY) as target:
        pids = pids_recorded(tmp_path / "data", "-p", f" {target.pid}\n", *options)
    assert len(pids) == count and target.pid in pids


def test_processes_by_name(tmp_path, shell):
    with Target(shell, *FAMILY) as one, Target(shell, *FAMILY) as two:
        for name in shell.name, f"sh {os.getpid():07} *", shell, f" {shell.name[:15].upper()}\n":
            pids = pids_recorded(tmp_path / "data", "-p", name)
            assert len(pids) == 6 and {one.pid, two.pid} <= pids


def test_ids_as_an_unquoted_pgrep_gives_them(tmp_path):
    with Target("sh", *FAMILY) as one, Target("sh", *FAMILY) as two:
        with subprocess.Popen(["true"]) as zombie:
            os.waitid(os.P_PID, zombie.pid, os.WEXITED | os.WNOWAIT)
            options = "-p", one.pid, zombie.pid, two.pid, "--no-children"
            assert pids_recorded(tmp_path / "data", *options) == {one.pid, two.pid}
        shown = offcpu("top", "-t", one.pid, two.pid, "-n", 1, "--interval", "100ms").stdout
    assert str(one.pid) in shown and str(two.pid) in shown


def test_the_end_of_a_command_by_the_duration_is_announced(tmp_path):
    recording = record(tmp_path / "data", "sleep", "600", options=["-d", "300ms"])
    (thread,) = recording.report()["threads"]
    assert f"-d is up, so sleep (process {thread['pid']}) is ended with SIGTERM" in recording.stderr
    assert not Path(f"/proc/{thread['pid']}").exists()


@pytest.mark.parametrize("ending, status", [("its own", 7), ("SIGTERM", 0)])
def test_a_command_outlives_the_trigger(tmp_path, ending, status):
    options = "--trigger", "100ms", "--trigger-reason", "pipe", "--", "sh", "-c", "read x; exit 7"
    with Recorder(tmp_path / "data", *options, stdin=subprocess.PIPE) as recorder:
        assert recorder.has_said("runs on")
        report = Recording(recorder.path).report()
        assert report["complete"] and report["notes"][0].startswith("triggered")
        held = [os.readlink(fd) for fd in Path(f"/proc/{recorder.process.pid}/fd").iterdir()]
        assert not [name for name in held if "bpf" in name or "perf_event" in name]
        if ending == "SIGTERM":
            recorder.process.send_signal(signal.SIGTERM)
            recorder.process.wait()
        assert ("ended with SIGTERM" in recorder.wait(status).stderr) == (ending == "SIGTERM")


def test_a_daemon_is_followed_to_its_end(tmp_path):
    script = "exec 3<&0; (setsid sh -c 'read x <&3; sleep 0.1; exec sleep 0.1' &); exit 3"
    with Recorder(tmp_path / "data", "--", "sh", "-c", script, stdin=subprocess.PIPE) as recorder:
        assert recorder.has_said("sh has exited")
        recording = recorder.wait(status=3)
    assert recording.stderr.count("sh has exited; recording goes on") == 1
    sleeps = [event for event in recording.script() if event.get("reason") == "sleep"]
    assert len({sleep["pid"] for sleep in sleeps}) == 2
    assert not any(sleep.get("unfinished") for sleep in sleeps)


@pytest.mark.parametrize("options", [["-d", "0.5"], ["--until-exit"]])
def test_a_daemon_outlives_the_recording(tmp_path, options):
    command = "--", "sh", "-c", "exec 3<&0; cat <&3 2>/dev/null &"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with Recorder(tmp_path / "data", *options, *command, **pipes) as recorder:
        assert recorder.process.wait(timeout=60) == 0
        assert recorder.process.communicate("alive\n")[0] == "alive\n"
    if "-d" in options:
        assert Recording(recorder.path).report()["duration_ns"] == 500 * MS


def test_no_argument_reaches_a_recording_or_an_output(tmp_path):
    script = tmp_path / "job.sh"
    script.write_text('sh -c "sleep 0.05" child "$1"')
    recording = record(tmp_path / "data", "sh", "-e", script, f"--password={SECRET}")
    outputs = [recording.read(name) for name in ("dump", "report", "script", "evlist")]
    assert "-- sh job.sh" in outputs[0]
    recording.read("flame", "-o", tmp_path / "page.html")
    for name in "perf", "pprof", "firefox", "speedscope", "perfetto":
        recording.read("export", "-f", name, "-o", tmp_path / name)
    for path in tmp_path.iterdir():
        data = path.read_bytes()
        outputs.append(str(gzip.decompress(data) if data.startswith(b"\x1f\x8b") else data))
    assert not [output for output in outputs if SECRET in output]


@pytest.mark.parametrize("options", [[], ["--command-lines"]])
def test_command_lines_are_stored_only_on_request(tmp_path, options):
    with Target("sh", *FAMILY, SECRET) as target:
        command = "sh", "-c", "true", f"launched {SECRET}"
        dump = record(tmp_path / "data", *command, options=["-p", target.pid, *options]).read(
            "dump"
        )
    assert (f"true launched {SECRET}" in dump, f"wait {SECRET})" in dump) == (bool(options),) * 2
    assert (SECRET in dump) == bool(options)


RENAMES = """
import ctypes, time
for name in [b"job-a", b"job-b"] * 3 + [b"idle"]:
    ctypes.CDLL(None).prctl(15, name)
    until = time.thread_time() + 0.01
    while time.thread_time() < until:
        pass
    time.sleep(0.02)
"""


def test_every_reader_selects_by_the_name_at_the_time(tmp_path):
    recording = record(tmp_path / "data", sys.executable, "-c", RENAMES)
    everything = recording.flame()
    for pattern, names in ("job-a", {"job-a"}), ("j*-*", {"job-a", "job-b"}):
        wanted = [line for line in everything if line[0][0] in names]
        total_us = pytest.approx(sum(weight for _, weight in wanted), abs=len(wanted))
        assert sum(weight for _, weight in recording.flame("--comm", pattern)) == total_us
        events = recording.script("--comm", pattern)
        assert events == [event for event in recording.script() if event["comm"] in names]
        sleeps = [event for event in events if event.get("reason") == "sleep"]
        assert len(sleeps) == 3 * len(names)
        report = recording.report("--comm", pattern)
        (thread,) = report["threads"]
        assert thread["comm"] in names and thread["wall_ns"] / 1000 == total_us
        assert sum(w["count"] for w in report["waits"] if w["reason"] == "sleep") == len(sleeps)
        assert {step["comm"] for step in recording.why("--comm", pattern)} <= names
        path = recording.flame("--critical-path", "--comm", pattern)
        assert {frames[0] for frames, _ in path} == names
    dumped = recording.read("dump", "--comm", "job-b").splitlines()
    assert len([line for line in dumped if " WAIT " in line and 'reason="sleep"' in line]) == 3


def test_diff_scales_looks_at_a_process_but_not_whole_runs(tmp_path):
    def diff(*arguments):
        return json.loads(offcpu("diff", "--json", *arguments).stdout)

    runs = [record(tmp_path / time, "sleep", time) for time in ("0.1", "0.3")]
    paths = [run.path for run in runs]
    blocked = diff(*paths)["states"][2]
    measured = [run.report()["threads"][0]["blocked_ns"] for run in runs]
    assert [blocked["before_ns"], blocked["after_ns"]] == measured
    assert diff("--scaled", *paths)["scaled"]
    for path in paths:
        record(path, "sleep", "600", options=["-d", path.name])
    assert diff(*paths)["scaled"]
