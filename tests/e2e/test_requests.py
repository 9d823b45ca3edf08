"""Requests, accept queues and stalls, against what the clients of `turns` measure."""

import json
import os
import socket
import ssl
import subprocess
import sys
import threading
import time

import pytest
from harness import MS, Recorder, Target, needs_root, offcpu, record, truth, workload
from request_checks import assert_matches_client, assert_served_as_made, endpoint_of

pytestmark = needs_root
TURNS = workload("turns")
both_families = pytest.mark.parametrize("family", ["tcp", "unix"])


def record_turns(folder, scenario, family="tcp", *options, **kwargs):
    path = folder / f"{scenario}.data"
    return record(path, TURNS, scenario, family, options=options, **kwargs)


def requests_of(recording, role, *args):
    return [e for e in recording.script("--requests", *args) if e.get("request") == role]


@pytest.fixture(scope="module")
def blocking(tmp_path_factory):
    return record_turns(tmp_path_factory.mktemp("blocking"), "blocking")


@both_families
def test_connections_older_than_the_recording_have_their_side_and_times(tmp_path, family):
    with Target(TURNS, "naps", family, "wait") as target:
        with Recorder(tmp_path / "out", "-p", target.pid) as recorder:
            target.go()
            measured = target.finish()
            recording = recorder.wait()
    served, _ = assert_matches_client(recording.report(), measured)
    assert_served_as_made(recording)
    name = f"127.0.0.1:{measured['port']}" if family == "tcp" else f"@turns-{target.pid}"
    assert served["endpoint"] == f"{family} {name}"
    assert (served["workers"], served["all_workers_busy"], served["first_turns"]) == (4, False, 0)

    slow = [e for e in requests_of(recording, "served") if e["duration_ns"] >= 200 * MS]
    assert sum(event["weight"] for event in slow) >= 8
    assert all(e["pid"] == measured["server"] for e in slow)
    assert all(e["tid"] == e["first_tid"] == e["last_tid"] for e in slow)
    only_server = recording.report("--pid", measured["server"])["requests"]
    assert [(entry["role"], entry["count"]) for entry in only_server] == [("served", 160)]


@both_families
def test_a_peer_that_runs_before_the_write_returns_loses_no_request(tmp_path, family):
    one_cpu = {min(os.sched_getaffinity(0))}
    recording = record_turns(
        tmp_path, "quick", family, preexec_fn=lambda: os.sched_setaffinity(0, one_cpu)
    )
    report, measured = recording.report(), truth(recording.stdout)
    for role in "served", "made":
        assert endpoint_of(report, role)["count"] == pytest.approx(measured["count"], rel=0.02)
    # The client's own figure includes the way into and out of its two calls.
    assert 0.4 * measured["p50"] < endpoint_of(report, "made")["p50_ns"] < 1.1 * measured["p50"]
    picked = requests_of(recording, "made") + requests_of(recording, "served")
    assert len(picked) < measured["count"]
    # The weights of one role have a standard deviation of up to 15%, and those of both 11%.
    weight = sum(event["weight"] for event in picked)
    assert weight == pytest.approx(2 * measured["count"], rel=0.6)


@both_families
def test_the_wait_for_a_busy_worker_is_part_of_a_request(tmp_path, family):
    recording = record_turns(tmp_path, "queue", family)
    served, _ = assert_matches_client(recording.report(), truth(recording.stdout))
    assert_served_as_made(recording)
    assert served["accept_queue_ns"] > 0.5 * served["total_ns"]
    assert served["total_ns"] - served["queue_ns"] >= 72 * 20 * MS
    assert (served["workers"], served["all_workers_busy"]) == (1, True)
    assert served["accept_queue"]["limit"] == 50
    assert served["accept_queue"]["peak"] in (5, 6)


@both_families
def test_splice_and_sendfile_count_and_a_peek_does_not(tmp_path, family):
    recording = record_turns(tmp_path, "many-files", family)
    served, _ = assert_matches_client(recording.report(), truth(recording.stdout))
    assert served["total_ns"] >= 8 * 13 * 40 * MS


def test_a_closing_alert_is_no_part_of_the_answer(tmp_path):
    recording = record_turns(tmp_path, "goodbye")
    for entry in recording.report()["requests"]:
        assert entry["count"] == 4
        assert entry["max_ns"] < truth(recording.stdout)["max"] + 200 * MS


@pytest.mark.parametrize("scenario", ["multiplexed", "pushed"])
def test_a_connection_without_turns_gets_no_latency(tmp_path, scenario):
    recording = record_turns(tmp_path, scenario)
    entries = recording.report()["requests"]
    assert [(e["has_turns"], e["count"], e["p50_ns"]) for e in entries] == [(False, 0, None)] * 2
    assert requests_of(recording, "served") == []


def test_requests_that_their_client_gave_up_are_abandoned(tmp_path):
    recording = record_turns(tmp_path, "timeouts")
    made = endpoint_of(recording.report(), "made")
    assert (made["count"], made["abandoned"], made["open"]) == (0, 3, 0)
    assert all(event["duration_ns"] >= 300 * MS for event in requests_of(recording, "made"))


@both_families
def test_requests_to_a_hung_server_are_open_even_if_nobody_accepted_them(tmp_path, family):
    recording = record_turns(tmp_path, "hung", family, "-d", "1.5", "--trigger", "1h")
    for entry in recording.report()["requests"]:
        assert (entry["count"], entry["open"]) == (0, 3)
        assert 500 * MS < entry["longest_open_ns"] <= 1500 * MS
    unread = [event for event in requests_of(recording, "served") if "first_tid" not in event]
    assert [(e["in_accept_queue"], e["queue_ns"] == e["duration_ns"]) for e in unread] == [
        (True, True)
    ] * 2


def test_a_bystanders_requests_are_not_recorded(tmp_path):
    with Target(TURNS, "naps", "tcp", "wait") as idle:
        with Recorder(tmp_path / "out", "-p", idle.pid) as recorder:
            subprocess.run([TURNS, "files", "tcp"], check=True, capture_output=True)
            assert recorder.stop().report()["requests"] == []


TLS_CLIENT = """
import socket, ssl, sys, time
context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
context.load_verify_locations(sys.argv[2])
context.maximum_version = ssl.TLSVersion[sys.argv[3]]
for number in range(10):
    plain = socket.create_connection(("127.0.0.1", int(sys.argv[1])))
    plain.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    with context.wrap_socket(plain, server_hostname="localhost") as connection:
        time.sleep(0.2 if number == 0 else 0)  # later requests may join the handshake
        connection.sendall(bytes(200))
        connection.recv(200)
        connection.unwrap()
"""


@pytest.mark.parametrize("version", ["TLSv1_2", "TLSv1_3"])
def test_a_tls_handshake_and_goodbye_are_not_requests(tmp_path, version):
    key, certificate = tmp_path / "key.pem", tmp_path / "certificate.pem"
    subprocess.run(
        "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes "
        f"-subj /CN=localhost -keyout {key} -out {certificate}".split(),
        check=True,
        capture_output=True,
    )
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate, key)

    def serve(listener):
        for _ in range(10):
            with context.wrap_socket(listener.accept()[0], server_side=True) as connection:
                connection.recv(200)
                time.sleep(0.03)
                connection.sendall(bytes(200))
                connection.unwrap()

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=serve, args=[listener], daemon=True).start()
        client = [sys.executable, "-c", TLS_CLIENT, listener.getsockname()[1], certificate, version]
        with Recorder(tmp_path / "server", "-p", os.getpid(), "--no-children") as recorder:
            made = endpoint_of(record(tmp_path / "client", *client).report(), "made")
            served = endpoint_of(recorder.stop().report(), "served")
    for entry in served, made:
        assert entry["count"] == 10
        assert entry["p50_ns"] > 29 * MS


@pytest.mark.parametrize(
    "scenario, state, least_ms",
    [
        ("computing", "on_cpu", 60),
        ("blocking", "blocked", 100),
        ("nesting", "blocked", 100),
        ("selecting", "blocked", 100),
    ],
)
def test_a_stall_has_its_length_and_stack(tmp_path, scenario, state, least_ms):
    recording = record_turns(tmp_path, scenario)
    [loop] = recording.report()["stalls"]
    measured = truth(recording.stdout)
    assert (loop["pid"], loop["count"]) == (measured["server"], 4)
    assert loop[f"{state}_ns"] >= 4 * least_ms * MS * 0.95
    assert loop["max_ns"] <= measured["max"] + 20 * MS
    assert f"answer_after_{scenario}" in loop["stack"]


def test_a_stall_that_never_ends_is_seen(tmp_path):
    [loop] = record_turns(tmp_path, "frozen", "unix", "-d", "1.5").report()["stalls"]
    assert (loop["count"], loop["stack"][0]) == (1, "pause")
    assert 500 * MS < loop["max_ns"] <= 1500 * MS


def test_a_loop_that_polls_between_slices_of_work_does_not_stall(tmp_path):
    report = record_turns(tmp_path, "slices").report()
    assert endpoint_of(report, "served")["count"] == 10
    assert report["stalls"] == []


@pytest.mark.parametrize(
    "reason, said",
    [("request", "triggered: a request "), ("Stall", "triggered: the event loop of server")],
)
def test_requests_and_stalls_trigger(tmp_path, reason, said):
    options = ["--trigger", "90ms", "--trigger-reason", reason]
    assert said in record_turns(tmp_path, "blocking", "tcp", *options).stderr


def test_a_request_that_no_thread_waits_for_triggers_by_default(tmp_path):
    options = ["--trigger", "250ms", "--trigger-comm", "server"]
    assert "a request served at tcp" in record_turns(tmp_path, "timeouts", "tcp", *options).stderr


def test_time_selects_the_requests_that_end_in_it(blocking):
    report = blocking.report()
    ends = sorted(e["time_ns"] + e["duration_ns"] for e in requests_of(blocking, "made"))
    from_ns, to_ns = (ends[i] + 1 - report["start_ns"] for i in (9, 29))
    inside = requests_of(blocking, "made", "--time", f"{from_ns}ns,{to_ns}ns")
    weight = sum(e["weight"] for e in inside if e["time_ns"] + e["duration_ns"] <= ends[29])
    made = endpoint_of(blocking.report("--time", f"{from_ns}ns,{to_ns}ns"), "made")
    assert 20 <= made["count"] == weight < 40


def test_diff_compares_requests_and_stalls(blocking, tmp_path):
    other = record_turns(tmp_path, "files")
    diff = json.loads(offcpu("diff", "--json", blocking.path, other.path).stdout)
    served = endpoint_of(blocking.report(), "served")
    [row] = [
        r for r in diff["requests"] if (r["role"], r["endpoint"]) == ("served", served["endpoint"])
    ]
    assert row["before"] == {key: served[key] for key in ("count", "p50_ns", "p99_ns")}
    assert row["after"] is None
    assert [diff["stalls"][side]["count"] for side in ("before", "after")] == [4, 0]
    assert f"served {served['endpoint']}" in offcpu("diff", blocking.path, other.path).stdout


def test_script_and_the_exports_hold_the_timelines_requests(blocking, tmp_path):
    count = len(requests_of(blocking, "served") + requests_of(blocking, "made"))
    assert count >= 60
    assert blocking.read("script", "-G", "--requests").count(" request: role=") == count
    assert " request: " not in blocking.read("script", "-G")

    blocking.read("export", "-f", "perfetto", "-o", tmp_path / "perfetto.json")
    events = json.loads((tmp_path / "perfetto.json").read_text())["traceEvents"]
    assert sum(event["cat"] == "request" for event in events) == 2 * count
    assert sum(event["name"] == "event loop stall" for event in events) == 2 * 4

    blocking.read("export", "-f", "firefox", "-o", tmp_path / "firefox.json")
    threads = json.loads((tmp_path / "firefox.json").read_text())["threads"]
    assert sum(d["type"] == "Request" for t in threads for d in t["markers"]["data"]) == count


def test_top_shows_requests_and_stalls():
    shown = offcpu("top", "--plain", "--interval", "10m", "--", TURNS, "blocking", "tcp").stdout
    assert f"served tcp 127.0.0.1:{truth(shown)['port']}  40 requests, p50 " in shown
    assert "4 event-loop stalls" in shown
