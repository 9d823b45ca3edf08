"""Requests and stalls, which kernels before 6.3 show through other hooks."""

import pytest
from guest import PREEMPTIBLE, SUPPORTED
from harness import MS, truth
from request_checks import endpoint_of


def record_turns(guest, scenario, family):
    recording = guest.record(f"turns {scenario} {family}")
    return recording.report(), truth(recording.stdout)


@pytest.mark.kernels(*SUPPORTED, *PREEMPTIBLE)
def test_requests_wait_in_the_accept_queue(guest):
    report, measured = record_turns(guest, "queue", "tcp")
    served, made = endpoint_of(report, "served"), endpoint_of(report, "made")
    assert served["endpoint"] == f"tcp 127.0.0.1:{measured['port']}"
    assert served["count"] == made["count"] == measured["count"]
    # In emulation, the client's way into and out of its calls can take tens of milliseconds.
    assert 0.6 * measured["p50"] < made["p50_ns"] < 1.04 * measured["p50"]
    assert served["accept_queue_ns"] > 0.4 * served["total_ns"]
    assert served["accept_queue"]["limit"] == 50


@pytest.mark.parametrize("family", ["tcp", "unix"])
def test_an_answer_ends_with_its_sendfile(guest, family):
    report, measured = record_turns(guest, "files", family)
    served = endpoint_of(report, "served")
    assert served["count"] == endpoint_of(report, "made")["count"] == measured["count"]
    assert served["total_ns"] >= measured["count"] * 40 * MS


@pytest.mark.parametrize("scenario", ["nesting", "selecting"])
def test_a_blocking_call_stalls_a_loop(guest, scenario):
    report, measured = record_turns(guest, scenario, "unix")
    [loop] = report["stalls"]
    assert loop["pid"] == measured["server"]
    assert loop["count"] >= 4
    assert loop["blocked_ns"] >= 4 * 95 * MS
    assert f"answer_after_{scenario}" in loop["stack"]


@pytest.mark.kernels(*SUPPORTED, *PREEMPTIBLE)
def test_a_poll_from_before_the_recording_has_its_file(guest):
    recording = guest.attach(
        "-p $target",
        before="""
        rm -f polled; mkfifo polled
        sh -c 'read -t 600 line' <>polled & target=$!
        until grep -q poll /proc/$target/wchan; do sleep 0.2; done
        """,
        during="catch_up",
    )
    [wait] = recording.script("--state", "blocked")
    assert (wait["reason"], wait["object"]) == ("poll", "/tmp/polled")
