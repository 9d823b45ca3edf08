"""Two threads that compute, share a lock and sleep. Usage: python3 service.py SECONDS"""

import collections
import json
import sys
import threading
import time

lock = threading.Lock()
counts = collections.Counter()


def save(key):
    with lock:
        time.sleep(0.002)
        counts[key] += 1


def parse(request):
    words = [str(i * request % 9973) for i in range(3000)]
    return sorted(json.loads(json.dumps(words)))[1500]


def serve(end):
    request = 0
    while time.monotonic() < end:
        request += 1
        save(parse(request))


deadline = time.monotonic() + float(sys.argv[1])
print("ready", flush=True)
threading.Thread(target=serve, args=[deadline]).start()
serve(deadline)
