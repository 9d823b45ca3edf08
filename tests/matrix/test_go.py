"""Goroutines are found by reading machine code, and probed by a program of their own."""

import pytest
from guest import SUPPORTED


def assert_parked(guest, options):
    recording = guest.attach(
        f"-p parked {options}",
        before="""
        rm -f in out && mkfifo in out
        parked 0 3 <>in >out &
        read ready <out
        """,
        during="catch_up",
    )
    waits = recording.report()["task_waits"]
    assert all(wait["stack"][-1] == "runtime.goexit" for wait in waits)
    [mutex] = [wait for wait in waits if "main.reserve" in wait["stack"]]
    assert mutex["reason"] == "mutex" and mutex["object"].startswith("main.stock (")
    assert mutex["sampled"] == (not options)


@pytest.mark.kernels(*SUPPORTED)
def test_parked_goroutines_are_sampled(guest):
    assert_parked(guest, "")


@pytest.mark.kernels("6.1-amd64", "6.12-amd64")
def test_goroutines_are_probed(guest):
    assert_parked(guest, "--goroutines")
