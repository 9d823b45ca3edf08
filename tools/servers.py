"""Databases and HTTP servers, run from temporary folders for a `with` block.

They listen on a Unix socket or on loopback only, and never run as root.
"""

import os
import pwd
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

LOOPBACK = "127.0.0.1"
TIMEOUT_S = 60

Command = list[str]


def free_port() -> int:
    with socket.socket() as listener:
        listener.bind((LOOPBACK, 0))
        return int(listener.getsockname()[1])


def output_of(command: Command) -> str:
    done = subprocess.run(command, capture_output=True, text=True, timeout=5 * TIMEOUT_S, cwd="/")
    if done.returncode:
        raise RuntimeError(f"{' '.join(command)} failed:\n{done.stdout}{done.stderr}")
    return done.stdout.strip()


def family(pid: int) -> list[int]:
    """A process and its living descendants."""
    members = [pid]
    for member in members:
        try:
            for task in Path(f"/proc/{member}/task").iterdir():
                members += map(int, (task / "children").read_text().split())
        except (FileNotFoundError, ProcessLookupError):
            continue
    return members


def _unprivileged(*command: object) -> Command:
    words = [str(word) for word in command]
    if os.geteuid() != 0:
        return words
    nobody = pwd.getpwnam("nobody")
    ids = [f"--reuid={nobody.pw_uid}", f"--regid={nobody.pw_gid}", "--clear-groups"]
    return ["setpriv", *ids, *words]


@contextmanager
def _folder(name: str) -> Iterator[Path]:
    # Not under TMPDIR: `nobody` must reach it, and a socket's path must be short.
    with tempfile.TemporaryDirectory(prefix=f"offcpu-{name}-", dir="/tmp") as folder:
        if os.geteuid() == 0:
            shutil.chown(folder, "nobody")
        yield Path(folder)


@contextmanager
def _serving(
    command: Command, folder: Path, ready: Callable[[], bool], stop: signal.Signals
) -> Iterator[int]:
    log = folder / "log"
    with log.open("w") as out:
        server = subprocess.Popen(
            command, stdin=subprocess.DEVNULL, stdout=out, stderr=out, cwd=folder
        )
    try:
        deadline = time.monotonic() + TIMEOUT_S
        while not ready():
            if server.poll() is not None or time.monotonic() > deadline:
                raise RuntimeError(f"{' '.join(command)} did not start:\n{log.read_text()}")
            time.sleep(0.02)
        yield server.pid
    finally:
        server.send_signal(stop)
        try:
            server.wait(TIMEOUT_S)
        finally:
            server.kill()


def _succeeds(command: Command) -> bool:
    return subprocess.run(command, capture_output=True, timeout=TIMEOUT_S).returncode == 0


def _postgres_program(name: str) -> str:
    versions = list(Path("/usr/lib/postgresql").glob(f"*/bin/{name}"))
    if not versions:
        raise RuntimeError(f"PostgreSQL's {name} is not installed; run tools/setup.sh test")
    return str(max(versions, key=lambda path: float(path.parts[-3])))


@dataclass
class Postgres:
    folder: Path
    host: str
    port: int
    pid: int = 0  # the postmaster

    def client(self, program: str, *args: object) -> Command:
        """The command line of psql, pgbench or another client of this server."""
        address = ["-h", self.host, "-p", str(self.port), "-U", "postgres"]
        return ["env", "PGDATABASE=postgres", _postgres_program(program), *address, *map(str, args)]

    def psql(self, *args: object) -> Command:
        """A psql that prints bare values; without -c it runs what arrives on stdin."""
        return self.client("psql", "-XqAt", "-v", "ON_ERROR_STOP=1", *args)

    def sql(self, statement: str) -> str:
        return output_of(self.psql("-c", statement))

    def fill_for_pgbench(self, scale: int = 1) -> None:
        output_of(self.client("pgbench", "-i", "-q", "-s", scale))


@contextmanager
def postgres(
    *, loopback: bool = False, settings: Mapping[str, object] | None = None
) -> Iterator[Postgres]:
    with _folder("postgres") as folder:
        data = folder / "data"
        initdb = [_postgres_program("initdb"), "--no-sync", "--no-locale", "-E", "UTF8"]
        output_of(_unprivileged(*initdb, "-A", "trust", "-U", "postgres", data))
        server = Postgres(folder, LOOPBACK if loopback else str(folder), free_port())
        options = {
            "port": server.port,
            "listen_addresses": LOOPBACK if loopback else "",
            "unix_socket_directories": folder,
            **(settings or {}),
        }
        flags = [f"--{name}={value}" for name, value in options.items()]
        command = _unprivileged(_postgres_program("postgres"), "-D", data, *flags)
        is_ready = server.client("pg_isready")
        with _serving(command, folder, lambda: _succeeds(is_ready), signal.SIGQUIT) as server.pid:
            yield server


@dataclass
class Redis:
    folder: Path
    port: int  # 0 on a Unix socket
    pid: int = 0

    def client(self, program: str, *args: object) -> Command:
        """The command line of redis-cli or redis-benchmark for this server."""
        address = ["-h", LOOPBACK, "-p", self.port] if self.port else ["-s", self.folder / "socket"]
        return [program, *map(str, [*address, *args])]

    def call(self, *words: object) -> str:
        return output_of(self.client("redis-cli", *words))


@contextmanager
def redis(
    *, loopback: bool = False, settings: Mapping[str, object] | None = None
) -> Iterator[Redis]:
    with _folder("redis") as folder:
        server = Redis(folder, free_port() if loopback else 0)
        options = {
            "bind": LOOPBACK,
            "port": server.port,
            "unixsocket": folder / "socket",
            "dir": folder,
            "save": "",
            **(settings or {}),
        }
        flags = [word for name, value in options.items() for word in (f"--{name}", value)]
        command = _unprivileged("redis-server", *flags)
        ping = server.client("redis-cli", "ping")
        with _serving(command, folder, lambda: _succeeds(ping), signal.SIGTERM) as server.pid:
            yield server


NGINX_CONFIGURATION = """
daemon off;
worker_processes {workers};
pid nginx.pid;
events {{}}
http {{
    access_log off;
    client_body_temp_path temp;
    fastcgi_temp_path temp;
    proxy_temp_path temp;
    scgi_temp_path temp;
    uwsgi_temp_path temp;
    server {{
        listen {host}:{port};
        root {folder};
    }}
}}
"""


@dataclass
class HttpServer:
    folder: Path  # the document root
    port: int
    pid: int = 0  # the master

    @property
    def url(self) -> str:
        return f"http://{LOOPBACK}:{self.port}/index.html"

    def is_listening(self) -> bool:
        with socket.socket() as client:
            return client.connect_ex((LOOPBACK, self.port)) == 0


@contextmanager
def nginx(*, workers: int = 1) -> Iterator[HttpServer]:
    with _folder("nginx") as folder:
        server = HttpServer(folder, free_port())
        (folder / "index.html").write_text("<p>Hello</p>\n" * 100)
        (folder / "nginx.conf").write_text(
            NGINX_CONFIGURATION.format(
                workers=workers, host=LOOPBACK, port=server.port, folder=folder
            )
        )
        command = _unprivileged("/usr/sbin/nginx", "-e", "stderr", "-p", folder, "-c", "nginx.conf")

        def ready() -> bool:
            return (folder / "nginx.pid").exists() and server.is_listening()

        with _serving(command, folder, ready, signal.SIGTERM) as server.pid:
            yield server


@contextmanager
def gunicorn(*, workers: int = 2, threads: int = 4) -> Iterator[HttpServer]:
    """With a Flask application, which answers the same request as nginx."""
    with _folder("gunicorn") as folder:
        server = HttpServer(folder, free_port())
        shutil.copy(Path(__file__).parents[1] / "tests/workloads/languages/flask_app.py", folder)
        options = [
            f"--bind={LOOPBACK}:{server.port}",
            f"--workers={workers}",
            f"--threads={threads}",
        ]
        command = _unprivileged("/usr/bin/gunicorn", *options, "flask_app:app")

        def ready() -> bool:
            return (folder / "log").read_text().count("Booting worker") == workers

        with _serving(command, folder, ready, signal.SIGINT) as server.pid:
            yield server


@contextmanager
def node() -> Iterator[HttpServer]:
    """Node.js's own HTTP server, which answers the same request as nginx."""
    with _folder("node") as folder:
        server = HttpServer(folder, free_port())
        shutil.copy(Path(__file__).parents[1] / "tests/workloads/node/shop.mjs", folder)
        command = _unprivileged("node", "shop.mjs", str(server.port))
        with _serving(command, folder, server.is_listening, signal.SIGINT) as server.pid:
            yield server


@contextmanager
def jetty() -> Iterator[HttpServer]:
    """With a servlet, which answers the same request as nginx."""
    parts = ["server", "servlet", "security", "http", "io", "util", "util-ajax"]
    jars = [*(f"jetty9-{part}" for part in parts), "servlet-api"]
    source = Path(__file__).resolve().parents[1] / "tests/workloads/languages/Shop.java"
    with _folder("jetty") as folder:
        server = HttpServer(folder, free_port())
        path = ":".join([str(folder), *(f"/usr/share/java/{jar}.jar" for jar in jars)])
        output_of(["javac", "-cp", path, "-d", str(folder), str(source)])
        command = _unprivileged("java", "-Xmx256m", "-cp", path, "Shop", server.port)
        with _serving(command, folder, server.is_listening, signal.SIGTERM) as server.pid:
            yield server


@contextmanager
def go() -> Iterator[HttpServer]:
    """Stripped, and answers the same request as nginx."""
    source = Path(__file__).resolve().parents[1] / "tests/workloads/languages/server.go"
    with _folder("go") as folder:
        server = HttpServer(folder, free_port())
        output_of(["go", "build", "-ldflags=-s -w", "-o", str(folder / "server"), str(source)])
        command = _unprivileged(folder / "server", f"{LOOPBACK}:{server.port}")
        with _serving(command, folder, server.is_listening, signal.SIGTERM) as server.pid:
            yield server
