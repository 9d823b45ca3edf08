"""The waits of goroutines: sampled by default, and probed with --goroutines."""

import re
import shutil
from collections import Counter

import pytest
from go_programs import GO_VERSIONS, go_program
from harness import MS, Recorder, Recording, Target, needs_root, offcpu, record

pytestmark = needs_root
STRIPPED = "-ldflags=-s -w"
WAITERS = {
    "mutex": "main.reserve",
    "channel": "main.takeOrder",
    "select": "main.takeOffer",
    "network": "main.readReply",
    "sleep": "main.rest",
}


def waits_in(report, function, reason):
    return [w for w in report["task_waits"] if function in w["stack"] and w["reason"] == reason]


def total_ns(waits):
    return sum(wait["total_ns"] for wait in waits)


def record_parked(path, *command, options=()):
    """Records goroutines that stay parked, and returns what the program says of them."""
    with Target(*command) as target:
        with Recorder(path, "-p", target.pid, "-d", "0.5", *options) as recorder:
            recording = recorder.wait()
        target.go()
        recording.stdout = target.process.stdout.read()
    return recording


def record_working(path, program, seconds, *options, pause="20ms"):
    with Target(program, seconds, 10, pause) as target:
        with Recorder(path, "-p", target.pid, *options) as recorder:
            target.go()
            measured = target.finish()
            return recorder.wait(), measured


def visible(functions):
    """Without what Go's profile hides: the runtime's frames, and the wrappers of `go`."""
    hidden = re.compile(r"runtime\.|main\.main\.(gowrap|func)\d+$")
    return tuple(name for name in functions if not hidden.match(name))


def stacks_in_profile(text):
    for goroutine in re.split(r"^goroutine \d+ ", text, flags=re.MULTILINE)[1:]:
        if not goroutine.startswith("[running]"):
            calls = re.findall(r"^(?!created by)(\S+)\(.*\)$", goroutine, re.MULTILINE)
            yield visible(calls)


@pytest.mark.parametrize("go", GO_VERSIONS)
@pytest.mark.parametrize("flags", [(), (STRIPPED, "-buildmode=pie")], ids=["plain", "stripped pie"])
@pytest.mark.parametrize("options", [(), ("--goroutines",)], ids=["sampled", "probed"])
def test_stacks_agree_with_gos_own_profile(tmp_path, go, flags, options):
    program = go_program(go, "parked", *flags)
    recording = record_parked(tmp_path / "data", program, 0, 30, options=options)
    report = recording.report()
    counted = Counter()
    for wait in report["task_waits"]:
        assert wait["stack"][0] == "runtime.gopark" and wait["stack"][-1] == "runtime.goexit"
        counted[visible(wait["stack"])] += round(wait["total_ns"] / report["duration_ns"])
    assert counted == Counter(stacks_in_profile(recording.stdout))

    stock, prices, orders = re.search(r"addresses (.*)", recording.stdout)[1].split()
    for function, reason, name, address in [
        ("main.reserve", "mutex", "main.stock", stock),
        ("main.readPrices", "mutex", "main.prices", prices),
        ("main.takeOrder", "channel", None, orders),
    ]:
        [wait] = waits_in(report, function, reason)
        assert wait["object"] == (f"{name} ({address})" if name and not flags else address)
        assert wait["idle"] == (reason != "mutex") and wait["task"] > 1
    assert waits_in(report, "main.awaitRestock", "condition")
    assert waits_in(report, "main.readReply", "network")


@pytest.mark.parametrize("go", GO_VERSIONS)
def test_sampled_waits_have_their_own_time(tmp_path, go):
    # Each end of a wait is off by up to the time between two rounds, so the waits are long.
    program = go_program(go, "parked")
    recording, measured = record_working(tmp_path / "data", program, 4, pause="300ms")
    report = recording.report()
    for reason, function in WAITERS.items():
        assert total_ns(waits_in(report, function, reason)) == pytest.approx(
            measured[reason], rel=0.1
        ), reason
    [mutex] = waits_in(report, "main.reserve", "mutex")
    assert "main.askSupplier" in mutex["likely_holder"]["stack"]

    tasks = recording.flame("--tasks")
    assert {frames[0] for frames, _ in tasks} == {"parked [goroutines]"}
    assert recording.width("[blocked: mutex]", "--tasks") == recording.width("[blocked: mutex]") > 0
    assert recording.width("main.sleeper") > 0 == recording.width("main.sleeper", "--no-idle")


def test_a_short_command_has_samples(tmp_path):
    recording = record(tmp_path / "data", go_program("go", "parked"), 0.3, 10, input="\n")
    assert waits_in(recording.report(), "main.reserve", "mutex")


@pytest.mark.parametrize("options", [(), ("--goroutines",)], ids=["sampled", "probed"])
def test_goroutine_time_is_not_thread_time(tmp_path, options):
    recording, _ = record_working(tmp_path / "data", go_program("go", "parked"), 0.5, *options)
    report = recording.report()
    thread_ns = sum(t["on_cpu_ns"] + t["runnable_ns"] + t["blocked_ns"] for t in report["threads"])
    task_ns = total_ns(report["task_waits"])
    assert all(thread["tid"] for thread in report["threads"]) and task_ns > thread_ns
    assert not any(wait["reason"] in ("mutex", "channel") for wait in report["waits"])
    assert recording.width("parked") == pytest.approx(thread_ns / 1000, abs=10)
    assert recording.width("parked [goroutines]", "--state", "blocked") == pytest.approx(
        task_ns / 1000, abs=10
    )
    for command, name in [
        (["export", "-f", "speedscope"], "out.json"),
        (["export", "-f", "perfetto"], "trace.json"),
        (["flame"], "out.svg"),
    ]:
        recording.read(*command, "-o", tmp_path / name)
        assert "runtime.sysmon" in (tmp_path / name).read_text()
        assert "main.sleeper" not in (tmp_path / name).read_text()
    recording.read("flame", "--tasks", "-o", tmp_path / "tasks.svg")
    assert "main.sleeper" in (tmp_path / "tasks.svg").read_text()
    assert "runtime.sysmon" not in (tmp_path / "tasks.svg").read_text()


@pytest.mark.parametrize("count, error", [(10_000, 0.01), (70_000, 0.1)])
def test_many_goroutines(tmp_path, count, error):
    with Target(go_program("go", "parked"), 0, count) as target:
        with Recorder(tmp_path / "data", "-p", target.pid, "-d", "4") as recorder:
            report = recorder.wait().report("--time", "3,4")
    waiting = total_ns(waits_in(report, "main.sleeper", "channel")) / report["duration_ns"]
    assert waiting == pytest.approx(count, rel=error)


@pytest.mark.parametrize("options", [(), ("--goroutines",)], ids=["sampled", "probed"])
def test_each_file_of_a_series_has_its_own_share(tmp_path, options):
    with Target(go_program("go", "parked"), 0, 30) as target:
        series = ["-p", target.pid, "-d", "1.5", "--rotate", "500ms", *options]
        with Recorder(tmp_path / "data", *series) as recorder:
            recorder.wait()
    reports = [Recording(path).report() for path in sorted(tmp_path.glob("data.*"))]
    waiting = [total_ns(waits_in(r, "main.sleeper", "channel")) / r["duration_ns"] for r in reports]
    assert waiting == pytest.approx([30] * 3)


def test_in_a_container(tmp_path):
    (tmp_path / "root").mkdir()
    program = go_program("go", "parked", STRIPPED, "-tags=netgo")
    shutil.copy(program, tmp_path / "root")
    contained = ["unshare", "--pid", "--fork", "--kill-child", "chroot", tmp_path / "root"]
    for options in [(), ("--goroutines",)]:
        recording = record_parked(tmp_path / "data", *contained, "/parked", 0, 0, options=options)
        assert waits_in(recording.report(), "main.reserve", "mutex")


def test_an_unknown_runtime_gets_one_note(tmp_path):
    program = tmp_path / "parked"
    known = go_program("go", "parked").read_bytes()
    program.write_bytes(known.replace(b"\x0btrackingSeq", b"\x0btrackingXYZ"))
    program.chmod(0o755)
    report = record_parked(tmp_path / "data", program, 0, 0).report()
    assert not report["task_waits"] and report["threads"]
    assert ["not supported" in note for note in report["notes"] if "goroutines" in note] == [True]


@pytest.mark.parametrize("go", GO_VERSIONS)
def test_probed_waits_are_exact_and_have_wakers(tmp_path, go):
    program = go_program(go, "parked", STRIPPED)
    recording, measured = record_working(tmp_path / "data", program, 1, "--goroutines")
    assert not recording.report()["lost"]["inconsistent"]
    events = [event for event in recording.script() if "goroutine" in event]
    for reason, function in WAITERS.items():
        own = [e for e in events if function in e["stack"]]
        own = [e for e in own if reason != "mutex" or "main.askSupplier" not in e["stack"]]
        # Its own clock also counts the time that its thread waited for a CPU.
        assert 0.9 < sum(e["duration_ns"] for e in own) / measured[reason] <= 1, reason

    waits = [e for e in events if e["reason"] == "mutex" and "main.reserve" in e["stack"]]
    assert all("main.reserve" in wait["waker"]["stack"] for wait in waits)
    wait = max(waits, key=lambda wait: wait["duration_ns"])
    start_ns = wait["time_ns"] - recording.report()["start_ns"]
    span = f"{start_ns}ns,{start_ns + wait['duration_ns']}ns"
    question = ["--goroutine", wait["goroutine"], "--time", span]
    holding = [s for s in recording.why(*question) if "main.askSupplier" in s["stack"]]
    assert sum(step["duration_ns"] for step in holding) > 15 * MS
    assert all(step["goroutine"] != wait["goroutine"] for step in holding)
    assert f"goroutine {holding[-1]['goroutine']}" in recording.read("why", *question)


def test_a_path_follows_a_goroutine_into_a_system_call(tmp_path):
    program = go_program("go", "service", STRIPPED)
    recording = record(tmp_path / "data", program, 1, options=["--goroutines"])
    path = recording.flame("--tasks", "--critical-path", "--state", "blocked")
    assert any("main.(*store).save" in f and f[-1] == "[blocked: sleep]" for f, _ in path)


def test_probes_need_whole_processes(tmp_path):
    done = offcpu("record", "-o", tmp_path / "no", "--goroutines", "--no-inherit", "true", status=2)
    assert "--goroutines needs all threads" in done.stderr
