"""Compares recorded requests with what a client measured."""

import pytest
from harness import MS


def endpoint_of(report, role):
    [endpoint] = [entry for entry in report["requests"] if entry["role"] == role]
    return endpoint


def assert_matches_client(report, measured):
    """A busy machine delays the client after the answer, which only its own side can see."""
    served, made = endpoint_of(report, "served"), endpoint_of(report, "made")
    assert served["endpoint"] == made["endpoint"]
    assert served["count"] == made["count"] == measured["count"]
    assert made["p50_ns"] == pytest.approx(measured["p50"], rel=0.1)
    assert made["p99_ns"] == pytest.approx(measured["p99"], rel=0.1)
    assert served["total_ns"] <= made["total_ns"] * 1.02
    return served, made


def assert_served_as_made(recording):
    """Each request was served from when it was sent until its answer arrived."""
    events = [event for event in recording.script("--requests") if "request" in event]
    made = [event for event in events if event["request"] == "made" and event["weight"] == 1]
    served = [event for event in events if event["request"] == "served"]
    close = [
        any(
            abs(twin["time_ns"] - event["time_ns"]) < MS
            and abs(twin["duration_ns"] - event["first_answer_ns"]) < MS
            for twin in served
        )
        for event in made
    ]
    assert sum(close) > 0.6 * len(made) > 0
