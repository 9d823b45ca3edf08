"""The files that `offcpu record` leaves: after faults, under sudo, in a series and in flight."""

import fcntl
import os
import re
import shlex
import shutil
import signal
import stat
import subprocess
import time
from pathlib import Path

import pytest
from harness import (
    MS,
    OFFCPU,
    TIMEOUT_S,
    Recorder,
    Recording,
    Target,
    end_ns,
    needs_root,
    offcpu,
    record,
    wait_until,
    wait_until_asleep,
    workload,
)

pytestmark = needs_root
STATES = ["on_cpu_ns", "runnable_ns", "blocked_ns"]
INVOKER, STRANGER = 4321, 4322


@pytest.fixture
def crowd():
    """Twenty threads that nap 200 times a second, for longer than any test."""
    process = subprocess.Popen([workload("crowd"), "20", "100000"])
    wait_until(lambda: len(os.listdir(f"/proc/{process.pid}/task")) == 21)
    yield process.pid
    process.kill()
    process.wait()


def assert_adds_up(report, thread_count=21):
    assert len(report["threads"]) == thread_count
    for thread in report["threads"]:
        assert sum(thread[state] for state in STATES) == thread["wall_ns"] == report["duration_ns"]


def waits_in(process):
    return Path(f"/proc/{process.pid}/stack").read_text()


def names(folder):
    return sorted(path.name for path in folder.iterdir())


def test_kill_9_keeps_every_checkpoint_made(crowd, tmp_path):
    growing = Recording(tmp_path / "out")
    with Recorder(growing.path, "-p", crowd) as recorder:
        wait_until(lambda: growing.report()["duration_ns"] > 0)
        seen = growing.report()
        time.sleep(0.3)
        recorder.process.kill()
    report = growing.report()
    assert not report["complete"] and report["duration_ns"] >= seen["duration_ns"]
    assert "cut short" in offcpu("report", "-i", growing.path).stderr
    assert_adds_up(report)
    assert growing.width("descend") > 0


def test_the_earlier_file_is_kept_and_a_failed_start_leaves_it_alone(tmp_path):
    out, old = tmp_path / "out", tmp_path / "out.old"
    first = record(out, "true").path.read_bytes()
    second = record(out, "true").path.read_bytes()
    assert old.read_bytes() == first != second
    assert stat.S_IMODE(out.stat().st_mode) == 0o600

    unstartable = tmp_path / "unstartable"
    unstartable.write_text("#!/nowhere/sh\n")
    unstartable.chmod(0o700)
    for target in [["--", tmp_path / "missing"], ["--", unstartable], ["-p", 2**22 + 1]]:
        assert offcpu("record", "-o", out, *target, status=1).stderr
        assert (out.read_bytes(), old.read_bytes()) == (second, first)
    assert names(tmp_path) == ["out", "out.old", "unstartable"]


def test_under_sudo_the_files_are_the_user_s_and_planted_links_are_refused(tmp_path):
    sudo = {"env": {**os.environ, "SUDO_UID": str(INVOKER), "SUDO_GID": "77"}}
    home, secrets = tmp_path / "home", tmp_path / "secrets"
    home.mkdir(mode=0o700)
    os.chown(home, INVOKER, 77)
    secrets.mkdir()
    (secrets / "victim").write_text("precious")
    for name, target in [("file", "victim"), ("out.old", "victim"), ("folder", ".")]:
        (home / name).symlink_to(secrets / target)
        os.lchown(home / name, STRANGER, -1)

    for path in [home / "file", home / "folder" / "victim"]:
        assert "symbolic link" in record(path, "true", status=1, **sudo).stderr
    for _ in range(2):
        record(home / "out", "true", **sudo)
    script = f"until [ -e {home}/out.000002 ]; do sleep 0.05; done"
    record(home / "out", "sh", "-c", script, options=["--rotate", "200ms"], **sudo)

    for name in ["out", "out.old", "out.000001", "out.000002"]:
        status = (home / name).lstat()
        assert (status.st_uid, status.st_gid, status.st_mode) == (INVOKER, 77, 0o100600)
    assert names(secrets) == ["victim"] and (secrets / "victim").read_text() == "precious"


def test_a_full_disk_leaves_a_recording_and_the_target(crowd, tmp_path):
    disk = tmp_path / "disk"
    disk.mkdir()
    script = f"""
        mount -t tmpfs -o size=96k none disk || exit 9
        {shlex.quote(str(OFFCPU))} record -p {crowd} -o disk/out; status=$?
        cp disk/out out; exit $status"""
    done = subprocess.run(
        ["unshare", "--mount", "sh", "-c", script],
        cwd=tmp_path,
        capture_output=True,
        text=True,
        timeout=TIMEOUT_S,
    )
    assert done.returncode == 1 and "cannot write disk/out: no space left" in done.stderr
    report = Recording(tmp_path / "out").report()
    assert not report["complete"] and report["duration_ns"] > 0
    assert_adds_up(report)
    assert len(os.listdir(f"/proc/{crowd}/task")) == 21


def test_a_series_outlives_a_full_disk_and_says_what_it_missed(crowd, tmp_path):
    (tmp_path / "disk").mkdir()
    script = f"""
        await() {{ until grep -q "$1" log; do kill -0 $recorder || exit 9; sleep 0.05; done; }}
        mount -t tmpfs -o size=8m none disk || exit 9
        {shlex.quote(str(OFFCPU))} record -p {crowd} --rotate 200ms -o disk/out 2>log &
        recorder=$!
        until [ -e disk/out.000001 ]; do kill -0 $recorder || exit 9; sleep 0.05; done
        cat /dev/zero >disk/filler
        await "no space left"; rm disk/filler; await "written again"
        kill $recorder; wait $recorder && cp -r disk copy"""
    command = ["unshare", "--mount", "sh", "-c", script]
    subprocess.run(command, cwd=tmp_path, capture_output=True, timeout=TIMEOUT_S, check=True)
    paths = sorted((tmp_path / "copy").iterdir())
    parts = [Recording(path).report() for path in paths]
    assert all(part["complete"] for part in parts) and paths[0].name == "out.000001"
    (missed,) = re.findall(r"  (.*) more was missed", (tmp_path / "log").read_text())
    (note,) = [note for part in parts for note in part["notes"] if "not recorded" in note]
    assert note.startswith(f"{missed} before this file") and "no space left" in note
    assert f"{missed} between the files was not recorded" in offcpu("report", *paths).stderr


@pytest.mark.parametrize("mode", [[], ["--flight", "9s"], ["--rotate", "1h"]], ids=str)
def test_the_file_that_is_named_exists_though_the_working_folder_was_removed(crowd, tmp_path, mode):
    folder = tmp_path / "folder"
    folder.mkdir()
    with Recorder("out", "-p", crowd, *mode, cwd=folder) as recorder:
        shutil.rmtree(folder)
        stderr = recorder.stop().stderr
    (path,) = folder.iterdir()
    assert re.search(rf"^Recorded .* {path} ", stderr, re.MULTILINE)
    assert Recording(path).report()["complete"]


def test_a_truncated_file_is_not_called_recorded(crowd, tmp_path):
    with Recorder(tmp_path / "out", "-p", crowd) as recorder:
        os.truncate(recorder.path, 0)
        stderr = recorder.wait(status=1).stderr
    assert "truncated" in stderr and "Recorded" not in stderr


@pytest.mark.parametrize("ended", ["target", "recorder"])
def test_nothing_is_written_if_it_is_over_while_the_recorder_arms(tmp_path, ended):
    pipe = tmp_path / "pipe"
    os.mkfifo(pipe)
    with subprocess.Popen(["sleep", "600"]) as target:
        command = [OFFCPU, "record", "-p", str(target.pid), "-o", pipe]
        recorder = subprocess.Popen(command, stderr=subprocess.PIPE, text=True)
        # It has found the target by the time that it waits for the pipe's reader.
        wait_until(lambda: "nanosleep" in waits_in(recorder))
        if ended == "target":
            target.kill()
            target.wait()
        else:
            recorder.terminate()
        written = pipe.read_bytes()
        target.kill()
    assert "before the recording began" in recorder.communicate()[1]
    assert (recorder.returncode, written) == (1, b"")


def test_a_plain_recording_ends_at_the_size_limit_and_the_command_does_not(tmp_path):
    command = ["sh", "-c", f"{workload('crowd')} 50 500; echo finished"]
    recording = record(tmp_path / "out", *command, options=["--max-size", "16 KiB"])
    report = recording.report()
    assert report["complete"] and any("reached 16.0 KiB" in note for note in report["notes"])
    assert recording.stdout.endswith("finished\n")


@pytest.mark.parametrize(
    "words, stream",
    [(["record", "-o", "/dev/stdout"], "stdout"), (["record"], "stderr"), (["top"], "stdout")],
    ids=["output", "messages", "top"],
)
def test_sigterm_ends_a_recorder_whose_reader_has_stalled(crowd, tmp_path, words, stream):
    reader, writer = os.pipe()
    os.write(writer, bytes(fcntl.fcntl(writer, fcntl.F_GETPIPE_SZ)))
    command = [OFFCPU, *words, "-p", str(crowd)]
    with subprocess.Popen(command, cwd=tmp_path, **{stream: writer}) as recorder:
        try:
            wait_until(lambda: re.search("pipe_write|sys_p?poll", waits_in(recorder)))
            recorder.terminate()
            assert recorder.wait(timeout=TIMEOUT_S) == 1
        finally:
            recorder.kill()
            os.close(reader)
            os.close(writer)


def test_a_pipe_takes_a_recording_and_one_without_a_reader_is_refused(tmp_path):
    pipe, copy = tmp_path / "pipe", tmp_path / "copy"
    os.mkfifo(pipe)
    assert "nothing reads from it" in record(pipe, "true", status=1).stderr
    assert "Save the recording to a file" in offcpu("report", "-i", pipe, status=1).stderr
    with subprocess.Popen(["cp", pipe, copy]):
        record(pipe, "true")
    assert Recording(copy).report()["complete"] and pipe.is_fifo()


def test_a_second_recorder_of_the_same_file_is_refused(crowd, tmp_path):
    with Recorder(tmp_path / "out", "-p", crowd) as first:
        second = offcpu("record", "-o", first.path, "-p", crowd, "-d", 1, status=1)
        assert "another recorder" in second.stderr
        assert first.stop().report()["complete"]
    assert names(tmp_path) == ["out"]


def test_a_series_has_no_gap_and_merges_into_one_recording(crowd, tmp_path, stalled_ns):
    offcpu("record", "-o", tmp_path / "out", "-p", crowd, "--rotate", "400ms", "-d", "2")
    paths = sorted(tmp_path.iterdir())
    assert len(paths) >= 2 and [p.name for p in paths[:2]] == ["out.000001", "out.000002"]
    parts = [Recording(path).report() for path in paths]
    for part in parts:
        assert part["complete"]
        assert_adds_up(part)
    assert [end_ns(part) for part in parts[:-1]] == [part["start_ns"] for part in parts[1:]]

    merged = Recording(paths[-1]).report(*(word for p in paths[:-1] for word in ("-i", p)))
    assert (merged["start_ns"], end_ns(merged)) == (parts[0]["start_ns"], end_ns(parts[-1]))
    assert_adds_up(merged)
    slack_ns = 50 * MS + stalled_ns()
    for thread in merged["threads"]:
        pieces = [t for part in parts for t in part["threads"] if t["tid"] == thread["tid"]]
        assert thread["switches"] == sum(piece["switches"] for piece in pieces)
        # A wait that ends just before a cut is known only to the file after it.
        for state in STATES:
            assert thread[state] == pytest.approx(sum(p[state] for p in pieces), abs=slack_ns)


def test_keep_leaves_the_last_files_of_all_runs_and_those_of_others(crowd, tmp_path):
    others = ["out", "out.000007", "out.notes"]
    for name in others:
        (tmp_path / name).write_text("not ours")
    for last in ["out.000010", "out.000015"]:
        with Recorder(tmp_path / "out", "-p", crowd, "--rotate", "200ms", "--keep", 2) as recorder:
            wait_until(lambda: any(name > last for name in set(names(tmp_path)) - {*others}))
            recorder.stop()
    ours = [name for name in names(tmp_path) if name not in others]
    assert len(ours) == 2 and int(ours[1][-6:]) == int(ours[0][-6:]) + 1 > 10
    assert all((tmp_path / name).read_text() == "not ours" for name in others)


def test_flight_files_hold_the_last_window_with_waits_that_began_before_it(tmp_path):
    with Target(workload("known"), "deadlock", "--wait") as target:
        with Recorder(tmp_path / "out", "-p", target.pid, "--flight", "500ms") as recorder:
            target.go()
            wait_until_asleep(target.pid, 3)
            born_ns = time.monotonic_ns()
            time.sleep(1.5)
            assert names(tmp_path) == []
            asked_ns = time.monotonic_ns()
            recorder.process.send_signal(signal.SIGUSR2)
            wait_until((tmp_path / "out.000001").exists)
            final = recorder.stop()
    assert names(tmp_path) == ["out", "out.000001"]
    for recording in [Recording(tmp_path / "out.000001"), final]:
        report = recording.report()
        assert report["complete"] and report["duration_ns"] >= 500 * MS
        assert born_ns < report["start_ns"] and asked_ns < end_ns(report)
        assert_adds_up(report, 3)
        assert len(report["deadlocks"]) == 1
        assert recording.width("transfer") == pytest.approx(report["duration_ns"] / 1000, abs=2)


def test_a_wait_of_the_crowd_takes_under_24_bytes(tmp_path):
    recording = record(tmp_path / "out", workload("crowd"), 200, 200)
    waits = recording.read("dump", "--state", "blocked").count(" WAIT ")
    assert waits > 10_000 and recording.path.stat().st_size <= 24 * waits
