"""Loads that run as fast as they can, for any number of windows."""

import os
import subprocess
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import servers
from bench.profilers import Target
from bench.programs import WORKLOADS, running, wait_until

FOREVER_S = 24 * 3600
POSTGRES_CLIENTS = 4
HTTP_CLIENTS = 8


def _loopback_packets() -> int:
    """Of our own network namespace, where each request takes the same number."""
    return int(Path("/proc/self/net/dev").read_text().split("lo:")[1].split()[1])


@dataclass
class Load:
    target: Target
    progress: Callable[[], int] = _loopback_packets

    def rate(self, seconds: float) -> float:
        done, began_s = self.progress(), time.monotonic()
        time.sleep(seconds)
        return (self.progress() - done) / (time.monotonic() - began_s)


Saturated = Callable[[float], AbstractContextManager[Load]]


@contextmanager
def on_one_cpu() -> Iterator[None]:
    """For what is started in the block. Most noise comes from where the scheduler puts threads."""
    allowed = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {max(allowed)})
    try:
        yield
    finally:
        os.sched_setaffinity(0, allowed)


@contextmanager
def pingpong(scale: float) -> Iterator[Load]:
    with running(WORKLOADS / "pingpong", 2**31 - 1) as process:
        counters = Path(f"/proc/{process.pid}/schedstat")
        time.sleep(scale / 10)
        # Each time that one thread gets the CPU, so has the other.
        yield Load(
            Target(process.pid, [process.pid]), lambda: 2 * int(counters.read_text().split()[2])
        )


@contextmanager
def bystander(scale: float) -> Iterator[Load]:
    with running("sleep", "infinity") as idler, pingpong(scale) as load:
        yield replace(load, target=Target(idler.pid, [idler.pid]))


def _backends(server: servers.Postgres) -> list[int]:
    query = "SELECT pid FROM pg_stat_activity WHERE application_name = 'pgbench' AND query ~ "
    return list(map(int, server.sql(query + "'abalance'").split()))


@contextmanager
def postgres(scale: float) -> Iterator[Load]:
    options = ["--select-only", "--no-vacuum", "-c", POSTGRES_CLIENTS, "-T", FOREVER_S]
    with servers.postgres(loopback=True, settings={"autovacuum": "off"}) as server:
        server.fill_for_pgbench(scale=4)
        with running(*server.client("pgbench", *options)):
            wait_until(lambda: len(_backends(server)) == POSTGRES_CLIENTS, "pgbench", 0.05)
            time.sleep(2 * scale)
            yield Load(Target(server.pid, _backends(server)))


@contextmanager
def redis(scale: float) -> Iterator[Load]:
    with servers.redis(loopback=True) as server:
        command = server.client("redis-benchmark", "-q", "-t", "set", "-r", 1000, "-n", 2**31 - 1)
        with running(*command, output=subprocess.DEVNULL):
            time.sleep(scale)
            yield Load(Target(server.pid, [server.pid]))


@contextmanager
def _under_wrk(
    serve: Callable[[], AbstractContextManager[servers.HttpServer]], warm_up_s: float, scale: float
) -> Iterator[Load]:
    with serve() as server, running(
        "wrk", "-t1", f"-c{HTTP_CLIENTS}", f"-d{FOREVER_S}", server.url
    ):
        time.sleep(warm_up_s * scale)
        family = servers.family(server.pid)
        yield Load(Target(server.pid, family[1:] or family))


nginx: Saturated = partial(_under_wrk, servers.nginx, 1)
go: Saturated = partial(_under_wrk, servers.go, 1)
gunicorn: Saturated = partial(_under_wrk, servers.gunicorn, 2)
# Their compilers take this long to settle.
node: Saturated = partial(_under_wrk, servers.node, 5)
jetty: Saturated = partial(_under_wrk, servers.jetty, 30)
