"""Suspended asyncio tasks. It prints "ready", and "NAME MICROSECONDS" for what they waited."""

import asyncio
import collections
import sys
import time

waited_ns = collections.Counter()


class Store:
    async def fetch(self):
        await asyncio.sleep(4)


async def rows():
    yield await Store().fetch()


async def handle():
    return [row async for row in rows()]


async def take(lock):
    async with lock:
        await asyncio.sleep(2)


async def timed(function, *args):
    began_ns = time.monotonic_ns()
    await function(*args)
    waited_ns[function.__name__] += time.monotonic_ns() - began_ns


async def main():
    lock = asyncio.Lock()
    await asyncio.gather(*(timed(handle) for _ in range(5)), *(timed(take, lock) for _ in range(2)))


print("ready", flush=True)
sys.stdin.readline()
for _ in range(2):
    asyncio.run(main())
for name, duration_ns in waited_ns.items():
    print(name, duration_ns // 1000)
