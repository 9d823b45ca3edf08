"""Python programs whose right profile is known. Usage: python3 threads.py MODE [FILE]

Each prints "ready", starts at a line of input, and prints "NAME MICROSECONDS" if it measures.
"""

import concurrent.futures
import ctypes
import faulthandler
import functools
import os
import queue
import sys
import threading
import time


def ready():
    print("ready", flush=True)
    sys.stdin.readline()


def start(name, target, *args):
    thread = threading.Thread(target=target, args=args, name=name)
    thread.start()
    return thread


class Store:
    def __init__(self, source):
        self.load(source)

    def load(self, source):
        for _ in range(2):
            os.read(
                source,
                1,
            )


def rows(source):
    yield 1
    yield Store(source)


def through_c_and_a_generator(source):
    sorted([1], key=lambda _: [row for row in rows(source)])


def überprüfen_数据(source):
    try:
        raise KeyError
    except KeyError:
        Store(source)


def long_function():
    """Its table of lines is longer than what the kernel side sends."""
    scope = {"Store": Store}
    body = "    source = source + 1 - 1\n" * 1500
    exec(compile(f"def long(source):\n{body}    Store(source)\n", "long.py", "exec"), scope)
    return scope["long"]


def blocked():
    """Each thread blocks twice in the same place, each time until a line of input.
    faulthandler's view goes to FILE."""
    targets = [through_c_and_a_generator, überprüfen_数据, long_function()]
    pipes = [os.pipe() for _ in targets]
    threads = [
        start(f"reader of pipe number {i}", target, pipe[0])
        for i, (target, pipe) in enumerate(zip(targets, pipes))
    ]
    ready()
    with open(sys.argv[2], "w") as dump:
        faulthandler.dump_traceback(dump)
    for is_last in False, True:
        for _, sink in pipes:
            os.write(sink, b"x")
        if not is_last:
            ready()
    for thread in threads:
        thread.join()


def compute(seconds):
    end = time.thread_time() + seconds
    while time.thread_time() < end:
        sum(range(2000))


def parse():
    compute(0.3)


def render():
    compute(0.15)


def fetch():
    time.sleep(0.25)


def mix():
    ready()
    for function in parse, fetch, render:
        began = time.monotonic_ns()
        function()
        print(function.__name__, (time.monotonic_ns() - began) // 1000)
        # A wait ends the stretch whose samples share any time that the machine stood still.
        time.sleep(0.01)


def nap():
    time.sleep(0.05)


class Plain:
    def nap(self):
        time.sleep(0.05)


class Static:
    @staticmethod
    def nap():
        time.sleep(0.05)


class OfClass:
    @classmethod
    def nap(cls):
        time.sleep(0.05)


class Property:
    @property
    def nap(self):
        time.sleep(0.05)


def logged(function):
    return functools.wraps(function)(lambda *arguments: function(*arguments))


class Wrapped:
    @logged
    def nap(self):
        time.sleep(0.05)


def namesakes():
    ready()
    _ = Plain().nap(), Static.nap(), OfClass.nap(), Property().nap, Wrapped().nap(), nap()
    ready()


def hold_the_gil():
    ctypes.PyDLL(None).usleep(600_000)


def gil():
    """Its holder keeps the GIL while the waiter times out again and again."""
    ready()
    has_begun = threading.Event()

    def hog():
        has_begun.wait()
        hold_the_gil()
        time.sleep(0.05)

    def victim():
        has_begun.set()
        while holder.is_alive():
            time.sleep(0.002)

    holder = start("hog", hog)
    start("victim", victim).join()


def primitives():
    lock, reentrant = threading.Lock(), threading.RLock()
    event, items, simple_items = threading.Event(), queue.Queue(), queue.SimpleQueue()

    def take(lock):
        with lock:
            pass

    ready()
    with concurrent.futures.ThreadPoolExecutor(1, "pool") as pool:
        pool.submit(int).result()
        with lock, reentrant:
            waiters = {
                "lock": lambda: take(lock),
                "rlock": lambda: take(reentrant),
                "event": event.wait,
                "queue": items.get,
                "simple": simple_items.get,
            }
            threads = [start(name, wait) for name, wait in waiters.items()]
            start("joiner", threads[0].join)
            time.sleep(0.4)
        event.set()
        items.put(1)
        simple_items.put(1)


def work():
    for _ in range(5):
        time.sleep(0.02)


def forks():
    """One worker exists before the recording, and one is born during it."""
    source, sink = os.pipe()

    def spawn(when_ready):
        if not os.fork():
            when_ready()
            work()
            os._exit(0)

    spawn(lambda: os.read(source, 1))
    ready()
    os.write(sink, b"x")
    spawn(int)
    os.wait()
    os.wait()


def brief():
    time.sleep(0.002)


def short_threads():
    ready()
    for _ in range(100):
        start("short", brief).join()


def reuse():
    """Functions that lie where the last one lay."""
    ready()
    for turn in range(40):
        name = "sleeps_aa" if turn % 2 else "sleeps_bb"
        scope = {"time": time}
        exec(f"def {name}():\n    time.sleep(0.02)\n{name}()", scope)
        scope.clear()


class Nap:
    def __init__(self, seconds):
        time.sleep(seconds)


def constructor():
    """Calls it until the interpreter has specialised the call."""
    ready()
    for seconds in [0] * 100 + [0.1]:
        Nap(seconds)


def descend(depth):
    return descend(depth - 1) if depth else time.sleep(0.1)


def deep():
    ready()
    descend(400)
    descend(800)


globals()[sys.argv[1]]()
