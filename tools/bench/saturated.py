"""Servers that are kept as busy as their clients can make them, for any number of windows."""

import subprocess
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from functools import partial

import servers
from bench.profilers import Target
from bench.programs import running, wait_until

FOREVER_S = 24 * 3600
POSTGRES_CLIENTS = 4
HTTP_CLIENTS = 8

Saturated = Callable[[float], AbstractContextManager[Target]]


def _backends(server: servers.Postgres) -> list[int]:
    query = "SELECT pid FROM pg_stat_activity WHERE application_name = 'pgbench' AND query ~ "
    return list(map(int, server.sql(query + "'abalance'").split()))


@contextmanager
def postgres(scale: float) -> Iterator[Target]:
    options = ["--select-only", "--no-vacuum", "-c", POSTGRES_CLIENTS, "-T", FOREVER_S]
    with servers.postgres(loopback=True, settings={"autovacuum": "off"}) as server:
        server.fill_for_pgbench(scale=4)
        with running(*server.client("pgbench", *options)):
            wait_until(lambda: len(_backends(server)) == POSTGRES_CLIENTS, "pgbench", 0.05)
            time.sleep(2 * scale)
            yield Target(server.pid, _backends(server))


@contextmanager
def redis(scale: float) -> Iterator[Target]:
    with servers.redis(loopback=True) as server:
        command = server.client("redis-benchmark", "-q", "-t", "set", "-r", 1000, "-n", 2**31 - 1)
        with running(*command, output=subprocess.DEVNULL):
            time.sleep(scale)
            yield Target(server.pid, [server.pid])


@contextmanager
def _under_wrk(
    serve: Callable[[], AbstractContextManager[servers.HttpServer]], warm_up_s: float, scale: float
) -> Iterator[Target]:
    with serve() as server, running(
        "wrk", "-t1", f"-c{HTTP_CLIENTS}", f"-d{FOREVER_S}", server.url
    ):
        time.sleep(warm_up_s * scale)
        family = servers.family(server.pid)
        yield Target(server.pid, family[1:] or family)


nginx: Saturated = partial(_under_wrk, servers.nginx, 1)
go: Saturated = partial(_under_wrk, servers.go, 1)
gunicorn: Saturated = partial(_under_wrk, servers.gunicorn, 2)
# Their compilers take this long to settle.
node: Saturated = partial(_under_wrk, servers.node, 5)
jetty: Saturated = partial(_under_wrk, servers.jetty, 30)
