"""upstream.py PORT DELAY_MS ONE_IN: a web service that is slow for some of its requests."""

import itertools
import sys
import time

from score.programs.web import serve

port, delay_ms, one_in = map(int, sys.argv[1:])
numbers = itertools.count(1)


def answer() -> None:
    if delay_ms and next(numbers) % one_in == 0:
        time.sleep(delay_ms / 1000)


serve(port, answer)
