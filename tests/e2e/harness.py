"""Drives the built program as a user does."""

import json
import os
import re
import signal
import subprocess
import time
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("OFFCPU_BUILD", ROOT / "build"))
OFFCPU = BUILD / "offcpu"
CONDA_BIN = ROOT / ".cache" / "conda" / "bin"  # python3 (3.12) and node (24), from tools/setup.sh
NPM_BIN = ROOT / "node_modules" / ".bin"
TIMEOUT_S = 120
MS = 1_000_000

needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="loading BPF programs needs root")
needs_conda = pytest.mark.skipif(
    not CONDA_BIN.exists(), reason="needs micromamba, and then `tools/setup.sh test`"
)


def workload(name):
    return BUILD / "workloads" / name


def offcpu(*args, status=0, **kwargs):
    """Runs a command and checks its exit status, unless that is None."""
    kwargs = {"capture_output": True, "text": True, "timeout": TIMEOUT_S, **kwargs}
    done = subprocess.run([OFFCPU, *map(str, args)], **kwargs)
    assert status is None or done.returncode == status, done.stderr
    return done


def wait_until(condition):
    deadline = time.monotonic() + TIMEOUT_S
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def wait_until_asleep(pid, thread_count):
    """Waits until the process has that many threads, all asleep, and returns their ids."""

    def states():
        tasks = Path(f"/proc/{pid}/task").iterdir()
        return [(task / "stat").read_text().rsplit(") ", 1)[1][0] for task in tasks]

    # Twice, since one thread may wake another between the readings of the two.
    wait_until(lambda: states() == states() == ["S"] * thread_count)
    return sorted(map(int, os.listdir(f"/proc/{pid}/task")))


def truth(stdout):
    """The "NAME NUMBER" lines in which a workload says what it measured."""
    pairs = (line.split() for line in stdout.splitlines())
    return {p[0]: int(p[1]) for p in pairs if len(p) == 2 and p[1].isdigit()}


class Recording:
    def __init__(self, path, stdout="", stderr=""):
        self.path, self.stdout, self.stderr = path, stdout, stderr

    def read(self, command, *args):
        return offcpu(command, "-i", self.path, *args).stdout

    def report(self, *args):
        return json.loads(self.read("report", "--json", *args))

    def script(self, *args):
        return [json.loads(line) for line in self.read("script", "--json", *args).splitlines()]

    def why(self, *args):
        return json.loads(self.read("why", "--json", *args))["path"]

    def typical_wait(self, comm, function):
        """The filters for the wait of middle length. The longest may be one that a stall hit."""
        waits = [
            e for e in self.script("--comm", comm, "--state", "blocked") if function in e["stack"]
        ]
        return self.filters_for(sorted(waits, key=lambda w: w["duration_ns"])[len(waits) // 2])

    def filters_for(self, wait):
        start_ns = wait["time_ns"] - self.report()["start_ns"]
        return [
            "--comm",
            wait["comm"],
            "--time",
            f"{start_ns}ns,{start_ns + wait['duration_ns']}ns",
        ]

    def flame(self, *args):
        """A list of (frames, microseconds); the frames start with the thread's name."""
        lines = (line.rsplit(" ", 1) for line in self.read("flame", *args).splitlines())
        return [(stack.split(";"), int(weight)) for stack, weight in lines]

    def width(self, function, *args):
        return sum(weight for frames, weight in self.flame(*args) if function in frames)


def record(path, *command, options=(), **kwargs):
    """Records a command from start to end."""
    done = offcpu("record", "-o", path, *options, "--", *command, **kwargs)
    return Recording(path, done.stdout, done.stderr)


class Recorder:
    """A recorder in the background, armed once the `with` block begins."""

    def __init__(self, path, *options, **kwargs):
        self.path, self.stderr = path, ""
        self.process = subprocess.Popen(
            [OFFCPU, "record", "-o", path, *map(str, options)],
            stderr=subprocess.PIPE,
            text=True,
            **kwargs,
        )

    def __enter__(self):
        if not self.has_said("^Recording"):
            self.process.wait()
            pytest.fail(f"the recorder did not start: {self.stderr}")
        return self

    def has_said(self, pattern):
        """Waits for a line that matches, or for the end of the messages."""
        # Unbuffered, since communicate() would miss what a buffer has read ahead.
        with open(self.process.stderr.fileno(), "rb", buffering=0, closefd=False) as lines:
            while not (found := re.search(pattern, self.stderr, re.MULTILINE)):
                if not (line := lines.readline()):
                    break
                self.stderr += line.decode()
        return bool(found)

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()
        self.process.stderr.close()

    def wait(self, status=0):
        self.stderr += self.process.communicate(timeout=TIMEOUT_S)[1]
        assert self.process.returncode == status, self.stderr
        return Recording(self.path, stderr=self.stderr)

    def stop(self):
        self.process.send_signal(signal.SIGINT)
        return self.wait()


def record_lingering(path, *command):
    """Records a command that prints "ready" and then reads its input to the end.

    Files in another root can be reached only while a process lives there, so this keeps it alive
    until the recorder has caught up."""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with Recorder(path, "--", *command, **pipes) as recorder:
        assert recorder.process.stdout.readline() == "ready\n"
        ready_ns = time.monotonic_ns()
        wait_until(lambda: end_ns(Recording(path).report()) > ready_ns)
        return recorder.wait()


def end_ns(report):
    return report["start_ns"] + report["duration_ns"]


class Target:
    """A workload that prints "ready" and starts when a byte arrives; killed after the block."""

    def __init__(self, *command, **kwargs):
        self.process = subprocess.Popen(
            list(map(str, command)),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
            **kwargs,
        )
        self.pid = self.process.pid

    def __enter__(self):
        assert self.process.stdout.readline().strip() == "ready"
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()
        self.process.stdin.close()
        self.process.stdout.close()

    def go(self):
        self.process.stdin.write("\n")
        self.process.stdin.flush()

    def finish(self):
        """Waits for the end, and returns what the workload measured."""
        measured = truth(self.process.stdout.read())
        assert self.process.wait(timeout=TIMEOUT_S) == 0
        return measured


def options_of(command):
    """The options that a command's help lists, short and long."""
    listing = offcpu(command, "--help").stdout.split("\noptions:\n")[1].split("\n\n")[0]
    pairs = re.findall(r"^  (?:(-\w), |    )(--[\w-]+)", listing, re.MULTILINE)
    assert pairs
    return {option for pair in pairs for option in pair if option}


def commands():
    """The commands that the overview lists."""
    listing = offcpu("--help").stdout.split("\ncommands:\n")[1].split("\n\n")[0]
    return [line.split()[0] for line in listing.splitlines()]
