"""--budget lowers the sampling rates, and the answers stay right."""

import re

import pytest
from harness import needs_root, offcpu, record, truth, workload

PERIODIC, SHORT_SLEEPS = workload("periodic"), workload("short_sleeps")
FULL_PERIOD_NS = 1_001_001


def rates_of(recording):
    lines = re.findall(r" DETAIL (.*)", recording.read("dump"))
    return [{k: int(v) for k, v in re.findall(r"(\w+)=(\d+)", line)} for line in lines]


@pytest.mark.parametrize(
    "options, complaint",
    [
        (["--budget", "0"], "not between 0.01% and 100%"),
        (["--budget", "101%"], "not between 0.01% and 100%"),
        (["--budget", "1ms"], "not a percentage"),
        (["--budget", "-1"], "not a percentage"),
        (["--budget", "2", "-F", "99"], "give only one"),
        (["--budget", "2", "-c", "100000"], "give only one"),
    ],
)
def test_a_wrong_budget_is_refused(options, complaint):
    assert complaint in offcpu("record", *options, "--", "true", status=2).stderr


@needs_root
@pytest.mark.parametrize(
    "options, budget",
    [([], 0.01), (["--budget", "2"], 0.02), (["--budget", " 2.0 %"], 0.02), (["-F", "99"], 0)],
)
def test_the_budget_is_recorded(tmp_path, options, budget):
    sampling = record(tmp_path / "data", "true", options=options).report()["sampling"]
    assert sampling["budget"] == budget
    assert sampling["interrupt_ns"] > 0


@needs_root
def test_a_busy_program_is_sampled_within_the_budget(tmp_path):
    options = ["--budget", "0.05%", "-e", "cpu-clock"]
    recording = record(tmp_path / "data", PERIODIC, "spin", "1000000", options=options)
    report, samples = recording.report(), recording.script("--state", "on-cpu")
    lowered_ns = next(
        r["time_ns"] for r in rates_of(recording) if r["sample_period_ns"] > FULL_PERIOD_NS
    )
    early = [sample for sample in samples if sample["time_ns"] < lowered_ns]
    late = samples[len(early) :]

    assert len(early) >= 50
    # One CPU's budget, since the program has one thread; and its last sample may be the first.
    left_ns = report["start_ns"] + report["duration_ns"] - lowered_ns
    assert (len(late) - 2) * report["sampling"]["interrupt_ns"] < 0.0005 * left_ns
    assert report["sampling"]["on_cpu_period"]["max_ns"] > FULL_PERIOD_NS
    assert re.search(r"running at 999 to \d+ Hz.*0\.05%", recording.read("report", "--all"), re.S)
    (thread,) = report["threads"]
    flame_us = sum(weight for _, weight in recording.flame("--state", "on-cpu"))
    assert flame_us == pytest.approx(thread["on_cpu_ns"] / 1000, rel=0.001)


@needs_root
def test_a_fixed_rate_stays(tmp_path):
    recording = record(tmp_path / "data", PERIODIC, "spin", "1000000", options=["-F", "4000"])
    periods = recording.report()["sampling"]["on_cpu_period"]
    assert periods == {"min_ns": 250_000, "max_ns": 250_000}


@needs_root
@pytest.mark.parametrize("pattern", ["phases", "rare", "bursts"])
def test_the_callers_of_short_waits_keep_their_shares(tmp_path, pattern):
    recording = record(tmp_path / "data", SHORT_SLEEPS, pattern)
    slept_us = truth(recording.stdout)

    for caller in "one", "other":
        allowed_us = 0.035 * sum(slept_us.values())
        assert recording.width(caller) == pytest.approx(slept_us[caller], abs=allowed_us)


@needs_root
def test_few_samples_of_short_waits_have_their_weight_and_their_error(tmp_path):
    options = ["--budget", "0.02", "--threshold", "1s"]
    recording = record(tmp_path / "data", SHORT_SLEEPS, "phases", options=options)
    report, slept_us = recording.report(), truth(recording.stdout)
    assert report["sampling"]["wait_period"]["max_ns"] > 5 * FULL_PERIOD_NS

    # As the kernel weighed them, before any scaling to the totals.
    weights = re.findall(r" SHORT_WAIT .* weight_ns=(\d+)", recording.read("dump"))
    (thread,) = report["threads"]
    assert sum(map(int, weights)) == pytest.approx(
        thread["wall_ns"] - thread["on_cpu_ns"],
        rel=0.1,
        abs=8 * report["sampling"]["wait_period"]["max_ns"],
    )
    # What one caller has too much the other lacks, and that may have no sample and so no row.
    error_ns = max(row["error_ns"] for row in report["waits"])
    allowed_ns = 2 * error_ns + report["stacks"]["unsampled_ns"]
    for caller in "one", "other":
        assert recording.width(caller) == pytest.approx(slept_us[caller], abs=allowed_ns / 1000)
    assert re.search(r"\d m?s \+-\d+%", recording.read("report", "--all"))
