"""What stands in for the features that Linux 5.15 lacks, forced on the oldest kernel at hand."""

import json

import pytest
import test_known_answers as known
from guest import assert_time_adds_up, longest_wait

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


def test_sampling_only_reads_stacks_through_the_helper(guest):
    # Attached, since an emulated recorder reads libc for longer than a short command lasts.
    recording = guest.attach(
        "-p $target --sample-only", before="/bin/sleep 600 & target=$!", during="catch_up"
    )
    assert_time_adds_up(recording.report())
    wait = longest_wait(recording.script(), "sleep")
    assert {"hrtimer_nanosleep_[k]", "clock_nanosleep", "__libc_start_main"} <= set(wait["stack"])
