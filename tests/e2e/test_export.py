"""`offcpu export`: what all formats share. Each is read by its real consumer."""

import gzip
import json
import os
import pty
import resource
import signal
import subprocess
from collections import Counter

import pytest
from export_fixtures import FORMATS, HOSTILE, export
from harness import OFFCPU, needs_root, offcpu, record, workload

each_format = pytest.mark.parametrize("name", FORMATS)


def assert_equals_flame(name, found, *arguments):
    """Stack by stack, to the microsecond that `flame` rounds each of its lines to."""
    expected, lines = Counter(), Counter()
    for line in offcpu("flame", *arguments).stdout.splitlines():
        stack, weight = line.rsplit(" ", 1)
        if name == "perf":
            stack = stack.replace("_[k]", "")
        frames = tuple(stack.split(";")[1:])
        expected[frames] += int(weight) * 1000
        lines[frames] += 1
    assert expected
    # Perfetto's slices each begin and end on an eighth of a microsecond.
    events = offcpu("script", "--json", *arguments).stdout.count("\n")
    rounding_ns = 125 * events if name == "perfetto" else 0
    for frames in {*expected, *found}:
        slack_ns = 1000 * (lines[frames] or 1) + rounding_ns
        assert found[frames] == pytest.approx(expected[frames], abs=slack_ns), frames


@each_format
def test_consumer_sees_what_flame_shows(name, recordings, open_export):
    arguments = ["-i", recordings / "alpha.data"]
    consumer = open_export(name, *arguments)
    stacks = consumer.stacks()
    assert_equals_flame(name, stacks, *arguments)
    assert stacks["start", "f" + HOSTILE, "[blocked: pipe]"] == 30_000_000
    assert {"server", "worker", "after", "idle", "a;b" + HOSTILE} < consumer.threads()


@each_format
def test_filters(name, recordings, open_export):
    arguments = ["-i", recordings / "alpha.data", "--comm", "server", "--time", "130ms,463ms"]
    arguments += ["--state", "runnable,on-cpu"]
    consumer = open_export(name, *arguments)
    stacks = consumer.stacks()
    assert_equals_flame(name, stacks, *arguments)
    assert {frames[-1] for frames in stacks} == {"[runnable]", "[on-cpu]"}
    assert consumer.threads() == {"server"}


@each_format
def test_hosts_with_the_same_ids_stay_apart(name, recordings, open_export):
    arguments = ["-i", recordings / "alpha.data", "-i", recordings / "beta.data", "--tid", 101]
    consumer = open_export(name, *arguments)
    assert_equals_flame(name, consumer.stacks(), *arguments)
    if name == "pprof":
        threads = {f"{labels['thread']}@{labels['host']}" for labels, _, _ in consumer.samples()}
    elif name == "otlp":
        threads = {f"{s['thread.name']}@{s['host.name']}" for s in consumer.samples}
    else:
        threads = {thread.removesuffix(" (tid 101)") for thread in consumer.threads()}
    assert threads == {"worker@alpha", "worker@beta"}


@pytest.fixture(scope="module")
def chain(tmp_path_factory):
    return record(tmp_path_factory.mktemp("chain") / "chain.data", workload("known"), "chain").path


@needs_root
@each_format
def test_real_recording(name, chain, open_export):
    # Without the idle threads, of which profiler-cli would take a second each.
    arguments = ["-i", chain, "--comm", "request,holder,backend"]
    consumer = open_export(name, *arguments, *["--embed-names"] * (name == "perf"))
    assert_equals_flame(name, consumer.stacks(), *arguments)


@each_format
def test_empty_selection_warns(name, recordings, tmp_path):
    arguments = ["-i", recordings / "alpha.data", "--comm", "nobody", "-o", tmp_path / "out"]
    assert "no thread matches" in offcpu("export", "-f", name, *arguments).stderr
    assert 0 < (tmp_path / "out").stat().st_size < 2500


@each_format
def test_closed_pipe_ends_quietly(name, recordings):
    reader, writer = os.pipe()
    os.close(reader)
    with os.fdopen(writer) as closed:
        done = subprocess.run(
            [OFFCPU, "export", "-f", name, "-i", recordings / "alpha.data"],
            stdout=closed,
            stderr=subprocess.PIPE,
        )
    assert done.stderr == b"" and done.returncode in (0, -signal.SIGPIPE)


@each_format
def test_failed_write_keeps_the_earlier_file(name, recordings, tmp_path):
    def allow_200_bytes():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (200, 200))

    out = tmp_path / "out"
    out.write_text("earlier")
    arguments = ["export", "-f", name, "-i", recordings / "alpha.data", "-o"]
    done = offcpu(*arguments, out, status=1, preexec_fn=allow_200_bytes)
    assert f"cannot write {out}: file too large" in done.stderr
    assert list(tmp_path.iterdir()) == [out] and out.read_text() == "earlier"
    assert "no space left" in offcpu(*arguments, "/dev/full", status=1).stderr


@each_format
def test_unreadable_input_writes_nothing(name, tmp_path):
    done = offcpu("export", "-f", name, "-i", tmp_path / "absent", status=1)
    assert done.stdout == "" and "absent" in done.stderr


def test_name_in_gz_is_compressed(recordings, tmp_path):
    arguments = ["-i", recordings / "alpha.data"]
    plain = export(tmp_path / "p.json", "firefox", *arguments)
    packed = export(tmp_path / "p.json.gz", "firefox", *arguments)
    assert gzip.decompress(packed.read_bytes()) == plain.read_bytes()


@pytest.mark.parametrize("typed", ["SpeedScope", " speedscope\r"])
def test_format_is_taken_as_typed(typed, recordings):
    output = offcpu("export", "-f", typed, "-i", recordings / "alpha.data").stdout
    assert "speedscope" in json.loads(output)["$schema"]


@pytest.mark.parametrize(
    "arguments, message",
    [
        (["-f", "prof"], "did you mean pprof?"),
        (["-f", "Perfeto"], "did you mean perfetto?"),
        (["-f", "speed"], "did you mean speedscope?"),
        (["-f", "chrome"], "did you mean perfetto?"),
        (["-f", "pref"], "did you mean perf?"),
        (["-f", "svg"], "`offcpu flame`"),
        ([], "choose a format with -f: pprof,"),
        (["-f", "pprof", "--embed-names"], "is for -f perf"),
    ],
)
def test_wrong_command_line(arguments, message):
    assert message in offcpu("export", *arguments, status=2).stderr


def test_recording_is_not_overwritten(recordings, tmp_path):
    content = (recordings / "alpha.data").read_bytes()
    (tmp_path / "offcpu.data").write_bytes(content)
    done = offcpu("export", "-f", "perf", "-o", "./offcpu.data", cwd=tmp_path, status=2)
    assert (
        "it is the recording" in done.stderr and (tmp_path / "offcpu.data").read_bytes() == content
    )


@pytest.mark.parametrize("name", ["pprof", "otlp", "perf"])
def test_binary_format_spares_the_terminal(name, recordings):
    ours, terminal = pty.openpty()
    with os.fdopen(ours), os.fdopen(terminal, "w") as stdout:
        arguments = ["export", "-f", name, "-i", recordings / "alpha.data"]
        done = offcpu(
            *arguments, status=2, capture_output=False, stdout=stdout, stderr=subprocess.PIPE
        )
    assert "name a file with -o" in done.stderr
