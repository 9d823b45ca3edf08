"""shop_async.py PORT MODE fault|twin: a service on an event loop."""

import asyncio
import itertools
import sys
import time

numbers = itertools.count(1)


def load_profile() -> None:
    if next(numbers) % 25 == 0 and sys.argv[3] == "fault":
        time.sleep(0.12)


async def answer(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    while line := await reader.readline():
        if line == b"\r\n":
            load_profile()
            writer.write(b"HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nok")
    writer.close()


async def main() -> None:
    server = await asyncio.start_server(answer, "127.0.0.1", int(sys.argv[1]))
    await server.serve_forever()


asyncio.run(main())
