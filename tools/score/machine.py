"""Incidents whose cause is the machine: a quota, a disk, memory, or a neighbour."""

import os

from score import cgroups, clients
from score.incident import DISK, QUOTA, incident
from score.run import Run, python
from score.runtimes import GO, PYTHON, RUST, start
from servers import LOOPBACK, free_port

AMPLE_QUOTA_US = 400_000


@incident(QUOTA, "{cgroup}")
def go_cpu_quota(run: Run) -> None:
    """The service may use 8 ms of CPU time in each 100 ms"""
    group = run.cleanup.enter_context(cgroups.cpu_quota(8000 if run.faulty else AMPLE_QUOTA_US))
    run.names["cgroup"] = group.path.name
    pid, port = start(run, GO, "compute")
    group.add(pid)
    run.record_service(pid, clients.web(port))


@incident(QUOTA, "{cgroup}")
def memcached_cpu_quota(run: Run) -> None:
    """The cache may use 1 ms of CPU time in each 100 ms"""
    group = run.cleanup.enter_context(cgroups.cpu_quota(1000 if run.faulty else AMPLE_QUOTA_US))
    run.names["cgroup"] = group.path.name
    port = free_port()
    pid = run.serve(port, "memcached", "-u", "nobody", "-l", LOOPBACK, "-p", port, "-t", 2)
    group.add(pid)
    keys = b" ".join(b"key%d" % number for number in range(100))
    run.record_service(pid, clients.lines(port, b"get " + keys, b"END"), pause_ms=10)


@incident("^Process stopped")
def rust_cpu_limiter(run: Run) -> None:
    """A limiter stops the service with a signal, for 120 ms at a time"""
    pid, port = start(run, RUST, "compute")
    pause = f"kill -{'STOP' if run.faulty else 'CONT'} {pid}; sleep 0.12; kill -CONT {pid}"
    run.start("sh", "-c", f"while :; do {pause}; sleep 0.2; done")
    run.record_service(pid, clients.web(port))


@incident(DISK, r"ledger\.log|append_entry")
def rust_slow_disk(run: Run) -> None:
    """Each request syncs a file to a disk that takes 20 writes a second"""
    group = run.cleanup.enter_context(cgroups.slow_disk(run.folder, 20))
    pid, port = start(run, RUST, "sync")
    group.add(pid)
    run.record_service(pid, clients.web(port), clients=1, pause_ms=10)


@incident("page.fault|memory|reclaim", "look_up")
def python_memory_pressure(run: Run) -> None:
    """A mapped index is larger than the memory limit, so its pages are read again and again"""
    group = run.cleanup.enter_context(cgroups.memory_limit((32 if run.faulty else 512) << 20))
    pid, port = start(run, group.command(*PYTHON), "index")
    run.record_service(pid, clients.web(port), clients=1)


@incident("run.queue|for a CPU|for the CPU|neighbou?r|runnable", r"reindex\.py")
def rust_noisy_neighbour(run: Run) -> None:
    """Four batch jobs are pinned to the service's CPU"""
    pinned: list[object] = ["taskset", "-c", max(os.sched_getaffinity(0))]
    pid, port = start(run, pinned + RUST, "compute")
    for _ in range(4 if run.faulty else 0):
        run.start(*pinned, *python("reindex.py"))
    run.record_service(pid, clients.web(port), clients=2, pause_ms=10)
