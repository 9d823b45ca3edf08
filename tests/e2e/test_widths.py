"""Each function's width is the time that the program measured, whatever its rhythm."""

import statistics

import pytest
from harness import MS, needs_root, record, truth, workload

pytestmark = needs_root
PERIODIC = workload("periodic")


def assert_widths(recording, functions, stalled_ns, share_of_own=0, share_of_all=0):
    """No sample is taken while the machine stands still, so that time may go to any function."""
    measured = truth(recording.stdout)
    common_us = share_of_all * sum(measured.values()) + stalled_ns / 1000
    for function in functions:
        slack_us = share_of_own * measured[function] + common_us
        assert recording.width(function) == pytest.approx(measured[function], abs=slack_us)


def test_each_function_of_mix_has_its_measured_width(tmp_path, stalled_ns):
    recording = record(tmp_path / "data", workload("known"), "mix")
    functions = ["burn_cpu", "long_sleep", "short_sleeps"]
    assert_widths(recording, functions, stalled_ns(), share_of_own=0.02)

    (thread,) = recording.report()["threads"]
    total = sum(weight for _, weight in recording.flame())
    assert total == pytest.approx(thread["wall_ns"] / 1000, rel=0.001)
    blocked = {frame for frames, _ in recording.flame("--state", "blocked") for frame in frames}
    assert "do_nanosleep_[k]" in blocked and not [frame for frame in blocked if "bpf_" in frame]


# Each sleep and burst add up to a little under the default period, so that a steady timer ends
# the sleep and never meets the burst.
@pytest.mark.parametrize("sleep_us, work_us", [(900, 60), (650, 300)])
def test_bursts_after_sleeps_keep_their_time(tmp_path, sleep_us, work_us, stalled_ns):
    recording = record(tmp_path / "data", PERIODIC, "bursts", str(sleep_us), str(work_us))
    assert_widths(recording, ["brief", "steady"], stalled_ns(), share_of_own=0.04)


@pytest.mark.parametrize("options, period_ns", [([], 1_001_001), (["-F", "2000"], 1_000_000)])
def test_samples_do_not_fall_in_step_with_periodic_work(tmp_path, options, period_ns, stalled_ns):
    recording = record(tmp_path / "data", PERIODIC, "spin", str(period_ns), options=options)
    # In step, first() has none, half or all of the running, and not a quarter.
    assert_widths(recording, ["first", "second"], stalled_ns(most_ns=300 * MS), share_of_all=0.06)


def test_the_rate_varies_around_the_frequency_and_each_sample_has_its_own_period(tmp_path):
    options = ["-e", "cpu-clock", "-F", "1000"]
    recording = record(tmp_path / "data", PERIODIC, "spin", "1000000", options=options)
    samples = recording.script("--state", "on-cpu")
    periods = [sample["counters"]["cpu-clock"] for sample in samples]
    rates = {1e9 / period for period in periods}
    assert 749 < min(rates) < 900 and 1100 < max(rates) < 1251

    gaps = [after["time_ns"] - before["time_ns"] for before, after in zip(samples, samples[1:])]
    assert statistics.median(abs(gap / period - 1) for gap, period in zip(gaps, periods)) < 0.03
