"""`offcpu export`: what each format carries beyond its stacks."""

import json
import re
import shutil
import subprocess
from collections import Counter

import consumers
import pytest
from export_fixtures import HOSTILE, export
from harness import MS, OFFCPU, needs_root, offcpu, record, truth, workload

STATES = ["on-cpu", "runnable", "blocked"]
PARSE = ("main", "handle", "std::parse<int>(char*)", "[on-cpu]")


@pytest.fixture
def alpha(recordings):
    return ["-i", recordings / "alpha.data"]


def flame_ns(*arguments):
    lines = offcpu("flame", *arguments).stdout.splitlines()
    total_ns = 1000 * sum(int(line.rsplit(" ", 1)[1]) for line in lines)
    return pytest.approx(total_ns, abs=1000 * len(lines))


def test_pprof_sample_types(alpha, open_export):
    pprof = open_export("pprof", *alpha)
    assert pprof.paths[0].read_bytes().startswith(b"\x1f\x8b")
    assert "Type: wall" in pprof.run("-top")
    for sample_type, state in zip(["cpu", "runnable", "blocked"], STATES):
        assert pprof.stacks(sample_type).total() == flame_ns(*alpha, "--state", state)
    assert pprof.stacks("page-faults") == {PARSE: 30}


def test_pprof_labels_and_mappings(alpha, open_export):
    pprof = open_export("pprof", *alpha)
    for focus in ["reason=futex", "object=cache_lock"]:
        assert "accounting for 399999930ns" in pprof.run("-top", "-unit=ns", f"-tagfocus={focus}")
    assert "accounting for 1000ms" in pprof.run("-top", "-unit=ms", "-tagfocus=thread=worker")
    raw = pprof.run("-raw")
    assert "pid:[100] tid:[101]" in raw
    assert "/nowhere/bin/server 00112233445566778899aabbccddeeff01234567" in raw
    assert re.search(r"std::parse<int>\(char\*\) server.c:30.*\n +handle server.c:20", raw)
    assert "Time: 2023-11-1" in raw and "Duration: 1s" in raw


@needs_root
def test_pprof_of_a_series_adds_up_to_the_whole(tmp_path):
    record(tmp_path / "series", "sleep", "1.2", options=["--rotate", "200ms"])
    files = sorted(tmp_path.glob("series.*"))
    assert len(files) >= 3
    parts = [export(tmp_path / f"{file.name}.pb.gz", "pprof", "-i", file) for file in files]
    whole = export(tmp_path / "whole.pb.gz", "pprof", "-i", *files)
    assert consumers.Pprof(*parts).stacks().total() == flame_ns("-i", *files)
    assert consumers.Pprof(whole).stacks().total() == flame_ns("-i", *files)


@pytest.mark.parametrize("name", ["pprof", "perf"])
def test_cycles_come_beside_the_time(name, recordings, open_export):
    consumer = open_export(name, "-i", recordings / "cycles.data")
    spin = ("main", "spin", "[on-cpu]")
    assert consumer.stacks() == {spin: 10 * MS}
    assert consumer.stacks("cycles" if name == "pprof" else ["cycles"]) == {spin: 30_000_000}


def test_perf_events_and_report(alpha, open_export):
    perf = open_export("perf", *alpha)
    assert perf.run("evlist").split() == ["cpu-clock", "offcpu-time", "instructions", "page-faults"]
    report = perf.run("report", "--stdio", "--header", "-g", "none", "--sort", "comm,sym")
    counts = [int(count) for count in re.findall(r"Event count \(approx.\): (\d+)", report)]
    on_cpu, off_cpu = (flame_ns(*alpha, "--state", s) for s in ["on-cpu", "runnable,blocked"])
    assert counts == [on_cpu, off_cpu, 500_000, 30]
    assert "hostname : alpha" in report
    assert re.search(r"25.15% +0.00% +server +\[k\] take_lock", report)
    records = perf.run("script", "--show-mmap-events", "--show-task-events")
    assert re.search(r"MMAP2 100/100: .*<00112233\w+>.* /nowhere/bin/server", records)
    assert records.index("COMM: before:200/201") < records.index("COMM: after:200/201")


def test_perf_reads_from_a_pipe(alpha, open_export):
    command = [OFFCPU, "export", "-f", "perf", *alpha]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as exporter:
        piped = consumers.run("perf", "script", "-i", "-", stdin=exporter.stdout)
    assert "offcpu-time" in piped and piped == open_export("perf", *alpha).run("script")


def test_perf_cuts_a_stack_that_fits_no_record(recordings, open_export):
    stacks = open_export("perf", "-i", recordings / "deep.data").stacks()
    [(frames, ns)] = stacks.items()
    assert (frames[0], frames[-2], ns) == ("[truncated]", "recurse", 10 * MS) and len(frames) > 7000


@needs_root
def test_perf_names_functions_with_and_without_the_binary(tmp_path, open_export):
    program = shutil.copy(workload("known"), tmp_path / "program")
    recording = record(tmp_path / "mix.data", program, "mix")
    functions = set(truth(recording.stdout))
    assert functions

    def script():
        text = open_export("perf", "-i", recording.path).run("script", "-F", "ip,sym,dso")
        return set(re.findall(r"^\s+\w+ (\S+) \((.*)\)$", text, re.M))

    assert {(function, str(program)) for function in functions} <= script()
    # Another build in its place must not lend its names.
    shutil.copy(workload("pingpong"), program)
    assert {(function, function) for function in functions} <= script()


def test_firefox_markers_and_cpu(alpha, open_export):
    profiler = open_export("firefox", *alpha)
    threads = {thread["name"]: thread for thread in profiler.thread_list}
    assert threads["worker"]["cpuMs"] == pytest.approx(700)
    listed = profiler.ask_thread(threads["server"]["threadHandle"], "markers", "--list")
    markers = listed["flatMarkers"]
    names = Counter(marker["name"] for marker in markers)
    assert names == {"blocked: futex": 10, "runnable: run queue": 10, "request": 10}
    wait = next(marker for marker in markers if marker["name"] == "blocked: futex")
    assert (wait["start"], wait["duration"]) == pytest.approx((20, 40), abs=0.001)
    fields = {field["key"]: field["value"] for field in wait["fields"]}
    assert fields == {"reason": "futex", "object": "cache_lock", "waker": "worker (101)"}
    assert "take_lock" in profiler.run("marker", "stack", wait["handle"])


def test_firefox_stays_true_when_zoomed_and_merged(alpha, open_export):
    profiler = open_export("firefox", *alpha)
    handles = {thread["name"]: thread["threadHandle"] for thread in profiler.thread_list}

    def totals(*threads):
        reply = profiler.ask_thread(",".join(handles[name] for name in threads), "functions")
        return {function["name"]: function["totalSamples"] for function in reply["functions"]}

    merged = totals("idle", "worker")
    assert (merged["loop"], merged["compute"], merged["rest"]) == pytest.approx(
        (1000, 700, 300), abs=1
    )
    profiler.run("zoom", "push", "0.4,0.6")
    assert totals("idle")["loop"] == pytest.approx(200, abs=1)


def test_speedscope_shows_names_as_text(alpha, open_export):
    speedscope = open_export("speedscope", *alpha, "--tid", 200)
    assert f"a;b{HOSTILE} (200)" in speedscope.text()


def test_speedscope_imports_the_text_of_script(alpha, browser, tmp_path):
    path = tmp_path / "script.txt"
    path.write_text(offcpu("script", *alpha).stdout)
    model = consumers.Speedscope(browser, path).model
    functions = {frame["name"] for frame in model["shared"]["frames"]}
    assert {"main", "take_lock", "compute", "rest", f"f{HOSTILE}"} <= functions
    assert "worker pid: 100 tid: 101" in [profile["name"] for profile in model["profiles"]]


@pytest.mark.parametrize("states", [STATES, ["runnable"]])
def test_perfetto_slices_add_up_to_each_state(states, alpha, open_export):
    perfetto = open_export("perfetto", *alpha, "--state", ",".join(states))
    slices = """select category, sum(dur) as ns, max(depth) as depth from slice
                where dur and category not in ('span', 'request') group by category"""
    found = {
        state: (ns, depth) for state, ns, depth in perfetto.query(slices, "category", "ns", "depth")
    }
    assert found == {state: (flame_ns(*alpha, "--state", state), 0) for state in states}
    first = "select min(ts) as ts from slice where name = 'runnable: run queue'"
    assert perfetto.query(first, "ts") == [[60 * MS]]


def test_perfetto_flows_and_spans(alpha, open_export):
    perfetto = open_export("perfetto", *alpha)
    flows = """with on_thread as (select slice.id, ts, thread.name from slice
                   join thread_track on track_id = thread_track.id join thread using (utid))
               select a.name as waker, b.name as woken, a.ts as left_ns, b.ts as came_ns from flow
               join on_thread a on a.id = slice_out join on_thread b on b.id = slice_in
               order by left_ns"""
    assert perfetto.query(flows, "waker", "woken", "left_ns", "came_ns") == [
        ["worker", "server", ms * MS, ms * MS] for ms in range(60, 1000, 100)
    ]
    spans = "select ts, dur from slice where name = 'request' order by ts"
    assert perfetto.query(spans, "ts", "dur") == [
        [ms * MS, pytest.approx(99 * MS, abs=125)] for ms in range(0, 1000, 100)
    ]


@pytest.mark.parametrize("until, flows", [("1", 10), ("150ms", 1)])
def test_perfetto_follows_the_trace_event_format(until, flows, alpha, tmp_path):
    path = export(tmp_path / "trace.json", "perfetto", *alpha, "--time", f"0,{until}")
    events = json.loads(path.read_text())["traceEvents"]
    needs = {"M": "args", "X": "dur", "i": "s", "s": "id", "f": "bp", "b": "id", "e": "id"}
    ends = {}
    for event in sorted(events, key=lambda event: event["ts"]):
        assert {"name", "cat", "pid", "tid", "ts", needs[event["ph"]]} <= set(event)
        if event.get("dur"):
            # A thread's slices touch exactly: neither overlaps nor gaps.
            assert ends.get(event["tid"], event["ts"]) == event["ts"]
            ends[event["tid"]] = event["ts"] + event["dur"]

    def ids(phase):
        return [event["id"] for event in events if event["ph"] == phase]

    assert ids("s") == ids("f") and len(set(ids("s"))) == flows
    assert ids("b") == ids("e") != []
