"""The programs, each kept busy for a `with` block."""

import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from pathlib import Path

import servers
from bench.programs import TIMEOUT_S, running, wait_until

SOURCES = Path(__file__).resolve().parents[2] / "tests" / "workloads" / "languages"
CLIENTS = 4
WARM_UP_S = 2


@dataclass
class Subject:
    pids: list[int]  # the processes that do the work


@contextmanager
def _loaded_by(client: list[str], pids: Callable[[], list[int]]) -> Iterator[Subject]:
    with running("sh", "-c", 'exec "$@" >/dev/null 2>&1', "sh", *client) as process:
        time.sleep(WARM_UP_S)
        yield Subject(pids())
        if process.poll() is not None:
            raise RuntimeError(f"{' '.join(client)} ended early")


def _wrk(url: str) -> list[str]:
    return ["wrk", "-t1", f"-c{CLIENTS}", f"-d{TIMEOUT_S}s", url]


@contextmanager
def postgres(_: Path) -> Iterator[Subject]:
    with servers.postgres(loopback=True) as server:
        server.fill_for_pgbench()
        client = server.client("pgbench", "-c", CLIENTS, "-T", TIMEOUT_S)
        query = "SELECT pid FROM pg_stat_activity WHERE application_name = 'pgbench'"
        with _loaded_by(client, lambda: list(map(int, server.sql(query).split()))) as subject:
            yield subject


@contextmanager
def redis(_: Path) -> Iterator[Subject]:
    with servers.redis(loopback=True) as server:
        client = server.client("redis-benchmark", "-l", "-c", CLIENTS, "-t", "set,get", "-r", 1000)
        with _loaded_by(client, lambda: [server.pid]) as subject:
            yield subject


@contextmanager
def nginx(_: Path) -> Iterator[Subject]:
    with servers.nginx() as server:
        with _loaded_by(_wrk(server.url), lambda: servers.family(server.pid)[1:]) as subject:
            yield subject


@contextmanager
def python(folder: Path) -> Iterator[Subject]:
    address = servers.HttpServer(folder, servers.free_port())
    (folder / "index.html").write_text("<p>Hello</p>\n" * 100)
    serve = f"exec /usr/bin/python3 -m http.server -b {servers.LOOPBACK} {address.port} 2>/dev/null"
    with running("sh", "-c", serve, cwd=folder) as server:
        wait_until(address.is_listening, "python3 to listen", 0.05)
        with _loaded_by(_wrk(address.url), lambda: [server.pid]) as subject:
            yield subject


@contextmanager
def gunicorn(_: Path) -> Iterator[Subject]:
    with servers.gunicorn() as server:
        with _loaded_by(_wrk(server.url), lambda: servers.family(server.pid)[1:]) as subject:
            yield subject


@contextmanager
def _service(build: list[object], *command: object, cwd: Path) -> Iterator[Subject]:
    if build:
        servers.output_of(list(map(str, build)))
    with running(*command, TIMEOUT_S, cwd=cwd) as process:
        try:
            if not process.stdout or process.stdout.readline() != "ready\n":
                raise RuntimeError(f"{command[0]} did not start")
            time.sleep(WARM_UP_S)
            yield Subject([process.pid])
        finally:
            Path(f"/tmp/perf-{process.pid}.map").unlink(missing_ok=True)


def _compiled(folder: Path, *build: object) -> AbstractContextManager[Subject]:
    program = folder / "service"
    return _service([*build[:-1], "-o", program, build[-1]], program, cwd=folder)


@contextmanager
def go(_: Path) -> Iterator[Subject]:
    with servers.go() as server, _loaded_by(_wrk(server.url), lambda: [server.pid]) as subject:
        yield subject


def rust(folder: Path) -> AbstractContextManager[Subject]:
    return _compiled(folder, "rustc", "--edition=2021", "-O", SOURCES / "service.rs")


def cpp(folder: Path) -> AbstractContextManager[Subject]:
    return _compiled(folder, "g++", "-O2", "-pthread", SOURCES / "service.cc")


@contextmanager
def node(_: Path) -> Iterator[Subject]:
    with servers.node() as server, _loaded_by(_wrk(server.url), lambda: [server.pid]) as subject:
        yield subject


@contextmanager
def jetty(_: Path) -> Iterator[Subject]:
    with servers.jetty() as server, _loaded_by(_wrk(server.url), lambda: [server.pid]) as subject:
        yield subject


SUBJECTS: dict[str, Callable[[Path], AbstractContextManager[Subject]]] = {
    "postgres": postgres,
    "redis": redis,
    "nginx": nginx,
    "python": python,
    "gunicorn": gunicorn,
    "go": go,
    "rust": rust,
    "c++": cpp,
    "node": node,
    "java": jetty,
}
