"""`offcpu top`: its plain snapshots, and its screen in a tmux of our own."""

import contextlib
import os
import re
import select
import shlex
import signal
import subprocess
import sys
import time

import pytest
from harness import OFFCPU, TIMEOUT_S, Target, needs_root, offcpu, wait_until_asleep, workload

# A thread that spins, and one with a hostile name that waits on a pipe for the main one.
BUSY = r"""
import ctypes, hashlib, os, threading, time
def named(name, body):
    def run():
        ctypes.CDLL(None).prctl(15, name)
        started.release()
        while True:
            body()
    threading.Thread(target=run, daemon=True).start()
    started.acquire()
started, (out, into), buffer = threading.Semaphore(0), os.pipe(), bytes(1 << 20)
named(b"spinner", lambda: hashlib.sha1(buffer))
named(b"in\x1b[2J\xe6\x97\xa5", lambda: os.read(out, 1))
ctypes.CDLL(None).prctl(15, b"feeder")
print("ready", flush=True)
while True:
    time.sleep(0.05)
    os.write(into, b"x")
"""
HOSTILE = r"in\x1b[2J日"


@pytest.fixture(scope="module")
def busy():
    with Target(sys.executable, "-c", BUSY) as target:
        yield target


def rows(text):
    """Each thread's name and its three percentages, in the order shown."""
    found = re.findall(r"^ *(?:\d+ +)+(\S+) +([\d.]+)%.*?([\d.]+)%.*?([\d.]+)%", text, re.M)
    return {name: [float(share) for share in shares] for name, *shares in found}


class Screen:
    """A shell in tmux that runs top, and then says how it ended and left the terminal."""

    def __init__(self, folder, *options, environment="LC_ALL=C.UTF-8"):
        self.tmux = ["tmux", "-u", "-f", "/dev/null", "-S", str(folder / "tmux")]
        self.pid_file = folder / "pid"
        top = shlex.join(map(str, [OFFCPU, "top", "--interval", "300ms", *options]))
        launch = shlex.quote(f"echo $$ >{self.pid_file}; exec env {environment} {top}")
        script = (
            f"trap : INT; echo earlier output; before=$(stty -g); sh -c {launch}; status=$?; "
            '[ "$before" = "$(stty -g)" ] && echo restored, status $status; cat'
        )
        self.run("new-session", "-d", "-x", "130", "-y", "60", "sh", "-c", script)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        subprocess.run([*self.tmux, "kill-server"], capture_output=True)

    def run(self, *command):
        done = subprocess.run([*self.tmux, *command], check=True, capture_output=True)
        return done.stdout.decode()

    def press(self, *keys):
        self.run("send-keys", *keys)

    def wait_for(self, condition):
        """A function of the screen's text, or a pattern to find in it."""
        holds = condition if callable(condition) else re.compile(condition, re.S).search
        deadline = time.monotonic() + TIMEOUT_S / 4
        while not holds(text := self.run("capture-pane", "-p")):
            assert time.monotonic() < deadline, f"{condition} never held of:\n{text}"
            time.sleep(0.05)
        return text

    def wait_for_order(self, *names):
        return self.wait_for(lambda text: tuple(rows(text)) == names)

    def pid(self):
        return int(self.pid_file.read_text())

    def assert_restored(self):
        self.wait_for("restored, status 0")
        text = self.run("capture-pane", "-p", "-J", "-S", "-")
        assert "earlier output" in text and "TOP WAIT" not in text
        assert self.run("display", "-p", "#{alternate_on} #{cursor_flag}").strip() == "0 1"
        return text


@needs_root
def test_snapshots_account_for_each_thread(busy):
    output = offcpu("top", "-p", busy.pid, "-n", 2, "--interval", "500ms").stdout
    snapshots = output.strip().split("\n\n")
    assert len(snapshots) == 2 and "\x1b" not in output
    shown = rows(snapshots[1])
    assert list(shown)[0] == "spinner" and set(shown) == {"spinner", "feeder", HOSTILE}
    assert all(sum(shares) == pytest.approx(100, abs=0.2) for shares in shown.values())
    assert re.search(re.escape(HOSTILE) + r".* pipe pipe:\[\d+\]", output)


@needs_root
def test_a_snapshot_with_stacks_names_a_lock_s_owner():
    with Target(workload("known"), "deadlock", "--wait") as target:
        target.go()
        wait_until_asleep(target.pid, 3)
        options = ["--interval", "500ms", "-n", 2, "--stacks", "--filter", "JOURNAL"]
        last = offcpu("top", "-p", target.pid, *options).stdout.split("TOP WAIT")[-1]
    assert rows(last) == {"transfer": [0, 0, 100]}
    assert re.search(r"futex journal_lock .*held by audit .*\n +transfer\n", last, re.S)


@needs_root
def test_a_command_that_ends_at_once_gets_a_snapshot_and_keeps_its_status():
    assert "sh" in rows(offcpu("top", "--", "sh", "-c", "exit 7", status=7).stdout)


@needs_root
def test_snapshots_end_quietly_with_their_reader(busy):
    line = f"{OFFCPU} top -p {busy.pid} --interval 100ms | head -n 1"
    done = subprocess.run(
        ["bash", "-o", "pipefail", "-c", line], capture_output=True, text=True, timeout=TIMEOUT_S
    )
    assert done.returncode == 0 and "pipe" not in done.stderr.lower()


@pytest.mark.parametrize(
    "options, words",
    [
        (["--sort", "size"], "choose from demand"),
        (["--interval", "1ms"], "between 100ms"),
        (["-n", "0"], "iterations"),
    ],
)
def test_a_wrong_option_is_named(options, words):
    assert words in offcpu("top", "-p", os.getpid(), *options, status=2).stderr


@needs_root
def test_the_screen_sorts_filters_drills_down_and_resizes(busy, tmp_path):
    with Screen(tmp_path, "-p", busy.pid) as screen:
        screen.wait_for(lambda text: list(rows(text))[:1] == ["spinner"])
        screen.press("n")
        screen.wait_for_order("feeder", HOSTILE, "spinner")
        screen.press("R")
        screen.wait_for_order("spinner", HOSTILE, "feeder")

        screen.press("/", "SPINx", "BSpace", "Enter")
        screen.wait_for("'SPIN': 1 of 3 threads")
        screen.wait_for_order("spinner")
        screen.press("Escape")
        screen.wait_for_order("spinner", HOSTILE, "feeder")

        screen.press("Down", "Enter")
        screen.wait_for(r"blocked: pipe pipe:.*pipe_read_\[k\].*woken by feeder \(\d+\)")
        screen.press("Left")
        screen.wait_for_order("spinner", HOSTILE, "feeder")

        screen.press("Space")
        paused = screen.wait_for("Paused")
        time.sleep(0.7)
        assert screen.run("capture-pane", "-p") == paused

        for width, height in [(5, 2), (60, 12)]:
            screen.run("resize-window", "-x", str(width), "-y", str(height))
        screen.wait_for(r"RUNQ.*\nPaused[^\n]*\n$")
        screen.wait_for(lambda text: len(text.splitlines()) == 12 and len(rows(text)) == 3)
        screen.press("?")
        screen.wait_for("Sort by")
        screen.press("x", "q")
        screen.assert_restored()


@needs_root
@pytest.mark.parametrize("ending", ["Ctrl-C", "SIGTERM", "the target's exit"])
def test_every_ending_restores_the_terminal(ending, tmp_path):
    with Target(workload("known"), "deadlock", "--wait") as target:
        with Screen(tmp_path, "-p", target.pid, environment="LC_ALL=C") as screen:
            assert screen.wait_for(r"known .*100\.0%").isascii()
            if ending == "Ctrl-C":
                screen.press("C-c")
            elif ending == "SIGTERM":
                os.kill(screen.pid(), signal.SIGTERM)
            else:
                target.process.kill()
            said_so = "the target has ended" in screen.assert_restored()
            assert said_so == (ending == "the target's exit")


@needs_root
def test_top_ends_with_its_terminal_even_under_nohup(busy, tmp_path):
    with Screen(tmp_path, "-p", busy.pid, environment="--ignore-signal=HUP") as screen:
        screen.wait_for("spinner")
        top = os.pidfd_open(screen.pid())
    try:
        assert select.select([top], [], [], TIMEOUT_S / 4)[0]
    finally:
        with contextlib.suppress(ProcessLookupError):
            signal.pidfd_send_signal(top, signal.SIGKILL)
        os.close(top)


@needs_root
def test_a_terminal_without_a_screen_gets_snapshots(busy, tmp_path):
    with Screen(tmp_path, "-p", busy.pid, "-n", 2, environment="TERM=dumb") as screen:
        assert screen.wait_for("restored, status 0").count("TOP WAIT") == 2
