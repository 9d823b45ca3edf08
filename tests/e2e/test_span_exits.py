"""--span finds the end of each call, and leaves the program's stack as it is wherever it can."""

import pytest
from harness import MS, needs_root, offcpu, record, workload
from stack_checks import SOURCES, run

pytestmark = needs_root
EXITS = workload("exits")


def spans_of(recording):
    return {span["name"]: span for span in recording.report()["spans"]}


def refusal(tmp_path, function, *command):
    arguments = ["-o", tmp_path / "refused", "--span", function, "--", *command]
    return offcpu("record", *arguments, status=1).stderr


def test_each_way_to_end_a_call(tmp_path):
    sleepers = ["early_return", "cold_piece", "switch", "tail_call", "only_a_tail_call"]
    sleepers = [f"with_{shape}" for shape in [*sleepers, "tail_call_by_pointer"]]
    functions = [*sleepers, "with_loop_at_its_entry", "empty"]
    options = [f"--span={function}" for function in functions]
    recording = record(tmp_path / "data", EXITS, "shapes", options=options)
    spans = spans_of(recording)

    assert {name: span["count"] for name, span in spans.items()} == dict.fromkeys(functions, 12)
    assert all(spans[function]["p50_ns"] >= 2 * MS for function in sleepers)
    assert not recording.report()["notes"]
    stacks = [event["stack"] for event in recording.script() if "doze" in event["stack"]]
    assert stacks and all(stack[-1] == "_start" for stack in stacks)


def test_samples_inside_a_probe_have_whole_stacks(tmp_path):
    options = ["--span", "brief", "-F", "4999"]
    recording = record(tmp_path / "data", EXITS, "busy", options=options)
    stacks = [event["stack"] for event in recording.script("--state", "on-cpu")]
    trapped = [stack for stack in stacks if "uprobe_notify_resume_[k]" in stack]

    assert len(trapped) >= 20
    assert sum("busy" in stack for stack in trapped) >= 0.98 * len(trapped)


def test_coroutines_run_on_and_their_missing_calls_are_admitted(tmp_path):
    recording = record(tmp_path / "data", workload("coroutines"), options=["--span", "yielding"])

    assert recording.stdout == "finished\n"
    assert any("coroutines" in note for note in recording.report()["notes"])
    assert "swapcontext" in refusal(tmp_path, "yielding_last", workload("coroutines"))


@pytest.fixture(scope="module")
def throws(tmp_path_factory):
    program = tmp_path_factory.mktemp("throws") / "throws"
    run("g++", "-O2", "-pthread", "-o", program, SOURCES / "parts" / "throws.cc")
    return program


def test_exceptions_and_cancellation_pass_through_a_span(tmp_path, throws):
    options = ["--span", "shop::checkout", "--span", "shop::fail", "--span", "pause"]
    spans = spans_of(record(tmp_path / "data", throws, options=options))

    assert {name: span["count"] for name, span in spans.items()} == {
        "shop::checkout": 1,
        "shop::fail": 3,
    }


def test_an_overload_that_is_refused_is_named(tmp_path, throws):
    recording = record(tmp_path / "data", throws, options=["--span", "shop::refund"])

    assert spans_of(recording)["shop::refund"]["count"] == 1
    (note,) = recording.report()["notes"]
    assert "missing" in note and "cannot probe shop::refund(long)" in note


@pytest.mark.parametrize(
    "function, cause",
    [
        ("shop::forward", "exception"),
        ("shop::linger", "it can reach pause"),
        ("qsort", "exception"),
        ("_start", "break the program"),
        ("browse", "nearest names are shop::browse"),
    ],
)
def test_what_would_break_is_refused(tmp_path, throws, function, cause):
    assert cause in refusal(tmp_path, function, throws)


@pytest.mark.parametrize(
    "spelling", ["shop::browse", "shop::browse(int)", "_ZN4shop6browseEi", "usleep"]
)
def test_spellings_of_a_function(tmp_path, throws, spelling):
    spans = spans_of(record(tmp_path / "data", throws, options=["--span", spelling]))
    assert [span["count"] for span in spans.values()] == [1]
