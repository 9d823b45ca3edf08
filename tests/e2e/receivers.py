"""What `offcpu push` is tested against, all on loopback.

The OTLP receiver is the collector's own. Only faults, and Pyroscope, are played by a mock."""

import http.server
import json
import os
import signal
import subprocess
import threading
import time
import urllib.request
from collections import Counter
from dataclasses import dataclass, field

import collector
import pytest
from consumers import state_frame
from harness import OFFCPU, TIMEOUT_S, offcpu, wait_until
from servers import free_port

PATH = "/v1development/profiles"
PROTOBUF = {"Content-Type": "application/x-protobuf"}
STATES = {"on-cpu": "on_cpu_ns", "runnable": "runnable_ns", "blocked": "blocked_ns"}


def environment(**settings):
    """Ours, but for any address, token or proxy that the user has set."""
    own = {k: v for k, v in os.environ.items() if not k.startswith("OTEL_")}
    own = {k: v for k, v in own.items() if not k.lower().endswith("_proxy")}
    return {**own, **{name: str(value) for name, value in settings.items()}}


def push(*arguments, status=0, **settings):
    return offcpu("push", *arguments, status=status, env=environment(**settings)).stderr


class Follower:
    """`push --follow` in the background, which has started once the `with` block begins."""

    def __init__(self, log, *arguments, **settings):
        self.path = log
        with log.open("w") as stderr:
            self.process = subprocess.Popen(
                [OFFCPU, "push", "--follow", *map(str, arguments)],
                stderr=stderr,
                env=environment(**settings),
            )

    def __enter__(self):
        self.wait_for("sending to")
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()

    @property
    def log(self):
        return self.path.read_text()

    def wait_for(self, text):
        wait_until(lambda: text in self.log or self.process.poll() is not None)
        assert text in self.log

    def stop(self):
        self.process.terminate()
        assert self.process.wait(timeout=TIMEOUT_S) == 0, self.log
        return self.log


def reported_totals(*paths):
    report = json.loads(offcpu("report", "--json", *paths).stdout)
    return {state: sum(t[key] for t in report["threads"]) for state, key in STATES.items()}


def assert_series_arrived(received, paths):
    """A wake-up that races with the cut between two files may count in either state."""
    each = [reported_totals(path) for path in paths]
    assert received.totals() == {state: sum(totals[state] for totals in each) for state in STATES}
    assert sum(received.totals().values()) == sum(reported_totals(*paths).values()) > 0


def _samples_of(request):
    """One dictionary for each value, with the attributes of its sample and its resource."""
    tables = request["dictionary"]
    texts = tables["stringTable"]
    assert texts[0] == "" and len(set(texts)) == len(texts)
    for name in "mapping", "location", "function", "attribute", "stack":
        assert not any(tables[f"{name}Table"][0].values())

    def attributes(pairs):
        found = {}
        for pair in pairs:
            [(kind, value)] = pair["value"].items()
            read = {"intValue": int, "stringValue": str, "stringValueStrindex": texts.__getitem__}
            found[pair.get("key") or texts[pair["keyStrindex"]]] = read[kind](value)
        assert len(found) == len(pairs)
        return found

    def attributes_of(holder):
        return attributes([tables["attributeTable"][i] for i in holder.get("attributeIndices", [])])

    def frames_of(sample):
        for index in reversed(tables["stackTable"][sample["stackIndex"]]["locationIndices"]):
            location = tables["locationTable"][index]
            mapping = tables["mappingTable"][location.get("mappingIndex", 0)]
            for line in reversed(location["lines"]):
                function = tables["functionTable"][line["functionIndex"]]
                yield {
                    "name": texts[function["nameStrindex"]],
                    "file": texts[function.get("filenameStrindex", 0)],
                    "line": int(line.get("line", 0)),
                    "binary": texts[mapping.get("filenameStrindex", 0)],
                    **attributes_of(location),
                    **attributes_of(mapping),
                }

    for resource in request.get("resourceProfiles", []):
        common = attributes(resource["resource"]["attributes"])
        [scope] = resource["scopeProfiles"]
        for profile in scope["profiles"]:
            start, kind = int(profile["timeUnixNano"]), profile["sampleType"]
            assert texts[kind["unitStrindex"]] == "nanoseconds"
            about = {**common, "type": texts[kind["typeStrindex"]], "id": profile["profileId"]}
            for sample in profile["samples"]:
                whole = {**about, **attributes_of(sample), "frames": list(frames_of(sample))}
                for ns, unix_ns in zip(sample["values"], sample["timestampsUnixNano"], strict=True):
                    assert 0 <= int(unix_ns) - start < int(profile["durationNano"])
                    yield {**whole, "ns": int(ns), "unix_ns": int(unix_ns)}


class Received:
    """What the receiver made of the requests that it accepted, from the lines that it printed."""

    def __init__(self, text):
        self.requests = [json.loads(line) for line in text.split("\n")[:-1]]
        self.samples = [sample for request in self.requests for sample in _samples_of(request)]
        self.thread_time = [sample for sample in self.samples if "offcpu.state" in sample]

    def totals(self):
        return {
            state: sum(s["ns"] for s in self.thread_time if s["offcpu.state"] == state)
            for state in STATES
        }

    def stacks(self):
        found = Counter()
        for sample in self.thread_time:
            state = state_frame(sample["offcpu.state"], sample.get("offcpu.reason"))
            found[(*(frame["name"] for frame in sample["frames"]), state)] += sample["ns"]
        return found

    def threads(self):
        return {sample["thread.name"] for sample in self.thread_time}


def _post(url, body, headers):
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with direct.open(urllib.request.Request(url, body, headers), timeout=TIMEOUT_S) as answer:
        return answer.read()


def receiver_program():
    if not collector.GO.exists():
        pytest.skip("the collector needs a newer Go: micromamba, and then `tools/setup.sh test`")
    return collector.receiver()


class Collector:
    def __init__(self, folder, *options):
        self.output, self.port, self.process = folder / "received.jsonl", free_port(), None
        self.command = [receiver_program(), f"-port={self.port}", *options]
        self.url = f"{'https' if options else 'http'}://127.0.0.1:{self.port}"

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.stop()

    def start(self):
        with self.output.open("a") as output:
            self.process = subprocess.Popen(self.command, stdout=output, stderr=subprocess.PIPE)
        assert self.process.stderr.readline() == b"listening\n"

    def stop(self):
        self.process.send_signal(signal.SIGTERM)
        self.process.wait(timeout=TIMEOUT_S)
        self.process.stderr.close()

    def received(self):
        return Received(self.output.read_text())

    def post(self, body):
        _post(self.url + PATH, body, PROTOBUF)
        return self.received()


@dataclass
class Request:
    path: str
    headers: object
    body: bytes
    arrival: float = field(default_factory=time.monotonic)


def answer(status, body=b"", **headers):
    """For a Mock's script."""
    return lambda request: (status, {**PROTOBUF, **headers}, body)


def hang_up(request):
    return None


def forward_to(receiver):
    def forward(request):
        headers = {k: v for k, v in request.headers.items() if k.startswith("Content-")}
        return 200, PROTOBUF, _post(receiver.url + request.path, request.body, headers)

    return forward


class Mock(http.server.ThreadingHTTPServer):
    """Answers each request by the next function of its script, and from the last on by that."""

    def __init__(self, *script):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.script, self.requests = list(script), []
        self.url = f"http://127.0.0.1:{self.server_port}"

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class _Handler(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        script, request = self.server.script, Request(self.path, self.headers, body)
        step = script.pop(0) if len(script) > 1 else script[0]
        self.server.requests.append(request)
        if not (reply := step(request)):
            self.close_connection = True
            return
        status, headers, body = reply
        self.send_response(status)
        for name, value in {**headers, "Content-Length": len(body)}.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass
