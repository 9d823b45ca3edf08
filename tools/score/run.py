"""One run of an incident or of its twin: its processes, its clients and its recording."""

import json
import os
import random
import signal
import socket
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from pathlib import Path

import servers

BUILD = Path(os.environ.get("OFFCPU_BUILD", "build")).resolve()
OFFCPU = BUILD / "offcpu"
PROGRAMS = Path(__file__).resolve().parent / "programs"
RECORDED_S = 2

Request = Callable[[], object]
Client = Callable[[], Request]  # connects, and returns what makes one request


def python(script: str, *args: object) -> list[object]:
    return [
        "env",
        f"PYTHONPATH={PROGRAMS.parents[1]}",
        sys.executable,
        "-B",
        PROGRAMS / script,
        *args,
    ]


def _end(process: "subprocess.Popen[bytes]") -> None:
    for pid in servers.family(process.pid) if process.poll() is None else []:
        try:
            os.kill(pid, signal.SIGKILL)
        except ProcessLookupError:
            continue
    process.wait()


@dataclass
class Run:
    faulty: bool
    recording: Path
    folder: Path
    cleanup: ExitStack
    # Values that only the run knows, for the expected answer: {upstream} is an address.
    names: dict[str, str] = field(default_factory=dict)

    @property
    def variant(self) -> str:
        return "fault" if self.faulty else "twin"

    def start(self, *command: object) -> int:
        """In the background, until the run ends."""
        with (self.folder / "log").open("a") as log:
            process = subprocess.Popen(
                list(map(str, command)),
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                cwd=self.folder,
            )
        self.cleanup.callback(_end, process)
        return process.pid

    def wait_until(self, ready: Callable[[], bool]) -> None:
        deadline = time.monotonic() + servers.TIMEOUT_S
        while not ready():
            if time.monotonic() > deadline:
                raise RuntimeError(f"it did not start:\n{(self.folder / 'log').read_text()}")
            time.sleep(0.02)

    def serve(self, port: int, *command: object) -> int:
        def listens() -> bool:
            with socket.socket() as client:
                return client.connect_ex((servers.LOOPBACK, port)) == 0

        pid = self.start(*command)
        self.wait_until(listens)
        return pid

    def _record(self, *options: object) -> tuple[float, float]:
        """Returns the start and end of the recording, on the clock of time.monotonic()."""
        command = [str(word) for word in (OFFCPU, "record", "-o", self.recording, *options)]
        done = subprocess.run(
            command, cwd=self.folder, capture_output=True, text=True, timeout=servers.TIMEOUT_S
        )
        if done.returncode:
            raise RuntimeError(f"recording failed:\n{done.stderr}")
        report = json.loads(read(self.recording, "report", "--json"))
        return report["start_ns"] / 1e9, (report["start_ns"] + report["duration_ns"]) / 1e9

    def _keep(self, **measured_s: float) -> None:
        measured = {measure: round(seconds * 1e9) for measure, seconds in measured_s.items()}
        facts = {"names": self.names, "measured_ns": measured}
        self.recording.with_suffix(".json").write_text(json.dumps(facts) + "\n")

    def record_service(
        self, pid: int, client: Client, *, clients: int = 4, pause_ms: int = 30
    ) -> None:
        """Attaches to a service under load, and keeps the latencies that its clients saw."""
        with _load(client, clients, pause_ms / 1000) as requests:
            start, end = self._record("-p", pid, "-d", RECORDED_S)
        self._keep_latencies(requests, start, end)

    def record_jobs(self, pid: int) -> None:
        """Attaches to a program that writes when each job began and ended to jobs.log."""
        log = self.folder / "jobs.log"
        self.wait_until(lambda: log.exists() and log.stat().st_size > 0)
        start, end = self._record("-p", pid, "-d", RECORDED_S)
        lines = log.read_text().split("\n")[:-1]
        self._keep_latencies([list(map(float, line.split())) for line in lines], start, end)

    def _keep_latencies(self, requests: list[list[float]], start: float, end: float) -> None:
        # A request without an answer has taken at least until now.
        times = sorted(
            (answered or end) - asked
            for asked, answered in requests
            if asked < end and (answered or end) > start
        )
        if not times:
            raise RuntimeError("the clients made no request during the recording")
        self._keep(p50=times[len(times) // 2], p99=times[len(times) * 99 // 100])

    def record_command(self, *command: object) -> None:
        start, end = self._record("--", *command)
        self._keep(duration=end - start)


@contextmanager
def _load(client: Client, count: int, pause_s: float) -> Iterator[list[list[float]]]:
    """Yields when each request was asked and answered; the latter is 0 until it is."""
    requests: list[list[float]] = []
    errors: list[Exception] = []
    over = threading.Event()

    def keep_asking(request: Request) -> None:
        while not over.wait(pause_s * random.uniform(0.5, 1.5)):
            times = [time.monotonic(), 0.0]
            requests.append(times)
            try:
                request()
            except Exception as error:
                errors.append(error)
                return
            times[1] = time.monotonic()

    # Those that hang end when their server does.
    for request in [client() for _ in range(count)]:
        threading.Thread(target=keep_asking, args=[request], daemon=True).start()
    try:
        time.sleep(0.3)
        yield requests
    finally:
        over.set()
    if errors:
        raise RuntimeError(f"a client failed: {errors[0]!r}")


def read(recording: Path, *command: str) -> str:
    return servers.output_of([str(OFFCPU), *command, "-i", str(recording)])
