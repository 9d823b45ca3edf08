"""An application for Flask. The environment has its MODE, its VARIANT and its UPSTREAM."""

import gc
import http.client
import os
import queue
import subprocess
import threading
import time
from collections.abc import Callable

from flask import Flask

mode, faulty = os.environ["MODE"], os.environ["VARIANT"] == "fault"
app = Flask(__name__)
connections: queue.Queue[int] = queue.Queue()


def take_connection() -> int:
    return connections.get()


def charge() -> None:
    connection = take_connection()
    time.sleep(0.008)
    connections.put(connection)


def write_audit() -> None:
    assert shipper.stdin
    shipper.stdin.write(b"x" * 8000 + b"\n")


def load_items() -> None:
    for _ in range(60 if faulty else 1):
        stock.request("GET", "/")
        stock.getresponse().read()


def trim_caches() -> None:
    while faulty:
        time.sleep(0.25)
        gc.collect()


for number in range(1 if faulty else 10):
    connections.put(number)
if mode == "audit":
    reader = "while read -r _; do sleep 0.1; done" if faulty else "cat >/dev/null"
    shipper = subprocess.Popen(reader, shell=True, stdin=subprocess.PIPE, bufsize=0)
if mode == "items":
    stock = http.client.HTTPConnection(os.environ["UPSTREAM"])
if mode == "collections":
    gc.disable()
    invoices = [[number] for number in range(1_500_000)]
    threading.Thread(target=trim_caches, daemon=True).start()
handlers: dict[str, Callable[[], object]] = {
    "pool": charge,
    "audit": write_audit,
    "items": load_items,
    "collections": list,
}


@app.get("/")
def index() -> str:
    handlers[mode]()
    return "ok"
