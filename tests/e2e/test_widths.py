"""Each function's width is the time that the program measured, whatever its rhythm."""

import statistics

import pytest
from harness import needs_root, record, truth, workload

pytestmark = needs_root
PERIODIC = workload("periodic")


def widths_of(recording, *functions):
    """As recorded, and as measured."""
    measured = truth(recording.stdout)
    return (
        {function: recording.width(function) for function in functions},
        {function: measured[function] for function in functions},
    )


def test_each_function_of_mix_has_its_measured_width(tmp_path):
    recording = record(tmp_path / "data", workload("known"), "mix")
    recorded, measured = widths_of(recording, "burn_cpu", "long_sleep", "short_sleeps")
    assert recorded == pytest.approx(measured, rel=0.02)

    (thread,) = recording.report()["threads"]
    total = sum(weight for _, weight in recording.flame())
    assert total == pytest.approx(thread["wall_ns"] / 1000, rel=0.001)
    blocked = {frame for frames, _ in recording.flame("--state", "blocked") for frame in frames}
    assert "do_nanosleep_[k]" in blocked and not [frame for frame in blocked if "bpf_" in frame]


# Each sleep and burst add up to a little under the default period, so that a steady timer ends
# the sleep and never meets the burst.
@pytest.mark.parametrize("sleep_us, work_us", [(900, 60), (650, 300)])
def test_bursts_after_sleeps_keep_their_time(tmp_path, sleep_us, work_us):
    recording = record(tmp_path / "data", PERIODIC, "bursts", str(sleep_us), str(work_us))
    recorded, measured = widths_of(recording, "brief", "steady")
    assert recorded == pytest.approx(measured, rel=0.04)


@pytest.mark.parametrize("options, period_ns", [([], 1_001_001), (["-F", "2000"], 1_000_000)])
def test_samples_do_not_fall_in_step_with_periodic_work(tmp_path, options, period_ns):
    recording = record(tmp_path / "data", PERIODIC, "spin", str(period_ns), options=options)
    recorded, measured = widths_of(recording, "first", "second")
    # In step, first() has none, half or all of the running, and not a quarter.
    assert recorded == pytest.approx(measured, abs=0.06 * sum(measured.values()))


def test_the_rate_varies_around_the_frequency_and_each_sample_has_its_own_period(tmp_path):
    options = ["-e", "cpu-clock", "-F", "1000"]
    recording = record(tmp_path / "data", PERIODIC, "spin", "1000000", options=options)
    samples = recording.script("--state", "on-cpu")
    periods = [sample["counters"]["cpu-clock"] for sample in samples]
    rates = {1e9 / period for period in periods}
    assert 749 < min(rates) < 900 and 1100 < max(rates) < 1251

    gaps = [after["time_ns"] - before["time_ns"] for before, after in zip(samples, samples[1:])]
    assert statistics.median(abs(gap / period - 1) for gap, period in zip(gaps, periods)) < 0.03
