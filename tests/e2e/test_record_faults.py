"""Bad input and bad luck: one clear line, and the target and the machine are left as they were."""

import os
import re
import resource
import shutil
import signal
import subprocess
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import pytest
from harness import (
    MS,
    OFFCPU,
    Recorder,
    Recording,
    Target,
    needs_root,
    offcpu,
    wait_until,
    workload,
)

RHYTHMS = workload("rhythms")
BPFTOOL = shutil.which("bpftool") or "/usr/sbin/bpftool"


def only_error(stderr):
    (line,) = [line for line in stderr.splitlines() if "cpu-clock" not in line]
    assert line.startswith("offcpu: ")
    return line


@pytest.mark.parametrize(
    "arguments, status, cause",
    [
        ([], 2, "nothing to record"),
        (["--treshold", "1ms", "true"], 2, "did you mean --threshold"),
        (["--threshold", "5", "true"], 2, "needs a unit"),
        (["-d", "soon", "true"], 2, "not a time"),
        (["-o", "-", "true"], 2, "/dev/stdout"),
        (["-F", " Max", "-c", "100000", "true"], 2, "give only one"),
        (["-p", "12x"], 2, "'12x'"),
        (["-p", "1", "-G", "x"], 2, "cannot be combined"),
        (["-m", "9G", "true"], 2, "1.00 GiB"),
        (["--watermark", "1M", "-m", "64K", "true"], 2, "48.0 KiB"),
        (["--watermark", "1K", "--wakeup-events", "1", "true"], 2, "not both"),
        (["--keep", "3", "true"], 2, "--rotate"),
        (["--trigger", "1s", "--trigger-reason", "boredom", "true"], 2, "futex"),
        (["--trigger", "1s", "--trigger-comm", "worker,", "true"], 2, "a name is empty"),
        (["--children", "true"], 2, "--children needs -p"),
        (["--no-children", "true"], 2, "--no-children needs -p"),
        (["-p", "-d", "1"], 2, "did pgrep find nothing?"),
        (["-p", "no-such-name"], 1, "no process has that name"),
        (["-p", "4194305"], 1, "cannot record process 4194305: no such process"),
        (["-t", "4194305"], 1, "no such thread"),
        (["-G", "no/such/group"], 1, "cgroup no/such/group"),
        (["-C", "8000"], 1, "online"),
        (["--", "no-such-command"], 1, "no such command"),
        (["--", "/etc/passwd"], 1, "permission denied"),
        (["-o", "no/folder/r.data", "touch", "ran"], 1, "no such file"),
    ],
)
@needs_root
def test_bad_input_leaves_an_earlier_recording_alone(tmp_path, arguments, status, cause):
    (tmp_path / "offcpu.data").write_text("earlier")
    assert cause in only_error(offcpu("record", *arguments, status=status, cwd=tmp_path).stderr)
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {
        "offcpu.data": "earlier"
    }


@needs_root
def test_a_command_that_fails_only_at_its_exec(tmp_path):
    script = tmp_path / "script"
    script.write_text("#!/no/such/interpreter\n")
    script.chmod(0o755)
    done = offcpu("record", "--", script, status=1, cwd=tmp_path)
    assert "cannot run" in only_error(done.stderr)
    assert list(tmp_path.iterdir()) == [script]


@needs_root
def test_without_privilege():
    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o777)
        command = [shutil.copy(OFFCPU, folder), "record", "--", "touch", "ran"]
        done = subprocess.run(command, user=65534, cwd=folder, capture_output=True, text=True)
        assert done.returncode == 1
        assert "offcpu check" in only_error(done.stderr)
        assert os.listdir(folder) == ["offcpu"]


@needs_root
def test_without_btf(tmp_path):
    script = f"mount -t tmpfs none /sys/kernel/btf && exec {OFFCPU} record -- true"
    done = subprocess.run(
        ["unshare", "-m", "sh", "-c", script], cwd=tmp_path, capture_output=True, text=True
    )
    assert done.returncode == 1
    assert "BTF" in only_error(done.stderr)


@needs_root
def test_a_shifted_clock_is_refused(tmp_path):
    command = ["unshare", "--time", "--fork", "--monotonic=1000", OFFCPU, "record", "true"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 1
    assert "time namespace" in only_error(done.stderr)


@needs_root
def test_a_ring_that_cannot_be_locked_names_the_limit(tmp_path):
    command = [
        "setpriv",
        "--bounding-set=-ipc_lock",
        "prlimit",
        "--memlock=65536",
        OFFCPU,
        "record",
    ]
    done = subprocess.run(
        [*command, "-m", "64M", "true"], cwd=tmp_path, capture_output=True, text=True
    )
    assert done.returncode == 1
    assert "perf_event_mlock_kb" in only_error(done.stderr)


@needs_root
@pytest.mark.parametrize("most", [8, 14, 28, 50])
def test_a_low_descriptor_limit(tmp_path, most):
    def limit(hard):
        return lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (most, hard))

    offcpu("record", "--", "true", cwd=tmp_path, preexec_fn=limit(4096))
    done = offcpu("record", "--", "true", cwd=tmp_path, preexec_fn=limit(most), status=None)
    # How many are enough depends on the number of CPUs, but 8 never are.
    if done.returncode or most == 8:
        assert done.returncode == 1 and "open files" in only_error(done.stderr)
    else:
        assert Recording(tmp_path / "offcpu.data").report()["complete"]


def programs_of(pid):
    programs = set()
    for path in Path(f"/proc/{pid}/fdinfo").iterdir():
        with suppress(FileNotFoundError):  # closed meanwhile
            programs.update(re.findall(r"prog_id:\s+(\d+)", path.read_text()))
    return programs


def is_loaded(program):
    return not subprocess.run(
        [BPFTOOL, "prog", "show", "id", program], capture_output=True
    ).returncode


@needs_root
def test_kill_9_leaves_nothing_behind_and_no_call_is_interrupted(tmp_path):
    with Target(RHYTHMS, "touchy", "--wait") as target:
        target.go()
        with Recorder(tmp_path / "r.data", "-p", target.pid) as recorder:
            programs = programs_of(recorder.process.pid)
            assert len(programs) >= 7 and all(map(is_loaded, programs))
            wait_until(lambda: Recording(recorder.path).report()["duration_ns"] > 0)
        wait_until(lambda: not any(map(is_loaded, programs)))
        target.go()
        assert target.finish() == {"interrupted": 0}


@needs_root
def test_privileges_are_dropped_once_armed(tmp_path):
    with Target(RHYTHMS, "touchy", "--wait") as target:
        with Recorder(tmp_path / "r.data", "-p", target.pid) as recorder:
            status = Path(f"/proc/{recorder.process.pid}/status").read_text()
    permitted = int(re.search(r"CapPrm:\s+(\w+)", status)[1], 16)
    sys_module, sys_admin, net_admin, setuid, bpf = (1 << bit for bit in (16, 21, 12, 7, 39))
    assert permitted & (sys_module | sys_admin | net_admin | setuid | bpf) == bpf
    assert re.search(r"NoNewPrivs:\s+1", status)


@needs_root
def test_two_recorders_at_once_agree(tmp_path):
    with Target(RHYTHMS, "clocks", "--wait") as target:
        with Recorder(tmp_path / "a", "-p", target.pid) as a, Recorder(
            tmp_path / "b", "-p", target.pid
        ) as b:
            target.go()
            reports = [recorder.wait().report() for recorder in (a, b)]
    first, second = (
        {t["tid"]: t["switches"] for t in report["threads"] if t["tid"] != target.pid}
        for report in reports
    )
    assert len(first) == 3
    assert first == pytest.approx(second, abs=1)


@needs_root
@pytest.mark.parametrize("how", ["signal", "gdb"])
def test_a_target_that_is_stopped_and_then_killed(tmp_path, how):
    with Target(RHYTHMS, "touchy", "--wait") as target:
        with Recorder(tmp_path / "r.data", "-p", target.pid) as recorder:
            if how == "gdb":
                gdb = [
                    "gdb",
                    "-batch",
                    "-readnever",
                    "-p",
                    str(target.pid),
                    "-ex",
                    "shell sleep 0.5",
                ]
                subprocess.run(gdb, check=True, capture_output=True)
            else:
                target.process.send_signal(signal.SIGSTOP)
                os.waitid(os.P_PID, target.pid, os.WSTOPPED)
                time.sleep(0.5)
            target.process.kill()
            recording = recorder.wait()
    stopped = [event for event in recording.script() if event.get("reason") == "stopped"]
    assert sum(event["duration_ns"] for event in stopped) > 300 * MS
    assert all("main" in event["stack"] for event in stopped)
