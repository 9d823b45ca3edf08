"""A stripped Go HTTP server, and wrk as its load."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import servers
from bench.loads import SERVICE_WINDOW_S, Load, Outcome
from bench.profilers import Expected, Target
from bench.programs import BUILD, running, wait_until

SOURCE = Path(__file__).resolve().parents[2] / "tests" / "workloads" / "languages" / "server.go"
CLIENTS = 8
US_PER_UNIT = {"us": 1, "ms": 1e3, "s": 1e6}


@contextmanager
def go_server() -> Iterator[tuple[int, str]]:
    """Its pid and its URL."""
    with TemporaryDirectory() as folder:
        program = Path(folder, "server")
        build = ["env", f"GOCACHE={BUILD.resolve() / 'go-cache'}", "go", "build", "-ldflags=-s -w"]
        servers.output_of([*build, "-o", str(program), str(SOURCE)])
        address = servers.Nginx(Path(folder), servers.free_port())
        with running(program, f"{servers.LOOPBACK}:{address.port}") as process:
            wait_until(address.is_listening, "the Go server to listen", 0.05)
            yield process.pid, address.url


@contextmanager
def wrk(pid: int, url: str, scale: float) -> Iterator[Load]:
    def request(seconds: int) -> str:
        return servers.output_of(["wrk", "--latency", "-t1", f"-c{CLIENTS}", f"-d{seconds}s", url])

    def measure() -> Outcome:
        cpu_before_ns = process_cpu_ns(pid)
        text = request(max(1, round(2 * SERVICE_WINDOW_S * scale)))
        used_ns = process_cpu_ns(pid) - cpu_before_ns
        count = int(re.findall(r"(\d+) requests in", text)[0])
        rate = float(re.findall(r"Requests/sec: +(\S+)", text)[0])
        p99, unit = re.findall(r"99% +([\d.]+)(\w+)", text)[0]
        return Outcome(count, used_ns / count, Expected(1), rate, float(p99) * US_PER_UNIT[unit])

    yield Load(Target(pid, servers.family(pid)), measure, lambda: request(1))


def process_cpu_ns(pid: int) -> int:
    """With that of its children."""
    threads = [t for p in servers.family(pid) for t in Path(f"/proc/{p}/task").glob("*/schedstat")]
    return sum(int(thread.read_text().split()[0]) for thread in threads)
