"""Small files that ask for huge memory, time or output are read in little, or refused."""

import os
import resource
import subprocess

import pytest
from crafted import MAPPING, NOTE, SPAN, THREAD, Crafted, entry
from harness import BUILD, OFFCPU, Recording, offcpu

MIB = 1 << 20
DEEPEST = 16384


def with_limits(**variables):
    return {**os.environ, **{f"OFFCPU_{name}_LIMIT": text for name, text in variables.items()}}


def address_space(size):
    return lambda: resource.setrlimit(resource.RLIMIT_AS, (size, size))


def refusal(*args, **kwargs):
    (line,) = offcpu(*args, status=1, **kwargs).stderr.splitlines()
    return line


def every_depth(path, name, depth):
    """A wait of 1 us at each depth of a recursion."""
    crafted = Crafted()
    first, *deeper = crafted.stacks(name, depth)
    crafted.thread(1, crafted.string("t"))
    crafted.first_wait(1, 1000, first)
    for stack in deeper:
        crafted.next_waits(1, stack=stack)
    return crafted.save(path, depth * 1000)


@pytest.fixture(scope="module")
def long_stacks(tmp_path_factory):
    """8 TB of names once they are spelled out."""
    return every_depth(tmp_path_factory.mktemp("limits") / "long.data", "f" * 60000, DEEPEST)


@pytest.fixture(scope="module")
def many_waits(tmp_path_factory):
    crafted = Crafted()
    crafted.thread(1)
    crafted.first_wait(1, 1000)
    crafted.next_waits(1, 3_000_000 - 1)
    return crafted.save(tmp_path_factory.mktemp("limits") / "waits.data", 3 * 10**9)


@pytest.fixture(scope="module")
def long_renames(tmp_path_factory):
    """`dump` would print 50 GB of escapes."""
    crafted = Crafted()
    comm = crafted.string("\1" * 65000)
    crafted.thread(1)
    crafted.add(entry(THREAD, 1, 0, 0, 0, 0, 0, 1, 1, 0, 0, comm, 3), 200_000)
    return crafted.save(tmp_path_factory.mktemp("limits") / "renames.data", 1000)


def refusal_to_dump(path, **kwargs):
    streams = {"stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE}
    done = subprocess.run([OFFCPU, "dump", "-i", path], text=True, **streams, **kwargs)
    assert done.returncode == 1
    return done.stderr


@pytest.mark.parametrize(
    "command",
    [
        "flame",
        "flame --critical-path",
        "flame --inverted -o x.svg",
        "script",
        "script --json",
        "export -f perfetto",
        "export -f speedscope",
        "export -f perf -o x.perf",
    ],
)
def test_stacks_too_long_to_spell_out_are_refused_before_any_output(command, long_stacks, tmp_path):
    done = offcpu(*command.split(), "-i", long_stacks, status=1, cwd=tmp_path)
    assert "spelled out, they take more than the limit of 4." in done.stderr
    assert not done.stdout and not list(tmp_path.iterdir())


def test_such_stacks_still_read_in_part_or_in_short(long_stacks):
    assert "spelled out" in refusal("diff", "--folded", long_stacks, long_stacks)
    recording = Recording(long_stacks)
    assert [len(frames) for frames, _ in recording.flame("--time", "0,2us")] == [3, 4]
    assert len(recording.read("script", "-G").splitlines()) == DEEPEST


@pytest.mark.parametrize("options", [[], ["--inverted"]])
def test_folded_lines_are_not_kept_as_text(options, tmp_path):
    path = every_depth(tmp_path / "deep.data", "f" * 1000, 1000)
    command = [OFFCPU, "flame", *options, "-i", path]
    with subprocess.Popen(command, stdout=subprocess.PIPE, env=with_limits(MEMORY="32M")) as flame:
        depths = [line.count(b";") - 1 for line in flame.stdout]
    assert flame.returncode == 0 and sorted(depths) == list(range(1, 1001))


def test_mappings_and_repeated_notes_cost_no_memory_or_time(tmp_path):
    crafted = Crafted()
    note = crafted.string("n" * 65000)
    crafted.add(entry(MAPPING), 5_000_000)
    for instant_ns in range(1, 200):
        crafted.add(entry(NOTE, note), 16000)
        crafted.checkpoint(instant_ns)
    path = crafted.save(tmp_path / "file", 1000)
    done = offcpu("flame", "-i", path, preexec_fn=address_space(128 * MIB))
    assert done.stderr.count("note: nnn") == 1


def test_flame_keeps_little_of_each_thread_in_a_fork_storm(tmp_path):
    crafted, count = Crafted(), 400_000
    comm = crafted.string("sh")
    for number in range(1, count + 1):
        crafted.thread(number, comm, number * 1000)
        crafted.exit(number, number * 1000 + 1000, on_cpu_ns=1000)
        if number % 5000 == 0:
            crafted.checkpoint(number * 1000 + 1000)
    path = crafted.save(tmp_path / "file", 10**9)
    done = offcpu("flame", "-i", path, preexec_fn=address_space(176 * MIB))
    assert done.stdout == f"sh;[no stack: not sampled];[on-cpu] {count}\n"


def test_memory_far_beyond_the_size_of_the_file_is_refused_whatever_pads_it(tmp_path):
    crafted = Crafted()
    comm = crafted.string("n" * 65000)
    for number in range(1, 20_001):
        crafted.thread(number, comm)
        crafted.exit(number, 500, on_cpu_ns=500)
    path = crafted.save(tmp_path / "file", 1000)
    os.truncate(path, 1 << 36)
    message = refusal("export", "-f", "firefox", "-i", path, "-o", tmp_path / "out.json")
    assert "MiB of memory, far more than recordings of its size do" in message
    assert list(tmp_path.iterdir()) == [path]


def test_calls_that_all_cover_the_same_waits_are_refused_by_the_format(tmp_path):
    crafted = Crafted()
    name = crafted.string("call")
    crafted.thread(1)
    crafted.first_wait(1, 1000)
    crafted.next_waits(1, 200_000 - 1)
    crafted.add(entry(SPAN, 1, name, 0, crafted.at(0), 0, 0, 2 * 10**8), 200_000)
    path = crafted.save(tmp_path / "file", 2 * 10**8)
    assert "spans nest deeper than the limit of 128" in refusal("report", "-i", path)


def test_time_far_beyond_the_size_of_the_file_is_refused(long_renames):
    message = refusal_to_dump(long_renames)
    assert "s of CPU time, far more than" in message and "OFFCPU_TIME_LIMIT" in message


def test_the_environment_replaces_the_caps(long_renames, many_waits):
    message = refusal_to_dump(long_renames, env=with_limits(TIME=" 1 S "))
    assert "the limit of 1 s of CPU time. " in message
    limits = with_limits(MEMORY="100m")
    assert "the limit of 100 MiB of memory. " in refusal("why", "-i", many_waits, env=limits)
    assert offcpu("why", "-i", many_waits, env=with_limits(MEMORY="1G")).stdout
    assert offcpu("flame", "-i", many_waits, env=limits).stdout.endswith(" 3000000\n")


@pytest.mark.parametrize("limits", [{"MEMORY": "lots"}, {"MEMORY": "0"}, {"TIME": "1ms"}])
def test_a_malformed_cap_is_named(limits, many_waits):
    done = offcpu("flame", "-i", many_waits, status=2, env=with_limits(**limits))
    assert f"OFFCPU_{next(iter(limits))}_LIMIT: " in done.stderr


def test_an_output_survives_when_memory_runs_out(many_waits, tmp_path):
    output = tmp_path / "events"
    output.write_text("earlier")
    small = address_space(128 * MIB)
    assert "out of memory" in refusal("script", "-i", many_waits, "-o", output, preexec_fn=small)
    assert list(tmp_path.iterdir()) == [output] and output.read_text() == "earlier"


def test_an_ordinary_recording_earns_more_than_the_first_allowance(tmp_path):
    subprocess.run([BUILD / "many_waits", tmp_path / "file", "9000000"], check=True)
    peak = ["/usr/bin/time", "-f", "%M", OFFCPU, "why", "--longest", "-i", tmp_path / "file"]
    done = subprocess.run(peak, capture_output=True, text=True, check=True)
    assert int(done.stderr) * 1024 > 512 * MIB and "The longest wait" in done.stdout
