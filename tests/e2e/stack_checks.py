"""Builds variants of the workloads, and looks for frames in what was recorded."""

import subprocess

from harness import ROOT

SOURCES = ROOT / "tests" / "workloads"
TRUNCATED = "[truncated]"
CHAIN = ["chain", "outer", "inner", "nap", "nanosleep"]
PLUGIN_FRAME_SIZES = {"small": 200, "large": 1000}


def run(*command, **kwargs):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, **kwargs)
    assert done.returncode == 0, done.stderr
    return done.stdout


def compile_c(output, source, *flags):
    run("gcc", "-O2", "-fomit-frame-pointer", "-pthread", "-o", output, SOURCES / source, *flags)
    return output


def compile_plugins(folder):
    """Libraries with different frames at the same addresses."""
    return [
        compile_c(
            folder / name, "parts/plugin.c", "-shared", f"-DNAME={name}", f"-DFRAME_SIZE={size}"
        )
        for name, size in PLUGIN_FRAME_SIZES.items()
    ]


def build_id(path):
    return run("readelf", "-n", path).split("Build ID: ")[1].split()[0]


def user_frames(event):
    """Outermost first."""
    return [name for name in reversed(event["stack"]) if not name.endswith("_[k]")]


def waits(recording, *through):
    """The user stacks of the waits in a sleep that pass through these functions."""
    events = (e for e in recording.script() if e["state"] == "blocked" and e["reason"] == "sleep")
    return [frames for frames in map(user_frames, events) if holds(frames, *through)]


def holds(frames, *names):
    """Whether the names come in this order, with or without others between."""
    rest = iter(frames)
    return all(name in rest for name in names)


def mentions(frames, *parts):
    """The same for parts of names."""
    rest = iter(frames)
    return all(any(part in name for name in rest) for part in parts)


def assert_whole(stacks, count, *through):
    assert len(stacks) == count > 0, stacks
    for frames in stacks:
        assert frames[0] == "_start" and holds(frames, "main", *through), frames


def most_of(count):
    """On a busy machine, a nap of 2 ms may be over before its thread gets to block."""
    return count * 3 // 4


def assert_brief_naps(recording, count, function):
    stacks = waits(recording, function)
    assert most_of(count) <= len(stacks) <= count
    assert_whole(stacks, len(stacks), function, "nap")


def whole_share(recording):
    return recording.report()["stacks"]["whole_share"]
