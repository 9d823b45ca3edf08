"""CPython's own functions, threads and GIL, read from outside the process."""

import json
import re
from contextlib import suppress
from pathlib import Path

import pytest
from harness import (
    CONDA_BIN,
    MS,
    ROOT,
    Recorder,
    Target,
    needs_conda,
    needs_root,
    record,
    wait_until,
    wait_until_asleep,
)
from stack_checks import SOURCES, TRUNCATED, compile_c, holds, most_of, run, user_frames, waits

pytestmark = needs_root

PROGRAM = SOURCES / "languages" / "threads.py"
DEBIAN = Path("/usr/bin/python3")
CONDA = {
    version: ROOT / ".cache" / f"python{version}" / "bin" / "python3"
    for version in ["3.9", "3.10", "3.13", "3.14"]
} | {"3.12": CONDA_BIN / "python3"}


def on(*builds):
    marked = [pytest.param(build, marks=[needs_conda] * (build in CONDA)) for build in builds]
    return pytest.mark.parametrize("python", marked, indirect=True)


on_all = on("debian", "libpython", *CONDA)


@pytest.fixture(scope="module")
def python(request, tmp_path_factory):
    if request.param != "libpython":
        return CONDA.get(request.param, DEBIAN)
    library = run(DEBIAN, "-c", "import sysconfig; print(sysconfig.get_config_var('INSTSONAME'))")
    program = tmp_path_factory.mktemp("libpython") / "server"
    return compile_c(program, "parts/python_main.c", f"-l:{library.strip()}")


def attached(folder, python, *arguments, options=()):
    """The recording of a program that ran already, and what it measured."""
    with Target(python, PROGRAM, *arguments) as target:
        with Recorder(folder / "data", "-p", target.pid, *options) as recorder:
            target.go()
            measured = target.finish()
            return recorder.wait(), measured


def python_frames(event):
    """(function, file, line), innermost first, of an event with lines."""
    found = (re.fullmatch(r"(\S+) (.*\.py):(\d+)", frame) for frame in event["stack"])
    return [(match[1], match[2], int(match[3])) for match in found if match]


def faulthandler_stacks(path):
    frame = re.compile(r'File "(.*)", line (\d+) in (.*)')
    return [
        [
            (name.encode().decode("unicode_escape"), file, int(line))
            for file, line, name in frame.findall(block)
        ]
        for block in path.read_text().split("\n\n")
        if "Current thread" not in block
    ]


def without_classes(frames):
    return [(name.split(".")[-1], file, line) for name, file, line in frames]


def record_both_reads(path, target):
    with Recorder(path, "-p", target.pid, "--threshold", "1us") as recorder:
        target.go()
        assert target.process.stdout.readline() == "ready\n"
        wait_until_asleep(target.pid, 4)
        target.go()
        target.finish()
        return recorder.wait()


@on_all
def test_blocked_threads_agree_with_faulthandler(tmp_path, python):
    """The first recording ends before the waits do, so the recorder walks the stacks itself."""
    with Target(python, PROGRAM, "blocked", tmp_path / "dump") as target:
        wait_until_asleep(target.pid, 4)
        with Recorder(tmp_path / "before", "-p", target.pid) as recorder:
            before = recorder.stop()
        during = record_both_reads(tmp_path / "during", target)
    expected = sorted(faulthandler_stacks(tmp_path / "dump"))
    assert len(expected) == 3
    for recording, count in (before, 1), (during, 2):
        events = recording.script("--lines", "--state", "blocked", "--comm", "reader of pipe*")
        reads = [event for event in events if event["reason"] == "pipe"]
        stacks = [without_classes(python_frames(event)) for event in reads]
        assert sorted(stacks) == sorted(expected * count)
        assert {event["comm"] for event in reads} == {
            f"reader of pipe number {i}" for i in range(3)
        }

    names = {name for event in reads for name, *_ in python_frames(event)}
    assert {"Store.__init__", "Store.load", "Thread.run", "rows"} <= names
    woken = [event for event in reads if "waker" in event]
    assert len(woken) >= 3
    assert all("blocked" in [f.split()[0] for f in event["waker"]["stack"]] for event in woken)


@on_all
def test_frames_stand_in_order_among_the_native_ones(tmp_path, python):
    with Target(python, PROGRAM, "blocked", tmp_path / "dump") as target:
        wait_until_asleep(target.pid, 4)
        recording = record_both_reads(tmp_path / "data", target)
    events = recording.script("--interpreter-frames", "--comm", "reader of pipe number 0")
    stacks = [user_frames(event) for event in events if event.get("reason") == "pipe"]
    assert len(stacks) == 2
    for frames in stacks:
        short = [frame.split(".")[-1] for frame in frames]
        order = [
            "through_c_and_a_generator",
            "_PyEval_EvalFrameDefault",
            "<lambda>",
            "rows",
            "load",
        ]
        assert holds(short, "start_thread", "_PyEval_EvalFrameDefault", *order, "read"), frames
        assert "_PyEval_EvalFrameDefault" not in short[short.index("load") :], frames


@on("debian", "3.10", "3.14")
def test_functions_have_the_widths_that_they_measured(tmp_path, python):
    recording, measured = attached(tmp_path, python, "mix", options=["-F", 4000])
    assert len(measured) == 3
    for function, microseconds in measured.items():
        assert recording.width(function) == pytest.approx(microseconds, rel=0.03), function


def assert_victim_waits_for_hog(recording):
    question = ["--longest", "--comm", "victim", "--no-idle"]
    longest = max(recording.why(*question), key=lambda step: step["duration_ns"])
    assert longest["comm"] == "hog" and "hold_the_gil" in longest["stack"]
    # The main thread may get the GIL in between.
    story = " ".join(recording.read("why", *question).split())
    assert re.search(r"for the GIL .*(by|ahead in that queue,) hog ", story)


@on_all
def test_the_gil_is_one_lock_with_its_holder(tmp_path, python):
    recording, _ = attached(tmp_path, python, "gil")
    [gil] = [lock for lock in recording.report()["locks"] if lock["object"].startswith("GIL ")]
    assert gil["total_ns"] > 200 * MS
    events = recording.script("--state", "blocked")
    [hog] = {event["tid"] for event in events if event["comm"] == "hog"}
    [hold] = [e for e in events if "hold_the_gil" in e["stack"] and e["reason"] == "sleep"]
    retries = [
        event
        for event in events
        if event["comm"] == "victim"
        and event["object"] == gil["object"]
        and event.get("waker", {}).get("kind") == "timer"
        and 0 < event["time_ns"] - hold["time_ns"] < hold["duration_ns"] - event["duration_ns"]
    ]
    assert retries and {event["lock_owner_tid"] for event in retries} == {hog}
    assert_victim_waits_for_hog(recording)


@on("debian", "3.9", "3.12", "3.14")
def test_only_locks_count_as_locks(tmp_path, python):
    recording, _ = attached(tmp_path, python, "primitives")
    locks = [lock for lock in recording.report()["locks"] if not lock["object"].startswith("GIL ")]
    long_waits = [lock for lock in locks if lock["max_ns"] > 300 * MS]
    assert len(long_waits) == 2
    assert all(any(name.endswith("take") for name in lock["stack"]) for lock in long_waits)


@on("debian", "libpython")
def test_forked_workers_keep_their_names(tmp_path, python):
    recording, _ = attached(tmp_path, python, "forks")
    stacks = waits(recording)
    assert len(stacks) == 10
    assert all(
        holds(frames, "<module>", "forks", "forks.<locals>.spawn", "work") for frames in stacks
    )


@on("debian", "3.9", "3.14")
def test_very_short_threads(tmp_path, python):
    recording, _ = attached(tmp_path, python, "short_threads")
    stacks = waits(recording)
    assert len(stacks) >= most_of(100) and all("brief" in frames for frames in stacks)


@on("debian", "3.9", "3.13")
def test_a_function_where_another_lay_has_its_own_name(tmp_path, python):
    """Each is freed long before the recorder could look, and the process is gone too."""
    recording, _ = attached(tmp_path, python, "reuse")
    names = [[f for f in frames if f.startswith("sleeps_")] for frames in waits(recording)]
    assert names == [["sleeps_bb"], ["sleeps_aa"]] * 20


@on("3.9", "3.10")
def test_methods_of_one_name_have_each_its_own_class(tmp_path, python):
    with Target(python, PROGRAM, "namesakes") as target:
        with Recorder(tmp_path / "data", "-p", target.pid) as recorder:
            target.go()
            assert target.process.stdout.readline() == "ready\n"
            recording = recorder.stop()
    names = [[f for f in frames if f.endswith("nap")] for frames in waits(recording)]
    kinds = ["Plain", "Static", "OfClass", "Property", "Wrapped"]
    assert names == [*([f"{kind}.nap"] for kind in kinds), ["nap"]]


@on("3.13", "3.14")
def test_the_interpreters_frame_under_a_constructor_is_left_out(tmp_path, python):
    recording, _ = attached(tmp_path, python, "constructor")
    frames = waits(recording)[-1]
    assert frames[frames.index("constructor") + 1] == "Nap.__init__"


@on("3.14")
def test_suspended_asyncio_tasks_have_their_chains_of_awaits(tmp_path, python):
    with Target(python, PROGRAM.with_name("tasks.py")) as target:
        with Recorder(tmp_path / "data", "-p", target.pid) as recorder:
            target.go()
            measured = target.finish()
            recording = recorder.wait()
    widths = {";".join(frames[1:]): us for frames, us in recording.flame() if frames[1] == "timed"}
    sleeping_us = widths["timed;handle;rows;Store.fetch;sleep;[blocked: sleep]"]
    assert sleeping_us == pytest.approx(measured["handle"], rel=0.1)
    locked_us = widths["timed;take;_ContextManagerMixin.__aenter__;Lock.acquire;[blocked: mutex]"]
    holding_us = widths["timed;take;sleep;[blocked: sleep]"]
    assert locked_us + holding_us == pytest.approx(measured["take"], rel=0.1)
    assert len(widths) == 3


def test_a_stack_past_the_limit_keeps_its_inner_frames(tmp_path):
    recording, _ = attached(tmp_path, DEBIAN, "deep")
    whole, cut = waits(recording)
    assert whole[0] == "_start" and whole.count("descend") == 401
    assert cut[:512] == [TRUNCATED] + ["descend"] * 511 and "nanosleep" in cut[-1]


def test_a_command_that_a_shell_starts(tmp_path):
    recording = record(tmp_path / "data", "sh", "-c", f"echo | {DEBIAN} {PROGRAM} mix")
    assert len(waits(recording, "<module>", "mix", "fetch")) == 1
    assert not recording.report()["notes"]


def walker_programs(recorder):
    """How many programs the recorder has put into its arrays for tail calls."""
    infos = []
    for path in Path(f"/proc/{recorder.process.pid}/fdinfo").iterdir():
        with suppress(FileNotFoundError):
            infos.append(path.read_text())
    ids = {re.search(r"map_id:\t(\d+)", info)[1] for info in infos if "map_type:\t3\n" in info}
    assert len(ids) >= 3
    dumps = [json.loads(run("/usr/sbin/bpftool", "-j", "map", "dump", "id", id)) for id in ids]
    return sum(isinstance(entry["value"], list) for dump in dumps for entry in dump)


def test_the_walker_is_loaded_only_once_python_is_met(tmp_path):
    with Target("sh", "-c", f"echo ready; read line; exec {DEBIAN} {PROGRAM} forks") as target:
        with Recorder(tmp_path / "data", "-p", target.pid) as recorder:
            assert walker_programs(recorder) == 0
            target.go()
            assert target.process.stdout.readline() == "ready\n"
            wait_until(lambda: walker_programs(recorder) == 3)
            target.go()
            target.finish()
            recording = recorder.wait()
    assert len(waits(recording, "<module>", "forks", "work")) == 10


def test_in_a_container(tmp_path):
    """Its Python is at a path that only the container has."""
    (tmp_path / "bin").mkdir()
    copy = tmp_path / "bin" / DEBIAN.resolve().name
    script = f"mount -t tmpfs none {copy.parent}; cp {DEBIAN} {copy}; exec {copy} {PROGRAM} gil"
    with Target("unshare", "--mount", "--pid", "--fork", "--kill-child", "sh", "-c", script) as box:
        with Recorder(tmp_path / "data", "-p", box.pid) as recorder:
            box.go()
            box.finish()
            recording = recorder.wait()
    assert not copy.exists()
    assert recording.width("hold_the_gil", "--comm", "hog") > 550_000
    assert_victim_waits_for_hog(recording)


def test_an_unknown_version_has_native_frames_and_one_note(tmp_path):
    source = tmp_path / "future.c"
    source.write_text(
        "#include <unistd.h>\n"
        "const unsigned long Py_Version = 0x036300f0;\n"
        "char PyCode_Type[512], _PyRuntime[4096];\n"
        "int main(void) { fork(); usleep(100000); return 0; }\n"
    )
    recording = record(tmp_path / "data", compile_c(tmp_path / "python3.99", source))
    [note] = recording.report()["notes"]
    assert "python3.99 is not CPython 3.9 to 3.14" in note
    assert len(waits(recording, "_start", "main")) == 2


def test_a_wait_that_outlasts_the_interpreter_keeps_its_frames(tmp_path):
    program = """
import os, threading
def stay():
    os.read(os.pipe()[0], 1)
threading.Thread(target=stay, name="daemon", daemon=True).start()
print("ready", flush=True)
input()
"""
    with Target(DEBIAN, "-c", program) as target:
        wait_until_asleep(target.pid, 2)
        with Recorder(tmp_path / "data", "-p", target.pid) as recorder:
            target.go()
            target.finish()
            recording = recorder.wait()
    events = recording.script("--comm", "daemon", "--state", "blocked")
    longest = max(events, key=lambda wait: wait["duration_ns"])
    assert holds(user_frames(longest), "Thread.run", "stay", "read")
