"""The work that is profiled. Each load waits for the profiler, then measures itself."""

import io
import re
import signal
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory

import servers
from bench.profilers import Expected, Target
from bench.programs import TIMEOUT_S, WORKLOADS, cpu_ns, running, status_field, wait_until

WARM_UP_S = 1.5
SERVICE_WINDOW_S = 1
LEAST_WINDOW_S = 0.5  # a shorter one may pass without a transaction
POSTGRES_CLIENTS = 4


@dataclass
class Outcome:
    operations: int  # switches, waits or requests
    cost_ns: float  # of each, in the target
    expected: Expected
    per_second: float = 0
    p99_us: float = 0


@dataclass
class Load:
    target: Target
    measure: Callable[[], Outcome]
    warm_up: Callable[[], object] = lambda: None


@contextmanager
def _held_at_start(name: str, *args: int, sleeps: bool) -> Iterator[Load]:
    """A workload that prints "N ns/... over M ...", stopped before its work."""
    with running(WORKLOADS / name, *args, "hold") as process:
        wait_until(lambda: status_field(process.pid, "State") == "T", f"{name} to stop itself")

        def measure() -> Outcome:
            process.send_signal(signal.SIGCONT)
            cost_ns, count = map(int, re.findall(r"\d+", process.communicate(None, TIMEOUT_S)[0]))
            # Of a ping-pong's last switches, one or two may not be needed.
            return Outcome(count, cost_ns, Expected(count - 2, count if sleeps else 0))

        yield Load(Target(process.pid, [process.pid]), measure)


@contextmanager
def pingpong(scale: float) -> Iterator[Load]:
    with _held_at_start("pingpong", round(200_000 * scale), sleeps=False) as load:
        yield load


@contextmanager
def crowd(scale: float) -> Iterator[Load]:
    with _held_at_start("crowd", 200, round(600 * scale), sleeps=True) as load:
        yield load


@contextmanager
def bystander(scale: float) -> Iterator[Load]:
    """The ping-pong, while the profiler's target is another process, which sleeps."""
    with running("sleep", "infinity") as idler, pingpong(scale / 4) as load:
        yield Load(
            Target(idler.pid, [idler.pid]), lambda: replace(load.measure(), expected=Expected(0))
        )


def _latencies_us(log: Path, offset: int, since_s: float, until_s: float) -> list[int]:
    """Of the transactions that ended between two times of day, in pgbench's log."""
    latencies = []
    with log.open() as file:
        file.seek(offset)
        for line in file.read().split("\n")[1:-1]:
            _, _, latency_us, _, end_s, end_us = line.split()
            if since_s <= int(end_s) + int(end_us) / 1e6 < until_s:
                latencies.append(int(latency_us))
    return sorted(latencies)


def _backends(server: servers.Postgres) -> list[int]:
    query = "SELECT pid FROM pg_stat_activity WHERE application_name = 'pgbench' AND query ~ "
    return list(map(int, server.sql(query + "'abalance'").split()))


@contextmanager
def pgbench(server: servers.Postgres, scale: float) -> Iterator[Load]:
    """One load for any number of runs, and held between them. The clients connect first, since
    most peers cannot follow new processes."""
    options = ["--select-only", "--no-vacuum", "--log", "-c", POSTGRES_CLIENTS, "-T", 24 * 3600]
    with (
        TemporaryDirectory() as logs,
        running(*server.client("pgbench", *options), cwd=Path(logs)) as client,
    ):
        wait_until(lambda: len(_backends(server)) == POSTGRES_CLIENTS, "pgbench to connect", 0.05)
        client.send_signal(signal.SIGSTOP)
        backends = _backends(server)
        (log,) = Path(logs).iterdir()

        def warm_up() -> None:
            client.send_signal(signal.SIGCONT)
            time.sleep(WARM_UP_S * scale)

        def measure() -> Outcome:
            offset = log.stat().st_size
            since_s, cpu_before_ns = time.time(), sum(map(cpu_ns, backends))
            time.sleep(max(SERVICE_WINDOW_S * scale, LEAST_WINDOW_S))
            until_s, used_ns = time.time(), sum(map(cpu_ns, backends)) - cpu_before_ns
            flushed_at = log.stat().st_size + 2 * io.DEFAULT_BUFFER_SIZE
            wait_until(lambda: log.stat().st_size >= flushed_at, "pgbench to write its log")
            client.send_signal(signal.SIGSTOP)
            latencies = _latencies_us(log, offset, since_s, until_s)
            count = len(latencies)
            rate, p99_us = count / (until_s - since_s), latencies[count * 99 // 100]
            return Outcome(count, used_ns / count, Expected(1), rate, p99_us)

        yield Load(Target(server.pid, backends), measure, warm_up)


@contextmanager
def redis_benchmark(server: servers.Redis, scale: float) -> Iterator[Load]:
    def request(count: int) -> dict[str, str]:
        command = server.client("redis-benchmark", "--csv", "-t", "set", "-r", 1000, "-n", count)
        names, values = servers.output_of(command).replace('"', "").splitlines()[-2:]
        return dict(zip(names.split(","), values.split(",")))

    def measure() -> Outcome:
        count, cpu_before_ns = round(40_000 * scale), cpu_ns(server.pid)
        row = request(count)
        cost_ns = (cpu_ns(server.pid) - cpu_before_ns) / count
        p99_us = 1000 * float(row["p99_latency_ms"])
        return Outcome(count, cost_ns, Expected(1), float(row["rps"]), p99_us)

    yield Load(Target(server.pid, [server.pid]), measure, lambda: request(15_000))
