"""The grading of docs/score.md, and some of its incidents."""

import pytest
from harness import MS, needs_root
from score import commands, databases  # noqa: F401
from score.grade import grade, judge
from score.incident import INCIDENTS


def side(p99_ms, *findings):
    return {"measured_ns": {"p50": MS, "p99": p99_ms * MS}, "findings": findings}


def finding(kind, title, **more):
    return {"kind": kind, "title": title, "evidence": ["held by reload"], **more}


QUIET = side(2, finding("quiet", "Nothing is wrong"))


def test_only_the_first_problem_counts():
    doubt, lock, disk = finding("quality", "disk"), finding("a", "A Lock"), finding("b", "disk")
    fault = side(100, doubt, lock, disk)
    assert judge("x", ["lock", "reload"], fault, QUIET).lacking == []
    assert judge("x", ["disk", "reload"], fault, QUIET).lacking == ["disk"]


def test_a_fault_that_did_not_show_is_a_miss():
    assert judge("x", ["lock"], side(3, finding("a", "lock")), QUIET).lacking


def test_any_problem_of_a_twin_is_a_false_alarm():
    assert not judge("x", [], QUIET, QUIET).false_alarm
    assert judge("x", [], QUIET, side(2, finding("a", "lock"))).false_alarm == "lock"


@pytest.mark.parametrize("predicted_ms, is_close", [(27, True), (28, False)])
def test_a_prediction_may_be_off_by_a_quarter_of_the_original(predicted_ms, is_close):
    gain = {"measure": "p99", "now_ns": 1, "without_ns": predicted_ms * MS}
    fault = side(100, finding("a", "lock", gain=gain))
    assert judge("x", [], fault, QUIET).prediction.is_close == is_close


@needs_root
@pytest.mark.parametrize("name", ["curl-slow-server", "postgres-lock-queue"])
def test_the_first_finding_names_the_cause(tmp_path, name):
    for faulty in (True, False):
        INCIDENTS[name].record(tmp_path, faulty)
    result = grade(INCIDENTS[name], tmp_path)
    assert not result.lacking, result.finding
