"""Incidents on nginx, HAProxy and gunicorn."""

import random

from score import clients
from score.incident import CPU, GC, POOL, SATURATED, STALL, incident
from score.run import PROGRAMS, Run, python
from servers import LOOPBACK, NGINX_CONFIGURATION, free_port


def upstream(run: Run, delay_ms: int, one_in: int = 1) -> str:
    """The address of a service outside the recording, which is slow only in the fault."""
    port = free_port()
    run.serve(port, *python("upstream.py", port, delay_ms if run.faulty else 0, one_in))
    if delay_ms:
        run.names["upstream"] = f"{LOOPBACK}:{port}"
    return f"{LOOPBACK}:{port}"


def quick_upstream(run: Run, delay_ms: int) -> str:
    """The same in the fault and its twin."""
    port = free_port()
    run.serve(port, *python("upstream.py", port, delay_ms, 1))
    return run.names.setdefault("upstream", f"{LOOPBACK}:{port}")


def nginx(run: Run, directives: str, path: str = "/", clients_count: int = 4) -> None:
    port = free_port()
    text = NGINX_CONFIGURATION.format(workers=1, host=LOOPBACK, port=port, folder=run.folder)
    (run.folder / "nginx.conf").write_text(text.replace("root ", f"{directives} root "))
    pid = run.serve(port, "/usr/sbin/nginx", "-e", "stderr", "-p", run.folder, "-c", "nginx.conf")
    run.record_service(pid, clients.web(port, path), clients=clients_count)


def haproxy(
    run: Run, backends: list[str], settings: str = "", rule: str = "", count: int = 4
) -> None:
    port = free_port()
    lines = ["global", "maxconn 100", "nbthread 1", settings, "listen shop", "mode http"]
    lines += [f"timeout {kind} 10s" for kind in ("connect", "client", "server")]
    lines += [f"bind {LOOPBACK}:{port}", "balance roundrobin", rule]
    lines += [f"server app{number} {address}" for number, address in enumerate(backends)]
    (run.folder / "haproxy.cfg").write_text("\n".join(lines) + "\n")
    pid = run.serve(port, "/usr/sbin/haproxy", "-f", "haproxy.cfg")
    run.record_service(pid, clients.web(port), clients=count)


@incident("{upstream}")
def nginx_slow_upstream(run: Run) -> None:
    """The upstream takes 200 ms for one request in 25"""
    nginx(run, f"location / {{ proxy_pass http://{upstream(run, 200, one_in=25)}; }}")


@incident(CPU + "|" + STALL, "deflate|gzip|libz")
def nginx_compression(run: Run) -> None:
    """A large page is compressed at level 9 for each request"""
    words = [f"item{number}" for number in range(300)]
    (run.folder / "list.html").write_text(" ".join(random.choices(words, k=25_000)))
    nginx(run, "gzip on; gzip_comp_level 9;" if run.faulty else "", "/list.html", clients_count=1)


@incident("{upstream}")
def haproxy_slow_backend(run: Run) -> None:
    """One backend of three takes 80 ms"""
    haproxy(run, [upstream(run, 0), upstream(run, 80), upstream(run, 0)])


@incident(POOL + "|" + SATURATED)
def haproxy_maxconn(run: Run) -> None:
    """Ten clients share one connection to the backend"""
    haproxy(run, [f"{quick_upstream(run, 8)} maxconn {1 if run.faulty else 10}"], count=10)


@incident(CPU + "|" + STALL, "lua")
def haproxy_lua(run: Run) -> None:
    """A Lua converter computes for one request in 20, and holds up the others"""
    (run.folder / "sign.lua").write_text(
        'calls = 0\ncore.register_converters("sign", function(text)\n'
        "  calls = calls + 1\n"
        f"  for i = 1, calls % 20 == 0 and {300_000 if run.faulty else 3} or 1 do\n"
        "    text = tostring(#text + i)\n  end\n  return text\nend)\n"
    )
    rule = "http-request set-header Signature %[path,lua.sign]"
    haproxy(run, [upstream(run, 0)], "lua-load sign.lua", rule)


def gunicorn(
    run: Run, *arguments: object, workers: int = 1, count: int = 4, pause_ms: int = 30
) -> None:
    port = free_port()
    options = ["-b", f"{LOOPBACK}:{port}", "-w", workers, "--pythonpath", PROGRAMS, *arguments]
    pid = run.serve(port, "env", "PYTHONDONTWRITEBYTECODE=1", "gunicorn", *options)
    run.wait_until(lambda: (run.folder / "log").read_text().count("Booting worker") == workers)
    clients.web(port)()()
    run.record_service(pid, clients.web(port), clients=count, pause_ms=pause_ms)


def flask(run: Run, mode: str, address: str = "", count: int = 4) -> None:
    settings = f"-eMODE={mode}", f"-eVARIANT={run.variant}", f"-eUPSTREAM={address}"
    gunicorn(run, *settings, "--threads", 10, "billing:app", count=count)


@incident(SATURATED)
def gunicorn_few_workers(run: Run) -> None:
    """One worker serves ten clients, so that requests queue to be accepted"""
    gunicorn(run, "--preload", "wsgi:shop", workers=1 if run.faulty else 5, count=10, pause_ms=40)


@incident(POOL, "take_connection")
def flask_queue_pool(run: Run) -> None:
    """Ten clients share a queue of one connection"""
    flask(run, "pool", count=10)


@incident("pipe", "write_audit")
def flask_slow_log(run: Run) -> None:
    """Each request writes to a pipe whose reader takes ten lines a second"""
    flask(run, "audit")


@incident("{upstream}", "load_items")
def flask_many_queries(run: Run) -> None:
    """Each request asks a quick service 60 times, where once would do"""
    flask(run, "items", quick_upstream(run, 2), count=1)


@incident(GC, "trim_caches")
def flask_collections(run: Run) -> None:
    """A thread collects the garbage of a large heap four times a second"""
    flask(run, "collections")
