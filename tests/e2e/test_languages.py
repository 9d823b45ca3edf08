"""C++, Rust, Go and the runtimes that generate code."""

import os
from contextlib import contextmanager
from pathlib import Path

import pytest
from harness import (
    BUILD,
    CONDA_BIN,
    Recorder,
    Recording,
    Target,
    needs_conda,
    needs_root,
    offcpu,
    record,
    wait_until,
    workload,
)
from stack_checks import (
    SOURCES,
    TRUNCATED,
    assert_whole,
    mentions,
    run,
    user_frames,
    waits,
    whole_share,
)

pytestmark = needs_root
LANGUAGES = SOURCES / "languages"
SECONDS = 0.4
NODE_FLAGS = ["--perf-basic-prof", "--interpreted-frames-native-stack"]


def assert_waits_in(recording, *parts):
    stacks = [user_frames(e) for e in recording.script() if e["state"] == "blocked"]
    found = [frames for frames in stacks if mentions(frames, *parts)]
    assert found, set(map(tuple, stacks))
    assert not any(TRUNCATED in frames for frames in found), found
    assert whole_share(recording) > 0.95


def record_runtime(tmp_path, *command):
    recording = record(tmp_path / "data", *command, cwd=tmp_path)
    Path(f"/tmp/perf-{recording.report()['threads'][0]['pid']}.map").unlink(missing_ok=True)
    return recording


def test_cpp(tmp_path):
    run("g++", "-pthread", "-o", tmp_path / "service", LANGUAGES / "service.cc")
    recording = record(tmp_path / "data", tmp_path / "service", SECONDS)
    assert_waits_in(recording, "main", "shop::serve", "shop::Store<std::", "nanosleep")


@pytest.mark.parametrize("mangling", ["legacy", "v0"])
def test_rust(tmp_path, mangling):
    flags = ["-O", "-Z", "unstable-options", "-C", f"symbol-mangling-version={mangling}"]
    program, unstable = tmp_path / "service", {**os.environ, "RUSTC_BOOTSTRAP": "1"}
    run("rustc", "--edition=2021", *flags, "-o", program, LANGUAGES / "service.rs", env=unstable)
    recording = record(tmp_path / "data", program, SECONDS)
    assert_waits_in(recording, "service::shop::serve", "service::shop::save", "nanosleep")
    assert recording.width("service::shop::save") > 0


@pytest.mark.parametrize(
    "flags",
    [["-ldflags=-s -w"], ["-buildmode=pie", "-ldflags=-s -w -linkmode=external"]],
    ids=["internal", "external pie"],
)
def test_stripped_go(tmp_path, flags):
    program = tmp_path / "service"
    environment = {"GOCACHE": str(BUILD.resolve() / "go-cache"), **os.environ}
    run("go", "build", *flags, "-o", program, LANGUAGES / "service.go", env=environment)
    recording = record(tmp_path / "data", program, SECONDS)
    assert_waits_in(
        recording, "runtime.goexit", "main.serve", "main.(*store).save", "main.inlined", "Nanosleep"
    )
    refused = offcpu("record", "-o", tmp_path / "no", "--span", "main.parse", program, 1, status=1)
    assert "Go program" in refused.stderr


@pytest.mark.parametrize("node", ["node", pytest.param(CONDA_BIN / "node", marks=needs_conda)])
def test_node_with_a_perf_map_has_each_function_once(tmp_path, node):
    recording = record_runtime(tmp_path, node, *NODE_FLAGS, LANGUAGES / "service.mjs", SECONDS)
    assert_waits_in(recording, "_start", "serve", "save", "FutexEmulation::Wait")
    assert all(sum("save" in frame for frame in frames) < 2 for frames in waits(recording))


@needs_conda
def test_python_with_its_trampolines(tmp_path):
    command = [CONDA_BIN / "python3", "-X", "perf", LANGUAGES / "service.py", SECONDS]
    recording = record_runtime(tmp_path, *command)
    assert_waits_in(recording, "_start", "<module>", "serve", "save", "nanosleep")
    assert not any(mentions(frames, "py::") for frames in waits(recording))


@pytest.mark.parametrize(
    "library, advice",
    [("libcoreclr.so", ".NET has no perf map"), ("libjvm.so", "not HotSpot 17, 21 or 25")],
)
def test_a_runtime_that_cannot_be_read_gets_one_note(tmp_path, library, advice):
    run("gcc", "-shared", "-o", tmp_path / library, "-x", "c", "-", input="int f() { return 0; }")
    recording = record(tmp_path / "data", "env", f"LD_PRELOAD={tmp_path / library}", "sleep", 0.2)
    assert " ".join(recording.read("report").split()).count(advice) == 1
    assert whole_share(recording) > 0.95


@contextmanager
def generating(tmp_path, *options, mode="generate"):
    """Records `lives generate` in a container. Yields it, its map's path and the recorder."""
    script = f"exec 3<{workload('lives')}; mount -t tmpfs none /tmp; exec /proc/self/fd/3 {mode}"
    with Target(
        "unshare", "--mount", "--pid", "--fork", "--kill-child", "sh", "-c", script
    ) as target:
        pid = int(Path(f"/proc/{target.pid}/task/{target.pid}/children").read_text())
        with Recorder(tmp_path / "data", "-p", pid, *options) as recorder:
            yield target, Path(f"/proc/{pid}/root/tmp/perf-1.map"), recorder


def generated_names(recording):
    stacks = waits(recording)
    assert_whole(stacks, 2, "generate", "called_back", "nap")
    return [frames[frames.index("generate_calls_of") + 1] for frames in stacks]


def test_a_map_in_a_container_that_grows(tmp_path):
    with generating(tmp_path) as (target, perf_map, recorder):
        for name in ["first piece", "second piece"]:
            with perf_map.open("ab") as out:
                address = target.process.stdout.readline().strip()
                out.write(b"\xff\0damaged\r\n" + f"{address} 40 {name}\r\n".encode())
            target.go()
        assert generated_names(recorder.wait()) == ["first piece", "second piece"]


def test_a_wait_from_earlier_files_gets_the_name_that_comes_late(tmp_path):
    def next_file():
        number = len(list(tmp_path.glob("data.*"))) + 2
        wait_until(lambda: len(list(tmp_path.glob("data.*"))) >= number)
        return Recording(max(tmp_path.glob("data.*")))

    with generating(tmp_path, "--rotate", "100ms", mode="generate_and_linger") as running:
        target, perf_map, _ = running
        address = target.process.stdout.readline().strip()
        target.go()
        wait_until(lambda: next_file().width("linger"))
        assert "[jit]+0x" in next_file().read("flame")
        perf_map.write_text(f"{address} 40 latecomer\n")

        assert any(next_file().width("latecomer") for _ in range(20))


@pytest.mark.parametrize("impostor", ["fifo", "link", "foreign", "stale"])
def test_something_else_in_the_place_of_the_map(tmp_path, impostor):
    with generating(tmp_path) as (target, perf_map, recorder):
        draft = perf_map.with_name("draft")
        draft.write_text(f"{target.process.stdout.readline().strip()} 80 wrong\n")
        if impostor == "fifo":
            os.mkfifo(perf_map)
        elif impostor == "link":
            perf_map.symlink_to("draft")
        else:
            os.chown(draft, 12345, 12345) if impostor == "foreign" else os.utime(draft, (1, 1))
            draft.rename(perf_map)
        target.go()
        target.go()
        assert [name[:8] for name in generated_names(recorder.wait())] == 2 * ["[jit]+0x"]
