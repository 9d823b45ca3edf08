"""worker.py MODE fault|twin UPSTREAM: threads that take jobs from a queue, and serve no requests.
It logs when each job was queued and done."""

import http.client
import queue
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

mode, faulty, upstream = sys.argv[1], sys.argv[2] == "fault", sys.argv[3]
jobs: queue.Queue[float] = queue.Queue()
connections = threading.Semaphore(1 if faulty else 8)
thumbnailer = ThreadPoolExecutor(1)


def send_mail(connection: http.client.HTTPConnection) -> None:
    with connections:
        connection.request("GET", "/")
        connection.getresponse().read()


def resize_image() -> None:
    time.sleep(0.02 if faulty else 0.0005)


def attach_thumbnail() -> None:
    thumbnailer.submit(resize_image).result()


def work() -> None:
    connection = http.client.HTTPConnection(upstream)
    while queued := jobs.get():
        send_mail(connection) if mode == "pool" else attach_thumbnail()
        log.write(f"{queued} {time.monotonic()}\n".encode())


with open("jobs.log", "ab", buffering=0) as log:
    for _ in range(8):
        threading.Thread(target=work).start()
    while True:
        time.sleep(0.007)
        jobs.put(time.monotonic())
