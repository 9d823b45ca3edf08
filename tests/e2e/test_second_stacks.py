"""Callers that are on another stack than the one in use."""

from pathlib import Path

import pytest
from go_programs import GO_VERSIONS, go_program
from harness import Recorder, Target, needs_root, record, wait_until, workload
from stack_checks import CHAIN, TRUNCATED, assert_whole, holds, user_frames, waits

pytestmark = needs_root
SHAPES = workload("shapes")


@pytest.fixture(params=GO_VERSIONS)
def crossing(request):
    return go_program(request.param, "crossing")


@pytest.mark.parametrize("disarmed", [0, 1])
def test_a_handler_on_its_own_stack(tmp_path, disarmed):
    stacks = waits(record(tmp_path / "data", SHAPES, "alternate", disarmed))
    assert_whole(stacks, 2, "alternate", "raise", "handler", *CHAIN)


def test_calls_between_go_and_c(tmp_path, crossing):
    plain, nested, foreign, signalled = waits(record(tmp_path / "data", crossing, "calls"), "nap")
    assert plain[0] == nested[0] == signalled[0] == "runtime.goexit"
    assert holds(plain, "main.main", "main.load", "runtime.asmcgocall", "query", "nap")
    assert holds(nested, "main.main", *2 * ["visit", "main.calledBack"], "main.load", "query")
    assert foreign[0] != TRUNCATED
    assert holds(foreign, "foreign", "visit", "main.calledBack", "main.load", "query")
    assert holds(signalled, "main.main", "interrupted", "raise", "handler", "nap")


def test_a_call_of_c_that_has_not_returned(tmp_path, crossing):
    def is_napping(task):
        return "nanosleep" in (task / "wchan").read_text()

    with Target(crossing, "stuck") as target:
        wait_until(lambda: any(map(is_napping, Path(f"/proc/{target.pid}/task").iterdir())))
        with Recorder(tmp_path / "data", "-p", target.pid, "-d", "0.2") as recorder:
            [frames] = waits(recorder.wait(), "query")
    assert frames[0] == "runtime.goexit" and holds(frames, "main.main", "main.load", "query")


def test_work_on_the_system_stack_is_its_goroutines(tmp_path, crossing):
    samples = record(tmp_path / "data", crossing, "runtime").script("--state", "on-cpu")
    stacks = list(map(user_frames, samples))
    marking = [f for f in stacks if holds(f, "runtime.systemstack", "runtime.gcDrain")]
    growing = [f for f in stacks if holds(f, "runtime.morestack", "runtime.copystack")]
    assert marking and growing
    assert all(holds(f, "runtime.goexit", "runtime.gcBgMarkWorker") for f in marking), marking
    # Once the stack has been moved, and until it is in use again, its old place means nothing.
    assert sum(holds(f, "runtime.goexit", "main.grow") for f in growing) > 0.9 * len(growing)


def test_go_reads_the_clock_on_the_system_stack(tmp_path, crossing):
    samples = record(tmp_path / "data", crossing, "clock").script("--state", "on-cpu")
    for clock in ["runtime.nanotime1", "time.now"]:
        stacks = [f for f in map(user_frames, samples) if clock in f]
        # The scheduler reads it too, and has no goroutine.
        stacks = [f for f in stacks if f[0] not in ("runtime.mstart", "runtime.mcall")]
        assert stacks and all(holds(f, "runtime.goexit", clock) for f in stacks), stacks
