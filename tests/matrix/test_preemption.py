"""Kernels that can preempt a hook."""

import pytest
from guest import PREEMPTIBLE, assert_time_adds_up, threads_named
from harness import truth

pytestmark = pytest.mark.kernels(*PREEMPTIBLE)


def test_calls_that_preempt_each_other_are_all_counted(guest):
    recording = guest.record("preempted calls 500", "-F 99 --span probed_call")
    made = truth(recording.stdout)
    [everyone] = recording.report()["spans"]
    [urgent] = recording.report("--comm", "urgent")["spans"]
    assert (everyone["count"], urgent["count"]) == (made["steady"] + made["urgent"], made["urgent"])


def test_forks_that_preempt_each_other_are_all_followed(guest):
    recording = guest.record("preempted forks 30", "-F 99")
    report, made = recording.report(), truth(recording.stdout)
    assert_time_adds_up(report)
    assert len(threads_named(report, "true")) == made["steady"] + made["urgent"]


@pytest.mark.kernels("7-preempt-amd64")
def test_a_kernel_warning_is_noticed(guest):
    guest.run("echo l >/proc/sysrq-trigger")
    assert "Call Trace" in guest.machine.take_warnings()
