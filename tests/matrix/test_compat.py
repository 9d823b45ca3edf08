"""What stands in for the features that Linux 5.15 lacks, forced on the oldest kernel at hand."""

import json

import pytest
import test_known_answers as known

pytestmark = [pytest.mark.kernels("6.1-amd64"), pytest.mark.compat]


def test_check_loads_all_walkers_without_bpf_loop(guest):
    result = json.loads(guest.run("offcpu check --json").stdout)
    checks = {check["name"]: check for check in result["checks"]}
    assert "stand in for bpf_loop" in checks["kernel features"]["detail"]
    assert checks["recording"]["verdict"] == "ok"


def test_states_stacks_and_wakers_are_the_same(guest):
    known.test_a_chain_of_wakers_leads_to_the_cause(guest)


def test_spans_are_the_same(guest):
    known.test_spans_count_each_call_and_keep_stacks_whole(guest)
