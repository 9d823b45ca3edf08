"""Incidents in commands that offcpu starts, and records to their end."""

import random
import sys

from score.incident import LOCK, incident
from score.proxies import upstream
from score.run import PROGRAMS, Run, python


@incident("{upstream}")
def curl_slow_server(run: Run) -> None:
    """The server takes a second to answer"""
    run.record_command("curl", "--noproxy", "*", "-sf", f"http://{upstream(run, 1000)}/")


@incident(r"generate_tables\.py")
def make_serial_step(run: Run) -> None:
    """Every object waits for one slow generator"""
    generator = f"{sys.executable} {PROGRAMS}/generate_tables.py {run.variant}"
    (run.folder / "Makefile").write_text(
        "all: a.o b.o c.o d.o\n"
        "%.o: tables.h\n\techo 'int $*;' | cc -include tables.h -c -xc -o $@ -\n"
        f"tables.h:\n\t{generator} >$@\n"
    )
    run.record_command("env", "MAKEFLAGS=", "make", "-r", "-s", "-j2")


@incident(r"\bxz\b|lzma")
def pipeline_slow_stage(run: Run) -> None:
    """One stage of a backup's pipeline compresses hard"""
    words = [f"row{number}" for number in range(3000)]
    (run.folder / "dump").write_text(" ".join(random.choices(words, k=200_000)))
    stage = "xz -9" if run.faulty else "cat"
    run.record_command("sh", "-c", f"cat dump | {stage} | cksum")


@incident(LOCK, r"sessions\.lock", r"nightly_import\.py")
def script_held_lock(run: Run) -> None:
    """A script waits for a lock that was taken before the recording, until it gives up"""
    run.start(*python("nightly_import.py", "hold", run.variant))
    run.wait_until((run.folder / "ready").exists)
    run.record_command("sh", "-c", "flock -w 1.5 sessions.lock true; ls")


@incident("{upstream}")
def script_slow_step(run: Run) -> None:
    """One of a script's commands waits a second for a server"""
    fetch = f"curl --noproxy '*' -sf http://{upstream(run, 1000)}/"
    run.record_command("bash", "-c", f"ls; {fetch}; date; ls; true")


@incident("sleep|timer|timeout", "wait_for_export")
def script_polls(run: Run) -> None:
    """A job waits a quarter of a second between its tries"""
    run.record_command(*python("fetch_export.py", run.variant))
