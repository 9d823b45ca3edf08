"""Stacks are whole, whatever built the program and whatever it does with its stack."""

import platform
import re
import signal
from collections import Counter
from itertools import groupby

import pytest
from harness import Recorder, Target, needs_root, record, wait_until_asleep, workload
from stack_checks import (
    CHAIN,
    SOURCES,
    TRUNCATED,
    assert_whole,
    compile_c,
    holds,
    mentions,
    most_of,
    run,
    user_frames,
    waits,
)

pytestmark = needs_root
SHAPES = workload("shapes")
NO_TABLES = ["-fno-asynchronous-unwind-tables", "-fno-unwind-tables"]


@pytest.mark.parametrize(
    "flags",
    [
        ["-static"],
        ["-static-pie"],
        ["-no-pie"],
        ["-fuse-ld=lld"],
        ["-fuse-ld=gold"],
        ["-Wl,--build-id=none", "-Wl,-z,noseparate-code"],
        [*NO_TABLES, "-g"],  # .debug_frame
        [*NO_TABLES, "-fno-omit-frame-pointer"],
        NO_TABLES,
    ],
    ids=" ".join,
)
def test_each_way_to_build(tmp_path, flags):
    program = compile_c(tmp_path / "shapes", "shapes.c", *flags)
    recording = record(tmp_path / "data", program, "interrupted")
    assert_whole(waits(recording), 2, "interrupted", "raise", "handler", *CHAIN)


@pytest.mark.parametrize(
    "mode",
    [["large", 60], ["large", 900], ["large", 3000], ["realigned", 1000], ["absent"]],
    ids=str,
)
def test_unusual_frames(tmp_path, mode):
    assert_whole(waits(record(tmp_path / "data", SHAPES, *mode)), 2, mode[0], *CHAIN)


def test_a_stack_past_the_size_limit_is_marked(tmp_path):
    options = ["--stack-size", "64K"]
    first = waits(record(tmp_path / "data", SHAPES, "heavy", 20, options=options, input="\n"))[0]
    assert first[0] == TRUNCATED and holds(first, "wide", "wide", "nap")


def test_large_stacks_are_whole_and_do_not_fill_the_ring(tmp_path):
    with Target(SHAPES, "heavy", 50) as target:
        # Stopped, it teaches no rules: 80 copies of 500 KiB must fit a ring of 2 MiB.
        with Recorder(tmp_path / "data", "-p", target.pid, "-m", "512") as recorder:
            recorder.process.send_signal(signal.SIGSTOP)
            target.go()
            target.finish()
            recorder.process.send_signal(signal.SIGCONT)
            recording = recorder.wait()
    assert recording.report()["lost"]["ring_full"] == 0
    for caller in "first", "second":
        stacks = waits(recording, caller)
        assert most_of(40) <= len(stacks) <= 40
        assert_whole(stacks, len(stacks), caller, *50 * ["wide"], "nap")


def test_depth(tmp_path):
    def stacks(depth, *options):
        return waits(record(tmp_path / "data", SHAPES, "deep", depth, options=options))

    assert_whole(stacks(500), 2, "deep", *500 * ["recurse"], "nap")
    assert_whole(stacks(2000), 2, "deep", *2000 * ["recurse"], "nap")
    assert [frames[:2] for frames in stacks(2500)] == 2 * [[TRUNCATED, "recurse"]]
    assert_whole(stacks(2500, "--max-frames", 4096), 2, "deep", *2500 * ["recurse"], "nap")


@pytest.mark.parametrize("depth", [3, 400])
def test_callers_that_differ_only_far_up(tmp_path, depth):
    stacks = waits(record(tmp_path / "data", SHAPES, "twins", depth))
    callers = Counter(frames[frames.index("twins") + 1] for frames in stacks)
    assert most_of(10) <= callers["left"] <= 10 and most_of(20) <= callers["right"] <= 20


def test_a_coroutine_ends_where_it_began(tmp_path):
    stacks = waits(record(tmp_path / "data", SHAPES, "coroutine"), *CHAIN)
    assert [frames.index("chain") for frames in stacks] == [1, 1]
    assert TRUNCATED not in stacks[0]


def samples(recording):
    """Without those that catch the process after it has given up its memory."""
    return [frames for frames in map(user_frames, recording.script("--state", "on-cpu")) if frames]


def test_the_vdso(tmp_path):
    stacks = samples(record(tmp_path / "data", SHAPES, "read_clock"))
    inside = [frames for frames in stacks if "vdso" in frames[-1] or "__kernel_" in frames[-1]]
    assert len(inside) > 10
    assert_whole(inside, len(inside), "read_clock")
    assert "clock_gettime" in Counter(frames[-1] for frames in inside).most_common(1)[0][0]


@pytest.mark.parametrize("linker", ["bfd", "lld"])
def test_plt_stubs(tmp_path, linker):
    flags = [f"-fuse-ld={linker}", "-fno-pie", "-no-pie", "-Wl,-z,lazy"]
    program = compile_c(tmp_path / "shapes", "shapes.c", *flags)
    stacks = samples(record(tmp_path / "data", program, "spin_in_stub", status=signal.SIGVTALRM))
    inside = [frames for frames in stacks if frames[-2:] == ["spin_in_stub", "getppid@plt"]]
    assert len(inside) > 10
    assert_whole(inside, len(inside))


def test_the_dynamic_loader_before_main(tmp_path):
    source = tmp_path / "early.c"
    source.write_text(
        "#include <unistd.h>\n__attribute__((constructor)) void early(void) { usleep(20000); }\n"
    )
    library = compile_c(tmp_path / "early.so", source, "-shared", "-fno-optimize-sibling-calls")
    recording = record(tmp_path / "data", "env", f"LD_PRELOAD={library}", "true")
    [frames] = waits(recording, "early", "usleep")
    assert TRUNCATED not in frames


@pytest.mark.skipif(platform.machine() != "x86_64", reason="the program is x86 assembly")
def test_a_32_bit_process_is_marked(tmp_path):
    run(
        "gcc",
        "-m32",
        "-nostdlib",
        "-static",
        "-o",
        tmp_path / "sleep32",
        SOURCES / "parts/sleep32.s",
    )
    events = record(tmp_path / "data", tmp_path / "sleep32").script()
    longest = max((e for e in events if e["state"] == "blocked"), key=lambda e: e["duration_ns"])
    assert user_frames(longest) == ["[32-bit process]"]
    assert mentions(longest["stack"], "nanosleep")


def test_blocked_threads_agree_with_eu_stack(tmp_path):
    with Target(SHAPES, "stuck") as target:
        wait_until_asleep(target.pid, 4)
        with Recorder(tmp_path / "data", "-p", target.pid, "-d", "0.2") as recorder:
            ours = {e["tid"]: user_frames(e) for e in recorder.wait().script()}
        listing = run("eu-stack", "--inlines", "-p", target.pid, env={"PATH": "/usr/bin"})
    own_functions = set(run("nm", "--just-symbols", "--defined-only", SHAPES).split())
    threads = re.findall(r"TID (\d+):\n((?:#.*\n)+)", listing)
    assert len(threads) == len(ours) == 4
    for tid, lines in threads:
        places = [tuple((line.split() + [""])[1:3]) for line in reversed(lines.splitlines())]
        # eu-stack lists a function twice where GCC has inlined a piece of it back into it.
        theirs = [name for (_, name), _ in groupby(places)]
        # The two pick different aliases in the C library, so only the places of those count.
        assert [name if name in own_functions else "libc" for name in ours[int(tid)]] == [
            name if name in own_functions else "libc" for name in theirs
        ]
