"""The reason, object and waker of each kind of wait."""

import subprocess
import sys

import pytest
from harness import needs_root, record, truth, workload

pytestmark = needs_root


class Waits:
    def __init__(self, folder):
        self.folder = folder
        options = ["--threshold", "0"]
        self.recording = record(folder / "r.data", workload("waits"), folder, options=options)
        self.measured = truth(self.recording.stdout)
        self.events = self.recording.script("--state", "blocked")

    def all_in(self, function):
        return [event for event in self.events if function in event["stack"]]

    def longest_in(self, function):
        return max(self.all_in(function), key=lambda event: event["duration_ns"])


@pytest.fixture(scope="module")
def waits(tmp_path_factory):
    return Waits(tmp_path_factory.mktemp("waits").resolve())


@pytest.mark.parametrize(
    "function, reason, object_pattern, waker",
    [
        ("read_pipe", "pipe", "pipe:[{pipe}]", "helper"),
        ("read_next_pipe", "pipe", "pipe:[{next_pipe}]", "helper"),
        ("poll_pipe", "poll", "pipe:[{polled_pipe}]", "helper"),
        ("read_event", "event", "anon_inode:[eventfd]", "helper"),
        ("read_inotify", "event", "anon_inode:inotify", "helper"),
        ("send_file", "socket", "unix door socket:[", "helper"),
        ("read_tcp", "socket", "->127.0.0.1:{port}", "helper"),
        ("accept_tcp", "socket accept", "tcp 127.0.0.1:{port}", "helper"),
        ("read_unix", "socket", "unix door socket:[", "helper"),
        ("lock_file", "file lock", "/data file", "helper"),
        ("lock_mutex", "futex", "global_lock (0x", "holder"),
        ("wait_child", "child", "", "helper"),
        ("stop_self", "stopped", "", "helper"),
    ],
)
def test_a_wait_that_a_thread_ends(waits, function, reason, object_pattern, waker):
    wait = waits.longest_in(function)
    assert wait["reason"] == reason
    assert object_pattern.format(**waits.measured) in wait["object"]
    assert bool(wait["object"]) == bool(object_pattern)
    assert (wait["waker"]["kind"], wait["waker"]["comm"]) == ("thread", waker)


@pytest.mark.parametrize("function, reason", [("poll_nothing", "sleep"), ("wait_epoll", "poll")])
def test_a_timeout_blames_no_thread(waits, function, reason):
    found = waits.all_in(function)
    assert {wait["reason"] for wait in found} == {reason}
    # Some kernels skip the hooks in an interrupt now and then.
    wakers = [wait["waker"] for wait in found if "waker" in wait]
    assert {(waker["kind"], waker.get("tid")) for waker in wakers} == {("timer", None)}


def test_a_waker_has_its_own_stack(waits):
    assert "hold_lock" in waits.longest_in("lock_mutex")["waker"]["stack"]
    assert "write_to" in waits.longest_in("read_tcp")["waker"]["stack"]


def test_a_descriptor_replaced_during_the_wait_is_not_named(waits):
    wait = waits.longest_in("read_replaced_pipe")
    assert wait["reason"] == "pipe"
    assert str(waits.measured["replacement"]) not in wait["object"]


@pytest.mark.parametrize(
    "function, reason",
    [("sync_file", "disk sync"), ("read_file", "disk read"), ("fault_in", "page fault")],
)
def test_a_wait_for_the_disk(waits, function, reason):
    kind = subprocess.check_output(["stat", "-fc", "%T", waits.folder], text=True).strip()
    if kind == "tmpfs":
        pytest.skip("the temporary folder is in memory, so nothing waits for a disk")
    found = [wait for wait in waits.all_in(function) if wait["reason"] == reason]
    assert found
    for wait in found:
        assert wait["sleep_state"] == "uninterruptible"
        assert wait["object"] == ("" if reason == "page fault" else f"{waits.folder}/data file")


def test_a_waker_outside_the_target_is_named_but_not_read(tmp_path):
    answer = "read pid; until grep -q pipe /proc/$pid/wchan; do sleep 0.01; done; sleep 0.01; echo"
    with subprocess.Popen(["sh", "-c", answer], stdin=-1, stdout=-1) as outsider:
        script = f"echo $$ >&{outsider.stdin.fileno()}; read reply"
        recording = record(
            tmp_path / "r.data",
            "bash",
            "-c",
            script,
            stdin=outsider.stdout,
            pass_fds=[outsider.stdin.fileno()],
        )
    (wait,) = [event for event in recording.script() if event.get("reason") == "pipe"]
    assert (wait["waker"]["tid"], wait["waker"]["comm"]) == (outsider.pid, "sh")
    assert {frame.endswith("_[k]") for frame in wait["waker"]["stack"]} == {True}


def test_futex_wait_names_its_futex_as_the_older_call_does(tmp_path):
    script = """if True:
        import ctypes, errno, time
        call, word, long = ctypes.CDLL(None, use_errno=True).syscall, ctypes.c_int(), ctypes.c_long
        until = (long * 2)(*divmod(time.monotonic_ns() + 500_000_000, 10**9))
        flags = 128 | 2  # private, 32 bits
        call(455, ctypes.byref(word), long(0), long(1), flags, until, time.CLOCK_MONOTONIC)
        print(errno.errorcode[ctypes.get_errno()], hex(ctypes.addressof(word)))
    """
    recording = record(tmp_path / "data", sys.executable, "-c", script)
    outcome, address = recording.stdout.split()
    if outcome == "ENOSYS":
        pytest.skip("futex_wait came with Linux 6.7")
    [wait] = [event for event in recording.script() if event.get("reason") == "futex"]
    assert address in wait["object"]
