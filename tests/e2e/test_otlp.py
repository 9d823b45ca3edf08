"""What OTLP profiles hold, as the collector's receiver decodes them."""

import sys

import pytest
from containers import KUBERNETES, POD_UID, container
from export_fixtures import export
from harness import MS, needs_root, record
from receivers import push, reported_totals

START_UNIX_NS = 1_700_000_000 * 10**9  # of the synthetic recordings


def test_export_has_totals_reasons_times_and_code(recordings, collector, tmp_path):
    path = export(tmp_path / "out", "otlp", recordings / "alpha.data")
    received = collector.post(path.read_bytes())
    assert received.totals() == reported_totals(recordings / "alpha.data")
    assert {(s["offcpu.state"], s["type"]) for s in received.samples} == {
        ("on-cpu", "cpu"),
        ("runnable", "off_cpu"),
        ("blocked", "off_cpu"),
    }
    locked = [s for s in received.samples if s.get("offcpu.reason") == "futex"]
    assert [(s["unix_ns"] - START_UNIX_NS, s["ns"]) for s in locked] == [
        (i * 100 * MS + 20 * MS + 7, 40 * MS - 7) for i in range(10)
    ]
    assert (locked[0]["process.pid"], locked[0]["thread.id"]) == (100, 100)
    assert locked[0]["frames"][-1]["profile.frame.type"] == "kernel"
    inlined = next(s["frames"] for s in received.samples if s["frames"][-1]["line"])
    assert [(frame["name"], frame["line"]) for frame in inlined] == [
        ("main", 10),
        ("handle", 20),
        ("std::parse<int>(char*)", 30),
    ]
    assert (inlined[0]["binary"], inlined[0]["file"]) == ("/nowhere/bin/server", "server.c")
    assert inlined[0]["process.executable.build_id.gnu"].startswith("00112233")


def test_resources_name_service_container_and_pod(recordings, collector):
    push("--to", collector.url, recordings / "pod.data")
    received = collector.received()
    by_thread = {s["thread.name"]: s for s in received.thread_time}
    assert {name: s["service.name"] for name, s in by_thread.items()} == {
        "shop": "shop",
        "pool-17": "web@1",
        "nginx": "web@1",
        "first": "first",
        "second": "second",
    }
    shop = by_thread["shop"]
    assert (shop["container.id"], shop["k8s.pod.uid"]) == ("ab" * 32, POD_UID)
    assert (shop["host.name"], shop["process.vpid"]) == ("alpha", 1)
    assert by_thread["pool-17"]["process.executable.name"] == "nginx"
    assert "container.id" not in by_thread["nginx"]

    [tasks] = [s for s in received.samples if s["type"] == "task_wait"]
    assert (tasks["ns"], tasks["offcpu.task"], tasks["offcpu.reason"]) == (
        7000 * MS,
        "goroutine",
        "channel",
    )
    assert tasks["container.id"] == shop["container.id"]
    assert received.totals() == reported_totals(recordings / "pod.data")


@pytest.mark.parametrize("service, expected", [("", "listed"), (" named\r", "named")])
def test_variables_add_and_replace_attributes(service, expected, recordings, collector):
    push(
        *("--to", collector.url, recordings / "beta.data"),
        OTEL_RESOURCE_ATTRIBUTES=" team = a%2Cb=c ,,host.name=h,service.name=listed,load=5%\r\n",
        OTEL_SERVICE_NAME=service,
    )
    keys = "team", "host.name", "service.name", "load"
    found = {tuple(map(sample.get, keys)) for sample in collector.received().samples}
    assert found == {("a,b=c", "h", expected, "5%")}


@needs_root
def test_real_python_in_a_pod(collector, tmp_path):
    script = tmp_path / "shop.py"
    script.write_text("import time\ndef rest():\n    time.sleep(0.1)\nfor _ in range(5): rest()\n")
    with container(KUBERNETES) as group:
        recording = record(tmp_path / "data", *group.command(sys.executable, script))
    push("--to", collector.url, recording.path)
    received = collector.received()
    assert received.totals() == reported_totals(recording.path)
    sleep = max(
        (s for s in received.samples if s.get("offcpu.reason") == "sleep"),
        key=lambda sample: sample["unix_ns"],
    )
    assert (sleep["container.id"], sleep["k8s.pod.uid"]) == (group.id, POD_UID)
    assert sleep["service.name"].endswith("shop.py")
    [rest] = [frame for frame in sleep["frames"] if frame["name"].endswith("rest")]
    assert (rest["profile.frame.type"], rest["line"]) == ("cpython", 3)
