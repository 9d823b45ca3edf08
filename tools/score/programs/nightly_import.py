"""nightly_import.py sqlite|flock|hold fault|twin: a job that works while it holds a lock. The twin
does that work before it takes the lock."""

import fcntl
import sqlite3
import sys
import time
from pathlib import Path

mode, faulty = sys.argv[1], sys.argv[2] == "fault"
work_s = 60 if mode == "hold" else 0.25


def work() -> None:
    Path("ready").touch()
    time.sleep(work_s)


def import_orders() -> None:
    database.execute("begin immediate")
    if faulty:
        work()
    database.execute("commit")


def expire_sessions() -> None:
    with open("sessions.lock", "a") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if faulty:
            work()


if mode == "sqlite":
    database = sqlite3.connect("orders.db", isolation_level=None)
while True:
    if not faulty:
        work()
    (import_orders if mode == "sqlite" else expire_sessions)()
    time.sleep(0.25)
