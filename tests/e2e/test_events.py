"""-e, -c and -F on this machine's kernel. tests/matrix has the tests that need a PMU."""

import os
import resource
import subprocess
from pathlib import Path

import pytest
from harness import MS, Recorder, Target, needs_root, offcpu, record, truth, workload

KNOWN = workload("known")
BY_FAULTS = ("--counter", "page-faults")
# A sample has all faults since the one before, so the budget must not space them out.
FULL_RATE = ("-F", "999")
RATE_LIMIT = Path("/proc/sys/kernel/perf_event_max_sample_rate")


def on_one_cpu():
    os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})


def samples_of(recording):
    return recording.script("--state", "on-cpu")


@pytest.fixture(scope="module")
def faults(tmp_path_factory):
    path = tmp_path_factory.mktemp("faults") / "data"
    return record(path, KNOWN, "faults", options=["-e", "{cpu-clock,page-faults}", *FULL_RATE])


@needs_root
def test_a_group_charges_faults_to_the_function_that_makes_them(faults):
    made = truth(faults.stdout)["touch_pages"]
    assert faults.width("touch_pages", *BY_FAULTS) == pytest.approx(made, rel=0.05)
    assert faults.width("burn_cpu", *BY_FAULTS) < made / 100


@needs_root
def test_each_sample_has_every_counter_of_the_group(faults):
    samples = samples_of(faults)
    assert {tuple(sample["counters"]) for sample in samples} == {("cpu-clock", "page-faults")}
    [thread] = faults.report()["threads"]
    counted_ns = sum(sample["counters"]["cpu-clock"] for sample in samples)
    assert counted_ns == pytest.approx(thread["on_cpu_ns"], rel=0.05)


@needs_root
def test_increases_never_include_a_neighbours(tmp_path):
    """The target makes no faults, and takes turns on its CPU with a program that makes many."""
    with Target(KNOWN, "compete", "--wait", preexec_fn=on_one_cpu) as target:
        options = ["-p", target.pid, "-e", "{cpu-clock,page-faults}"]
        with Recorder(tmp_path / "data", *options) as recorder:
            target.go()
            neighbour = subprocess.run(
                [KNOWN, "faults"], preexec_fn=on_one_cpu, capture_output=True, text=True
            )
            target.finish()
            samples = samples_of(recorder.wait())
    assert truth(neighbour.stdout)["touch_pages"] == 200_000
    assert len(samples) > 50
    assert sum(sample["counters"]["page-faults"] for sample in samples) < 100


@needs_root
def test_increases_go_to_the_right_thread_of_the_target(tmp_path):
    script = f"{KNOWN} compete & {KNOWN} faults; wait"
    options = ["-e", "{cpu-clock,page-faults}", *FULL_RATE]
    recording = record(
        tmp_path / "data", "sh", "-c", script, options=options, preexec_fn=on_one_cpu
    )
    made = truth(recording.stdout)["touch_pages"]
    assert recording.width("touch_pages", *BY_FAULTS) == pytest.approx(made, rel=0.05)
    assert recording.width("spinner", *BY_FAULTS) < 100


@needs_root
def test_a_period_samples_every_so_many_events(tmp_path):
    options = ["-e", "page-faults", "-c", "100"]
    recording = record(tmp_path / "data", KNOWN, "faults", options=options)
    made = truth(recording.stdout)["touch_pages"]
    samples = [sample for sample in samples_of(recording) if "touch_pages" in sample["stack"]]
    assert recording.report()["sampling_event"] == "page-faults"
    assert len(samples) == pytest.approx(made / 100, rel=0.05)
    assert recording.width("touch_pages", *BY_FAULTS) == pytest.approx(made, rel=0.05)


@needs_root
@pytest.mark.parametrize("rate", [["-F", "200"], ["-c", "5000000"]])
def test_frequency_and_period_set_the_number_of_samples(tmp_path, rate):
    recording = record(tmp_path / "data", KNOWN, "compete", options=["-e", "cpu-clock", *rate])
    on_cpu_ns = sum(thread["on_cpu_ns"] for thread in recording.report()["threads"])
    assert len(samples_of(recording)) == pytest.approx(on_cpu_ns / (5 * MS), rel=0.3)


@needs_root
@pytest.mark.parametrize("modifier, in_kernel", [("u", False), ("k", True)])
def test_a_modifier_keeps_to_one_side(tmp_path, modifier, in_kernel):
    recording = record(tmp_path / "data", KNOWN, "faults", options=["-e", f"cpu-clock:{modifier}"])
    innermost = [sample["stack"][0] for sample in samples_of(recording)]
    assert {frame.endswith("_[k]") for frame in innermost} == {in_kernel}


@needs_root
@pytest.mark.parametrize(
    "options, joined",
    [
        (["-e", " { CPU-Clock , page_faults } "], False),
        (["-e", "cpu-clock,page-faults"], True),
        (["-e", "cpu-clock", "-e", "page-faults"], True),
    ],
)
def test_spellings_of_a_group_open_the_same_events(faults, tmp_path, options, joined):
    recording = record(tmp_path / "data", "true", options=[*options, *FULL_RATE])
    assert recording.read("evlist", "-v") == faults.read("evlist", "-v")
    assert ("form one group" in recording.stderr) == joined


@needs_root
def test_only_the_default_falls_back_and_says_so(tmp_path):
    asked = offcpu("record", "-o", tmp_path / "asked", "-e", "cycles", "--", "true", status=None)
    default = record(tmp_path / "default", "true")
    if asked.returncode == 0:
        assert default.report()["sampling_event"] == "cycles"
    else:
        assert asked.returncode == 1 and "cannot open the event cycles" in asked.stderr
        assert not (tmp_path / "asked").exists()
        assert default.report()["sampling_event"] == "cpu-clock"
        assert "cannot sample cycles, so using cpu-clock" in default.stderr


@pytest.mark.parametrize(
    "options, words",
    [
        (["-e", "cylces"], "did you mean cycles?"),
        (["-e", "{cpu-clock,page-faults"], "expected ',' or '}'"),
        (["-e", "cpu-clock:z"], "unknown modifier"),
        (["-e", "{r1,r2,r3,r4,r5}", "-e", "{r6,r7,r8,r9}"], "at most 8"),
        (["-F", "99", "-c", "100000"], "give only one"),
        (["-e", "cpu-clock", "-c", "1"], "least period is 10000"),
    ],
)
def test_a_mistake_gets_one_line_and_runs_nothing(tmp_path, options, words):
    done = offcpu("record", *options, "--", "touch", "ran", status=2, cwd=tmp_path)
    [line] = done.stderr.splitlines()
    assert words in line
    assert list(tmp_path.iterdir()) == []


def test_a_frequency_over_the_limit_names_the_limit(tmp_path):
    limit = int(RATE_LIMIT.read_text())
    done = offcpu("record", "-F", limit + 1, "--", "true", status=2, cwd=tmp_path)
    assert f"limit of {limit} Hz" in done.stderr


@needs_root
def test_too_few_descriptors_are_named_wherever_they_run_out(tmp_path):
    group = "{cpu-clock,cs,faults,minor-faults,major-faults,migrations}"
    for limit in range(8, 10_000, 3 * os.cpu_count()):
        done = offcpu(
            *("record", "-e", group, "--", "true"),
            status=None,
            cwd=tmp_path,
            preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (limit, limit)),
        )
        if done.returncode == 0:
            break
        assert done.returncode == 1 and "too many open files" in done.stderr.lower(), limit
    assert done.returncode == 0 and limit > 8
