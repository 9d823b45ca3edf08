"""fetch_export.py fault|twin: a job that asks again and again whether an export is ready."""

import sys
import threading

cancelled = threading.Event()


def wait_for_export() -> None:
    for _ in range(5):
        cancelled.wait(0.25 if sys.argv[1] == "fault" else 0.002)


wait_for_export()
