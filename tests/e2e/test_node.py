"""JavaScript frames, read from a Node.js that was started with no flag for it."""

import json
import re
from pathlib import Path

import pytest
from harness import CONDA_BIN, Recorder, Target, needs_conda, needs_root, record, wait_until_asleep
from stack_checks import SOURCES, run

pytestmark = needs_root
SCRIPTS = SOURCES / "node"
NODE_24 = CONDA_BIN / "node"
NODES = [pytest.param("node", id="system"), pytest.param(NODE_24, marks=needs_conda, id="24")]
each_node = pytest.mark.parametrize("node", NODES)
LOCATED = re.compile(r"(.*) ((?:file|node):\S+):(\d+)")


def javascript_frames(stack):
    """[name, file, line] as V8 gives them, innermost first."""
    found = filter(None, map(LOCATED.fullmatch, stack))
    return [[None if m[1].startswith("(anonymous ") else m[1], m[2], int(m[3])] for m in found]


def assert_agrees(recording, expected, count):
    stacks = [e["stack"] for e in recording.script("--lines", "--state", "blocked")]
    reads = [frames for frames in map(javascript_frames, stacks) if frames]
    reads = [frames[1:] for frames in reads if frames[0][0] == "readSync"]
    assert len(reads) >= count, stacks
    assert all(frames == [frame for frame in expected if frame[1]] for frames in reads), reads


def wait_until_reading(target):
    expected = json.loads(target.process.stdout.readline())
    wait_until_asleep(target.pid, len(list(Path(f"/proc/{target.pid}/task").iterdir())))
    return expected


@pytest.mark.parametrize(
    "node, tier",
    [
        pytest.param(*node.values, tier, marks=node.marks, id=f"{node.id}-{tier}")
        for node in NODES
        for tier in ["Interpreter", "Baseline", "Maglev", "Function"]
        if tier != "Maglev" or node.id == "24"
    ],
)
def test_stacks_agree_with_v8s_own(tmp_path, node, tier):
    with Target(node, "--allow-natives-syntax", SCRIPTS / "tiers.mjs", tier) as target:
        expected = wait_until_reading(target)
        assert [frame[0] for frame in expected[:3]] == ["読む", "load", "Café"]
        expected[1][0] = "Café.load"
        with Recorder(tmp_path / "data", "-p", target.pid, "--threshold", "1us") as recorder:
            for _ in range(3):
                target.go()
                assert target.process.stdout.readline() == "ready\n"
                wait_until_reading(target)
            recording = recorder.stop()
    assert_agrees(recording, expected, 4)
    is_inlined = re.search(r"routes\.order \(inlined\)", recording.read("script"))
    assert bool(is_inlined) == (tier in ["Maglev", "Function"])
    assert "Builtins_" not in recording.read("flame")
    native = recording.read("flame", "--interpreter-frames")
    assert re.search(r"node::Start;.*;serve;.*;readSync;.*node::fs::Read", native)
    assert ("Trampoline;serve" in native) == (tier == "Interpreter")


@each_node
def test_names_stay_right_in_a_container_while_functions_move_and_die(tmp_path, node):
    container = ["unshare", "--mount", "--pid", "--fork", "--kill-child", "--mount-proc"]
    flags = ["--expose-gc", "--compact-on-every-full-gc"]
    with Target(*container, node, *flags, SCRIPTS / "churn.mjs") as target:
        with Recorder(tmp_path / "data", "-p", target.pid) as recorder:
            target.go()
            assert target.process.stdout.readline() == "done\n"
            recording = recorder.stop()
    assert recording.report()["lost"]["ring_full"] == 0
    seen = set()
    for frames, _ in recording.flame("--lines"):
        made = [frame for frame in frames if re.match(r"(inner|outer)_\d", frame)]
        for frame in made:
            name, number, place = re.fullmatch(r"(\w+)_(\d+)(.*)", frame).groups()
            line = int(number) + (2 if name == "inner" else 3)
            assert place in ["", f" made_{number}.js:{line}"], frames
        if made:
            names = [frame.split()[0] for frame in made]
            chain = ["churn", f"outer_{number}", f"inner_{number}"]
            caller = frames[frames.index(made[0]) - 1].split()[0]
            assert names in [chain[1:2], chain[1:], chain[2:]], frames
            # A closure that moved before a copied stack was walked is unknown.
            assert caller in [chain[chain.index(names[0]) - 1], "[unknown"], frames
            seen.add(int(number))
    assert seen == {*range(100, 124), *range(200, 224)}
    assert recording.report()["stacks"]["managed_named_share"] > 0.9
    woken = r"awaitWorker;.*\[woken by\];.*;wakeMain;"
    assert re.search(woken, recording.read("flame", "--wakers"))


@each_node
def test_each_function_has_the_time_that_it_measured(tmp_path, node):
    # Fresh memory stalls a virtual machine, which no sample sees.
    flags = ["--single-threaded", "--max-semi-space-size=1"]
    with Target(node, *flags, SCRIPTS / "shares.mjs") as target:
        with Recorder(tmp_path / "data", "-p", target.pid, "-F", 1999) as recorder:
            target.go()
            spent_us = dict(json.loads(target.process.stdout.readline()))
            recording = recorder.stop()
    # Shares, since the kernel leaves interrupts and stolen time out of the process's own figure.
    widths = {function: recording.width(function, "--state", "on-cpu") for function in spent_us}
    assert sum(widths.values()) > 0.95 * sum(spent_us.values())
    for function, truth_us in spent_us.items():
        share = widths[function] / sum(widths.values())
        assert share == pytest.approx(truth_us / sum(spent_us.values()), abs=0.03), widths
    assert "pattern;(regular expression);" in recording.read("flame").replace(";test;", ";")
    assert recording.report()["stacks"]["managed_named_share"] >= 0.99


@each_node
def test_the_report_names_the_applications_function(tmp_path, node):
    (tmp_path / "node_modules").mkdir()
    (tmp_path / "node_modules" / "driver.js").write_text(
        "exports.query = () => require('child_process').execFileSync('sleep', ['0.3'])"
    )
    (tmp_path / "app.js").write_text(
        """function loadCart() { require('driver').query() }
        process.stdin.on('data', () => { loadCart(); console.log('done') })
        console.log('ready')"""
    )
    with Target(node, tmp_path / "app.js") as target:
        with Recorder(tmp_path / "data", "-p", target.pid, "--threshold=100ms") as recorder:
            target.go()
            assert target.process.stdout.readline() == "done\n"
            recording = recorder.stop()
    assert re.search(
        r"exports\.query <- loadCart <- \(anonymous app\.js:2\)", recording.read("report", "--all")
    )
    assert "perf map" not in recording.stderr


def test_an_unsupported_version_has_native_frames_and_one_note(tmp_path):
    (tmp_path / "node.c").write_text(
        """#include <unistd.h>
        int _ZN2v88internal7Version6major_E = 99, _ZN2v88internal7Version6minor_E = 1;
        int main(void) { usleep(100000); return usleep(100000); }"""
    )
    run("cc", "-o", tmp_path / "node", tmp_path / "node.c")
    recording = record(tmp_path / "data", tmp_path / "node")
    assert recording.stderr.count("(V8 99.1) is not supported") == 1
    assert recording.width("main") > 150_000 and recording.report()["stacks"]["managed_ns"] == 0
