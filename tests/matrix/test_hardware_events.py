"""The emulated arm64 CPU has a PMU."""

import statistics

import pytest
from guest import assert_time_adds_up
from harness import MS

pytestmark = pytest.mark.kernels("6.1-arm64")


def test_cycles_samples_fall_between_the_waits(guest, stalled_ns):
    recording = guest.record("known light-mix", "-e cycles -F 499")
    report, events = recording.report(), recording.script()
    assert report["sampling_event"] == "cycles"
    assert "armv8" in recording.read("evlist", "-v")
    assert_time_adds_up(report)

    phases = []
    for event in events:
        if event["state"] == "on-cpu" and "burn_cpu" in event["stack"]:
            phase = "burn"
        elif event["state"] == "blocked" and "long_sleep" in event["stack"]:
            phase = "sleep"
        else:
            continue
        if phases[-1:] != [phase]:
            phases.append(phase)
    # A burn of 30 ms may pass, without a sample, while the emulator stands still or the recorder
    # has its CPU.
    queued = [e for e in events if e["state"] == "runnable" and "burn_cpu" in e["stack"]]
    absent_ns = stalled_ns() + sum(event["duration_ns"] for event in queued)
    assert 2 * (20 - min(absent_ns // (25 * MS), 10)) <= len(phases) <= 2 * 20

    samples = [event["time_ns"] for event in events if event["state"] == "on-cpu"]
    for wait in (event for event in events if event["state"] == "blocked"):
        end_ns = wait["time_ns"] + wait["duration_ns"]
        assert not [time_ns for time_ns in samples if wait["time_ns"] < time_ns < end_ns]


def assert_cycles_fit(cycles, on_cpu_ns, stalled_ns):
    """QEMU counts one cycle a nanosecond, but the kernel stops the PMU at each tick and sample,
    which is slow there. Unscaled counts would be at most half, and a whole CPU's nearly double."""
    assert 0.6 * on_cpu_ns - stalled_ns < cycles < 1.2 * on_cpu_ns + stalled_ns


def test_a_hardware_group_is_read_as_one(guest, stalled_ns):
    """r11 is Arm's number for cycles, so two counters of the PMU have to agree."""
    recording = guest.record("known compete", "-F 200 -e '{cycles,r11,cpu-clock}'")
    on_cpu_ns = sum(thread["on_cpu_ns"] for thread in recording.report()["threads"])
    samples = [sample["counters"] for sample in recording.script("--state", "on-cpu")]
    cycles, clock_ns = (sum(sample[name] for sample in samples) for name in ("cycles", "cpu-clock"))
    # The median, since in the emulator a member's 32-bit counter now and then leaps.
    ratios = [sample["r11"] / sample["cycles"] for sample in samples if sample["cycles"]]
    assert statistics.median(ratios) == pytest.approx(1, rel=0.1)
    assert clock_ns == pytest.approx(on_cpu_ns, abs=0.1 * on_cpu_ns + stalled_ns())
    assert_cycles_fit(cycles, on_cpu_ns, stalled_ns())


def test_a_multiplexed_group_is_scaled_and_says_so(guest, stalled_ns):
    """Two recorders want four counters each, of seven."""
    record = "offcpu record -e '{cycles,r011,r0011,r00011}'"
    recording = guest.recording_of(
        f"""
        /bin/sleep 600 & idler=$!
        touch log
        {record} -F 10 -o other -p $idler 2>>log & other=$!
        until grep -q ^Recording log; do kill -0 $other; sleep 0.2; done
        {record} -F 250 -o data -- known compete
        """
    )
    on_cpu_ns = sum(thread["on_cpu_ns"] for thread in recording.report()["threads"])
    cycles = sum(weight for _, weight in recording.flame("--counter", "cycles"))
    assert_cycles_fit(cycles, on_cpu_ns, stalled_ns())
    assert "multiplexed" in recording.read("report", "--all")


@pytest.mark.parametrize(
    "events, words",
    [
        ("dTLB-stores", "does not support it"),
        ("{cycles,cpu-cycles,r11,r011,r0011,r00011,r000011,r0000011}", "group is too large"),
    ],
    ids=["missing", "too large"],
)
def test_what_the_pmu_cannot_do_is_refused(guest, events, words):
    [line] = guest.run(f"offcpu record -o data -e '{events}' -- true", status=1).stderr.splitlines()
    assert words in line
