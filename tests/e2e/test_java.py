"""HotSpot, started without any option for a profiler's sake."""

import re

import pytest
from harness import Recorder, needs_root, record_lingering
from java import classes, each_version, java, jstack, tool  # noqa: F401
from stack_checks import TRUNCATED, holds, user_frames

pytestmark = needs_root
# Compiles at once, so that a test knows what is compiled.
COMPILING = ["-Xbatch", "-XX:CompileThresholdScaling=0.2"]
METHOD = re.compile(r"[\w$]+(\.[\w$<>]+)+")


def step(target, expected):
    target.go()
    assert target.process.stdout.readline().strip() == expected


def java_frames(event):
    """As jstack() gives them, from an event of `script --lines`."""
    frames = (re.fullmatch(r"(\S+?)(?: \(?\S+?(?::(\d+))?\)?)?", name) for name in event["stack"])
    return [
        (frame[1], int(frame[2] or 0))
        for frame in frames
        if frame
        and METHOD.fullmatch(frame[1])
        and not re.search(r"\.(part|isra|constprop)", frame[1])
    ]


@each_version
@pytest.mark.parametrize(
    "arguments",
    [["-Xint", "Blocked"], [*COMPILING, "Blocked"], [*COMPILING, "Blocked", "deoptimise"]],
    ids=["interpreted", "compiled", "deoptimised"],
)
def test_stacks_agree_with_jstack(tmp_path, classes, version, arguments):  # noqa: F811
    with java(version, classes, *arguments) as target:
        threads = jstack(version, target.pid)
        with Recorder(tmp_path / "data", "-p", target.pid) as recorder:
            before = recorder.stop()
        with Recorder(tmp_path / "ended", "-p", target.pid) as recorder:
            step(target, "ready")
            ended = recorder.stop()
    expected = {tuple(frames) for name, frames in threads.items() if name.startswith("blocked")}
    assert len(expected) >= 5
    # The recorder reads the waits that go on, and BPF those that end.
    for recording, unfinished in (before, True), (ended, False):
        waits = recording.script("--lines", "--state", "blocked")
        waits = [
            e for e in waits if e.get("began_before") and e.get("unfinished", False) == unfinished
        ]
        assert expected <= {tuple(java_frames(wait)) for wait in waits}
        assert not any(TRUNCATED in wait["stack"] for wait in waits)


@pytest.mark.parametrize("version, mode", [("21", "-Xbatch"), ("25", "-Xint")])
def test_a_virtual_thread_shows_where_its_frames_are_missing(
    tmp_path, classes, version, mode  # noqa: F811
):
    with java(version, classes, mode, "Virtual") as target:
        own = [name for name in target.process.stdout.readline().split() if "Virtual." in name]
        with Recorder(tmp_path / "data", "-p", target.pid, "--threshold", "1us") as recorder:
            for _ in range(3):
                step(target, "ready")
                target.process.stdout.readline()
            recording = recorder.stop()
    assert own == ["Virtual.read", *["Virtual.descend"] * 41, "Virtual.serve"]
    reads = [user_frames(e) for e in recording.script() if "Virtual.read" in e["stack"]]
    assert reads
    for frames in reads:
        mounted = frames[frames.index("jdk.internal.vm.Continuation.run") :]
        seen = [name for name in reversed(mounted) if name.startswith("Virtual.")]
        assert seen == own[: len(seen)]
        assert ("[outer frames of the virtual thread]" in mounted) == (seen != own), mounted
    assert any("[outer frames of the virtual thread]" in frames for frames in reads)
    assert recording.report()["stacks"]["whole_share"] < 1


def test_a_launched_jvm(tmp_path, classes):  # noqa: F811
    recording = record_lingering(tmp_path / "data", tool("17", "java"), "-cp", classes, "Blocked")
    assert recording.width("Blocked.takeLock") > 100_000


def test_wakers_in_a_container_and_native_frames_in_order(tmp_path, classes):  # noqa: F811
    container = ["unshare", "--mount", "--pid", "--fork", "--mount-proc", "--kill-child"]
    with java("17", classes, "Blocked", before=container) as target:
        with Recorder(tmp_path / "data", "-p", target.pid) as recorder:
            step(target, "ready")
            recording = recorder.stop()
    stacks = [frames for frames, _ in recording.flame("--wakers", "--interpreter-frames")]
    order = ["start_thread", "JavaCalls::call_helper", "call_stub", "java.lang.Thread.run"]
    order += ["Blocked.hold", "Unsafe_Park", "Blocked.main"]
    assert any(holds(frames, *order) for frames in stacks), stacks
    assert "perf map" not in recording.read("report")


@pytest.mark.parametrize(
    "version, mode, rounds",
    [("17", "-Xbatch", 20000), ("21", "-Xint", 300), ("25", "-Xbatch", 20000)],
)
def test_known_answers(tmp_path, classes, version, mode, rounds):  # noqa: F811
    """While a compiler lags behind, the JVM keeps deoptimising, and has no stack meanwhile."""
    with java(version, classes, mode, "Known", rounds) as target:
        with Recorder(tmp_path / "data", "-p", target.pid, "-F", 3000) as recorder:
            target.go()
            spent = list(map(int, target.process.stdout.readline().split()))
            recording = recorder.stop()
    # By the wall clock, since a thread's CPU clock may leave out interrupts and stolen time.
    stacks = recording.flame("--comm", "main")
    methods = ["Known.loop", "Known.call", "Known.allocate"]
    widths = [sum(us for frames, us in stacks if holds(frames, "Known.main", m)) for m in methods]
    for width, ns in zip(widths, spent, strict=True):
        assert width / sum(widths) == pytest.approx(ns / sum(spent), abs=0.03)
    running = recording.flame("--state", "on-cpu")
    bad = sum(us for frames, us in running if {TRUNCATED, "[unknown jvm frame]"} & set(frames))
    assert bad < 0.01 * sum(us for frames, us in running if "Known.main" in frames)


@each_version
def test_code_that_takes_the_place_of_other_code_has_its_own_name(
    tmp_path, classes, version  # noqa: F811
):
    with java(version, classes, "-XX:+UseSerialGC", *COMPILING, "Churn") as target:
        with Recorder(tmp_path / "data", "-p", target.pid) as recorder:
            target.go()
            runs = [line.split() for line in iter(target.process.stdout.readline, "done\n")]
            recording = recorder.stop()
    naps = [e for e in recording.script("--state", "blocked") if "Churn.runOnce" in e["stack"]]
    named = set()
    for name, start_ns, end_ns in runs:
        for nap in (e for e in naps if int(start_ns) <= e["time_ns"] < int(end_ns)):
            plugins = set(re.findall(r"Plugin\d+", " ".join(user_frames(nap))))
            assert plugins <= {name}
            named |= plugins
    assert runs[-1][0] in named


@pytest.mark.parametrize(
    "version, options",
    [
        ("17", []),
        ("21", ["-XX:-UseCompressedOops"]),
        ("25", ["-XX:+UseCompactObjectHeaders"]),
        ("25", ["-XX:+UseZGC"]),
    ],
)
def test_names_of_threads_and_locks(tmp_path, classes, version, options):  # noqa: F811
    with java(version, classes, *options, "Blocked") as target:
        with Recorder(tmp_path / "data", "-p", target.pid) as recorder:
            step(target, "ready")
            recording = recorder.stop()
    waits = [e for e in recording.script("--state", "blocked") if e.get("began_before")]
    objects = {wait["comm"]: wait.get("object", "") for wait in waits}
    assert "blocked-in-recursion-\u03bb" in objects
    assert objects["blocked-on-monitor-number-1"] == objects["blocked-on-monitor-number-2"]
    assert objects["blocked-on-monitor-number-1"].startswith("monitor Blocked$Ledger (0x")
    assert objects["blocked-on-monitor-of-class"].startswith("monitor Blocked$Ledger.class (0x")
    assert objects["blocked-on-lock-number-1"] == objects["blocked-on-lock-number-2"]
    assert objects["blocked-on-lock-number-1"].startswith("ReentrantLock (0x")
    holder = next(w["tid"] for w in waits if w["comm"] == "blocked-holder-of-all-locks")
    waiters = [wait for wait in waits if wait["comm"].startswith("blocked-on")]
    assert {wait["lock_owner_tid"] for wait in waiters} == {holder}


@pytest.mark.parametrize("version, collector", [("17", "G1"), ("21", "Serial"), ("25", "Parallel")])
def test_pauses_agree_with_the_log(tmp_path, classes, version, collector):  # noqa: F811
    log = tmp_path / "log"
    options = [f"-XX:+Use{collector}GC", f"-Xlog:safepoint:file={log}"]
    with java(version, classes, *options, "Pauses") as target:
        with Recorder(tmp_path / "data", "-p", target.pid) as recorder:
            for _ in range(3):
                step(target, "done")
            recording = recorder.stop()
    logged = re.findall(r'"(\w*(?:Collect|GC)\w*)".*Total: (\d+) ns', log.read_text())[-3:]
    pauses = [p for p in recording.report()["pauses"] if p["collects_garbage"]]
    assert {(p["operation"], p["cause"]) for p in pauses} == {(logged[0][0], "System.gc()")}
    assert sum(pause["total_ns"] for pause in pauses) == sum(int(ns) for _, ns in logged)
    assert pauses[0]["requester"]["comm"] == "janitor"
    assert "Pauses.purgeCaches" in pauses[0]["requester"]["stack"]
    assert "System.gc()" in recording.read("report", "--all")
