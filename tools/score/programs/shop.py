"""shop.py PORT MODE fault|twin [UPSTREAM]: a threaded service."""

import fcntl
import http.client
import mmap
import os
import random
import sqlite3
import sys
import threading
import time
from collections.abc import Callable

from score.programs.web import serve

port, mode, faulty = int(sys.argv[1]), sys.argv[2], sys.argv[3] == "fault"
prices, accounts = threading.Lock(), threading.Lock()
connections = threading.Semaphore(1 if faulty else 10)


def every(seconds: float, job: Callable[[], object]) -> None:
    def repeat() -> None:
        while True:
            time.sleep(seconds)
            job()

    threading.Thread(target=repeat, daemon=True).start()


def build_report() -> None:
    total = 0
    for row in range(4_000_000 if faulty else 100):
        total += row % 7


def read_settings() -> None:
    for _ in range(6):
        with open(__file__, "rb", buffering=0) as settings:
            settings.read(100)


def refresh_prices() -> None:
    if not faulty:
        time.sleep(0.15)
    with prices:
        if faulty:
            time.sleep(0.15)


def quote() -> None:
    with prices:
        pass


def run_query() -> None:
    time.sleep(0.008)


def borrow_connection() -> None:
    with connections:
        run_query()


def transfer() -> None:
    with accounts, prices:
        pass


def audit() -> None:
    first, second = (prices, accounts) if faulty else (accounts, prices)
    with first:
        # Until a request has taken the other.
        while faulty and not second.locked():
            time.sleep(0.005)
        with second:
            pass


def save_order() -> None:
    database.execute("insert into orders values (1)")


def touch_session() -> None:
    with open("sessions.lock", "a") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)


def map_index() -> mmap.mmap:
    with open("index.bin", "w+b", buffering=0) as file:
        for _ in range(16):
            file.write(b"x" * (4 << 20))
            os.fsync(file.fileno())
        pages = mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ)
    pages.madvise(mmap.MADV_RANDOM)
    return pages


def look_up() -> int:
    return sum(index[random.randrange(len(index))] for _ in range(300))


def fetch_rates() -> None:
    upstream = http.client.HTTPConnection(sys.argv[4], timeout=100)
    upstream.request("GET", "/")
    upstream.getresponse().read()


if mode == "sqlite":
    database = sqlite3.connect("orders.db", isolation_level=None, check_same_thread=False)
    database.executescript("pragma journal_mode=wal; pragma synchronous=off")
    database.execute("create table orders (id)")
if mode == "index":
    index = map_index()

jobs = {"gil": (0.1, build_report), "lock": (0.2, refresh_prices), "deadlock": (0.1, audit)}
if mode in jobs:
    every(*jobs[mode])
handlers: dict[str, Callable[[], object]] = {
    "gil": read_settings,
    "lock": quote,
    "pool": borrow_connection,
    "deadlock": transfer,
    "sqlite": save_order,
    "flock": touch_session,
    "index": look_up,
    "upstream": fetch_rates,
}
serve(port, handlers[mode])
