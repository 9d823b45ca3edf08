"""script, flame and diff on real recordings, against each other and the workloads' own figures."""

import json
import os
import shutil
from collections import Counter

import pytest
from harness import Recording, needs_root, offcpu, record, truth, workload

pytestmark = needs_root

STATES = {"on-cpu": "on_cpu_ns", "runnable": "runnable_ns", "blocked": "blocked_ns"}


@pytest.fixture(scope="module")
def chain(tmp_path_factory):
    return record(tmp_path_factory.mktemp("chain") / "data", workload("known"), "chain")


def flame_us(recording, *args):
    return sum(weight for _, weight in recording.flame(*args))


def test_flame_has_the_exact_totals_of_each_state(chain):
    threads = chain.report()["threads"]
    for state, key in STATES.items():
        exact_us = sum(thread[key] for thread in threads) / 1000
        assert flame_us(chain, "--state", state) == pytest.approx(exact_us, abs=0.5)


def test_two_ranges_add_up_to_the_whole(chain):
    parts = flame_us(chain, "--time", ",0.3") + flame_us(chain, "--time", "0.3,")
    assert parts == pytest.approx(flame_us(chain), abs=1)


def test_a_thread_s_waits_are_in_order_and_inside_the_window(chain):
    report, events = chain.report(), chain.script()
    assert [event["time_ns"] for event in events] == sorted(event["time_ns"] for event in events)
    free_from = Counter()
    for event in events:
        if event["state"] != "on-cpu":
            assert event["time_ns"] >= max(report["start_ns"], free_from[event["tid"]])
            free_from[event["tid"]] = event["time_ns"] + event["duration_ns"]
    assert 0 < max(free_from.values()) <= report["start_ns"] + report["duration_ns"]


def test_filters_find_the_thread_that_was_kept_waiting(chain):
    measured_us = truth(chain.stdout)["read_cache"]
    locked_us = chain.width("pthread_mutex_lock", "--comm", "request", "--no-idle")
    assert locked_us == pytest.approx(measured_us, rel=0.05)
    assert chain.width("idle_worker", "--state", "blocked") > 10 * measured_us
    assert chain.width("idle_worker", "--state", "blocked", "--no-idle") < measured_us


def test_rotated_files_join_a_wait(tmp_path):
    record(tmp_path / "data", "sleep", "2.2", options=["--rotate", "1s"])
    files = sorted(tmp_path.glob("data.*"), reverse=True)
    merged = Recording(files[0])
    waits = [event for event in merged.script(*files[1:]) if event.get("reason") == "sleep"]
    assert len(files) >= 2 and len(waits) == 1
    assert "unfinished" not in waits[0] and "began_before" not in waits[0]
    apart = sum(flame_us(Recording(file)) for file in files)
    assert flame_us(merged, *files) == pytest.approx(apart, abs=len(files))


def test_a_hostile_program_name_stays_text(tmp_path):
    program = os.fsdecode(os.fsencode(tmp_path) + b'/a;\n\x1b[1m"\xff')
    shutil.copy(shutil.which("sleep"), program)
    recording = record(tmp_path / "data", program, "0.05")
    assert {event["comm"] for event in recording.script()} == {'a;\\x0a\\x1b[1m"\\xff'}
    assert {frames[0] for frames, _ in recording.flame()} == {'a:\\x0a\\x1b[1m"\\xff'}
    assert "\x1b" not in recording.read("script")


def test_diff_finds_the_longer_sleep(tmp_path):
    runs = [record(tmp_path / time, "sleep", time) for time in ("0.1", "0.5")]
    short, long = (
        sum(event["duration_ns"] for event in run.script() if event.get("reason") == "sleep")
        for run in runs
    )
    options = "--json", "--absolute", "--state", "blocked"
    diff = json.loads(offcpu("diff", *options, *(run.path for run in runs)).stdout)
    changes = [row["change_ns"] for row in diff["stacks"] if row["reason"] == "sleep"]
    assert changes == [long - short]
