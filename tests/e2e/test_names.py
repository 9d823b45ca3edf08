"""Frames get their names from wherever they are kept, and never a wrong one."""

import http.server
import os
import random
import re
import shutil
import signal
import struct
import threading
from contextlib import contextmanager

import pytest
from harness import Recorder, Recording, Target, needs_root, offcpu, record, record_lingering
from stack_checks import (
    CHAIN,
    SOURCES,
    assert_whole,
    build_id,
    compile_c,
    holds,
    most_of,
    run,
    waits,
)

pytestmark = needs_root
WITH_INLINED = ["chain", "outer", "inner", "inlined", "nap"]


class Split:
    """A program built with debug info, then split as distributions do."""

    def __init__(self, folder, *flags):
        self.program, self.debug = folder / "shapes", folder / "elsewhere" / "shapes.debug"
        self.debug.parent.mkdir()
        compile_c(self.program, "shapes.c", "-g", "-Wl,--export-dynamic-symbol=outer", *flags)
        run("objcopy", "--only-keep-debug", "--compress-debug-sections", self.program, self.debug)
        run("strip", self.program)

    def record(self, **kwargs):
        return record(self.program.parent / "data", self.program, "chain", **kwargs)


@pytest.fixture(scope="module")
def built_once(tmp_path_factory):
    return Split(tmp_path_factory.mktemp("split"))


@pytest.fixture
def split(built_once, tmp_path):
    shutil.copytree(built_once.program.parent, tmp_path, dirs_exist_ok=True)
    copy = Split.__new__(Split)
    copy.program, copy.debug = tmp_path / "shapes", tmp_path / "elsewhere" / "shapes.debug"
    return copy


def assert_only_outer_is_named(recording):
    frames = waits(recording)[0]
    own = frames[frames.index("outer") - 2 : frames.index("nanosleep")]
    pattern = [re.sub(r"0x[0-9a-f]+$", "N", name) for name in own]
    assert pattern == ["shapes+N", "shapes+N", "outer", "shapes+N", "shapes+N"]


def assert_has_lines(recording):
    source = (SOURCES / "shapes.c").read_text().splitlines()
    text = recording.read("flame", "--lines")
    for function in ["inner", "inlined"]:
        [index] = [i for i, line in enumerate(source) if f"the line of {function}" in line]
        assert re.search(rf";{function}\b[^;]*shapes\.c:{index + 1}\b", text), text


def test_a_stripped_function_never_takes_its_neighbours_name(split):
    assert_only_outer_is_named(split.record())


@pytest.mark.parametrize("flag", ["-static", "-fuse-ld=lld"])
def test_a_stripped_function_is_one_frame_and_keeps_its_addresses(tmp_path, flag):
    whole = compile_c(tmp_path / "whole", "known.c", "-g", flag)
    run("strip", "-o", tmp_path / "known", whole)
    listing = run("objdump", "--file-offsets", "--disassemble=burn_cpu", whole)
    [start] = re.findall(r"<burn_cpu> \(File Offset: (\w+)\):", listing)
    before = record(tmp_path / "data", tmp_path / "known", "faults")
    after = Recording(tmp_path / "named")
    offcpu("symbolize", "-i", before.path, "-o", after.path, "--debug-dir", tmp_path)

    assert after.width("burn_cpu") > 0
    # Each line of a flame graph is rounded to a microsecond.
    assert before.width(f"known+{start}") == pytest.approx(after.width("burn_cpu"), abs=100)
    lines = set(re.findall(r";burn_cpu\b[^;]*known\.c:(\d+)", after.read("flame", "--lines")))
    assert len(lines) > 1


@pytest.mark.parametrize("place", ["shapes.debug", ".debug/shapes.debug"])
def test_debuglink(split, tmp_path, place):
    run("objcopy", f"--add-gnu-debuglink={split.debug}", split.program)
    (tmp_path / ".debug").mkdir()
    split.debug.rename(tmp_path / place)
    recording = split.record()
    assert_whole(waits(recording), 2, *WITH_INLINED)
    assert_has_lines(recording)


@pytest.mark.parametrize("impostor", ["another build", "fifo", "endless link"])
def test_a_debuglink_to_something_else(split, tmp_path, impostor):
    run("objcopy", f"--add-gnu-debuglink={split.debug}", split.program)
    place = tmp_path / "shapes.debug"
    if impostor == "another build":
        compile_c(place, "shapes.c", "-g", "-O0")
    elif impostor == "fifo":
        os.mkfifo(place)
    else:
        place.symlink_to("/dev/zero")
    assert_only_outer_is_named(split.record())


def test_a_build_id_file_that_only_the_container_has(split, tmp_path):
    identity = build_id(split.program)
    folder = tmp_path / "debug" / ".build-id" / identity[:2]
    folder.mkdir(parents=True)
    split.debug.rename(tmp_path / "debug" / "real")
    # An absolute link, which means something else outside.
    (folder / f"{identity[2:]}.debug").symlink_to("/usr/lib/debug/real")
    script = f"mount --bind {tmp_path}/debug /usr/lib/debug && {split.program} stuck"
    recording = record_lingering(tmp_path / "data", "unshare", "--mount", "sh", "-c", script)
    assert_whole(waits(recording, "outer"), 2, *WITH_INLINED)


def test_debug_info_that_dwz_has_shared_out(split, tmp_path):
    twin, shared = tmp_path / "twin", tmp_path / "shared.debug"
    compile_c(split.program, "shapes.c", "-g")
    run("dwz", "-m", shared, split.program, shutil.copy(split.program, twin))
    assert_whole(waits(split.record()), 2, *WITH_INLINED)
    shared.unlink()
    os.mkfifo(shared)
    stacks = waits(split.record())
    assert_whole(stacks, 2, *CHAIN)
    assert "inlined" not in stacks[0]


def test_debug_sections_compressed_the_old_way(split):
    compile_c(split.program, "shapes.c", "-g")
    run("objcopy", "--compress-debug-sections=zlib-gnu", split.program)
    assert_whole(waits(split.record()), 2, *WITH_INLINED)


@pytest.mark.parametrize("damage", ["size too small", "size too large", "stream"])
def test_a_damaged_compressed_section_costs_only_the_inlined_frames(split, damage):
    compile_c(split.program, "shapes.c", "-g", "-gz=zlib")
    headers = run("readelf", "-SW", split.program)
    start = int(re.search(r"\.debug_info +PROGBITS +\w+ (\w+)", headers)[1], 16)
    image = bytearray(split.program.read_bytes())
    if damage == "stream":
        image[start + 100 : start + 108] = bytes(8)
    else:
        struct.pack_into("<Q", image, start + 8, 16 if damage == "size too small" else 3 << 20)
    split.program.write_bytes(image)
    stacks = waits(split.record())
    assert_whole(stacks, 2, *CHAIN)
    assert "inlined" not in stacks[0]


def test_a_unit_that_the_address_ranges_leave_out(split, tmp_path):
    unlisted, listed = tmp_path / "shapes.o", tmp_path / "listed.c"
    compile_c(unlisted, "shapes.c", "-g", "-c")
    run("objcopy", "--remove-section=.debug_aranges", unlisted)
    listed.write_text("int listed(void) { return 1; }")
    compile_c(split.program, listed, "-g", unlisted)
    assert_whole(waits(split.record()), 2, *WITH_INLINED)


# One unit that covers all code. Its entries share a list of a million empty ranges.
SHARED_RANGES = """
.section .debug_abbrev
.byte 1, 0x11, 1, 0x11, 0x01, 0x12, 0x07, 0, 0
.byte 2, 0x2e, 1, 0x11, 0x01, 0x12, 0x07, 0, 0
.byte 3, {tag}, 0, 0x55, 0x17, 0, 0, 0
.section .debug_info
.long 1f - . - 4; .short 4; .long 0; .byte 8
.byte 1; .quad 64, 1 << 40
.byte 2; .quad 64, 1 << 40
.rept 100000; .byte 3; .long 0; .endr
.byte 0, 0
1:
.section .debug_ranges
.fill 2000000, 8, 1
.quad 0, 0
.section .note.GNU-stack, "", @progbits
"""


@pytest.mark.parametrize("tag", [0x2E, 0x0B], ids=["functions", "blocks"])
def test_debug_info_that_would_take_hours_leaves_the_symbols(tmp_path, tag):
    (tmp_path / "dwarf.s").write_text(SHARED_RANGES.format(tag=tag))
    program = compile_c(tmp_path / "shapes", "shapes.c", tmp_path / "dwarf.s")
    assert_whole(waits(record(tmp_path / "data", program, "chain")), 2, *CHAIN)


def test_mini_debug_info(split, tmp_path):
    run("objcopy", "--strip-debug", split.debug, tmp_path / "mini")
    run("xz", tmp_path / "mini")
    run("objcopy", "--add-section", f".gnu_debugdata={tmp_path}/mini.xz", split.program)
    assert_whole(waits(split.record()), 2, *CHAIN)


@contextmanager
def debuginfod(split):
    """Yields an environment that points at a server of this one file, and its list of requests."""
    wanted, requests = f"/buildid/{build_id(split.program)}/debuginfo", []

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            requests.append(self.path)
            body = split.debug.read_bytes() if self.path == wanted else b""
            self.send_response(200 if body else 404)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.02]).start()
        try:
            yield {
                "DEBUGINFOD_URLS": f"http://127.0.0.1:{server.server_port}",
                "DEBUGINFOD_CACHE_PATH": str(split.program.parent / "cache"),
            }, requests
        finally:
            server.shutdown()


def test_debuginfod_is_asked_only_when_set_up(split, tmp_path):
    with debuginfod(split) as (environment, requests):
        plain = split.record(env={**environment, "DEBUGINFOD_URLS": ""})
        assert_only_outer_is_named(plain)
        assert not requests
        offcpu("symbolize", "-i", plain.path, "-o", tmp_path / "named", env=environment)
        assert_whole(waits(Recording(tmp_path / "named")), 2, *WITH_INLINED)
        assert requests
        assert_whole(waits(split.record(env=environment)), 2, *WITH_INLINED)


@pytest.mark.parametrize("flag", ["-pie", "-no-pie", "-fuse-ld=lld", "-fuse-ld=gold"])
def test_symbolize_needs_only_the_debug_file(tmp_path, flag):
    split = Split(tmp_path, flag)
    before, after = split.record(), Recording(tmp_path / "named")
    identity = build_id(split.program)
    split.program.unlink()
    assert identity in offcpu("symbolize", "-i", before.path, "-o", after.path).stdout
    offcpu("symbolize", "-i", before.path, "-o", after.path, "--debug-dir", split.debug.parent)
    assert_whole(waits(after), 2, *WITH_INLINED)
    assert_has_lines(after)
    assert after.report()["threads"] == before.report()["threads"]

    again = Recording(tmp_path / "again")
    offcpu("symbolize", "-i", after.path, "-o", again.path, "--debug-dir", split.debug.parent)
    assert again.flame() == after.flame()


def test_symbolize_refuses_bad_input_and_loses_nothing(split, tmp_path):
    data, out = split.record().path, tmp_path / "out"
    original = data.read_bytes()
    assert "-o" in offcpu("symbolize", "-i", data, status=2).stderr
    assert "being read" in offcpu("symbolize", "-i", data, "-o", data, status=2).stderr
    missing = offcpu("symbolize", "-i", data, "-o", out, "--debug-dir", tmp_path / "no", status=1)
    assert "no such file" in missing.stderr
    assert "recording" in offcpu("symbolize", "-i", split.program, "-o", out, status=1).stderr
    assert data.read_bytes() == original and not out.exists()


def test_programs_damaged_wherever_the_loader_does_not_look(tmp_path):
    image = compile_c(tmp_path / "intact", "lives.c", "-g").read_bytes()
    [table], [count] = struct.unpack_from("Q", image, 0x20), struct.unpack_from("H", image, 0x38)
    segments = [struct.unpack_from("8xQ16xQ", image, table + 56 * i) for i in range(count)]
    loaded_end = max(offset + size for offset, size in segments)
    chance, programs = random.Random(1), []
    for i in range(40):
        damaged = bytearray(image)
        for _ in range(2 ** (i % 10)):
            damaged[chance.randrange(loaded_end, len(image))] = chance.choice([0, 0x7F, 0xFF])
        programs.append(tmp_path / f"damaged{i}")
        programs[-1].write_bytes(damaged[: chance.randrange(loaded_end, 3 * len(image))])
        programs[-1].chmod(0o755)
    stacks = waits(record(tmp_path / "data", tmp_path / "intact", "spawn_many", *programs))
    assert len(stacks) >= most_of(40)
    assert all(holds(frames, "nanosleep") for frames in stacks)


@pytest.mark.parametrize(
    "compiler, flags, packer",
    [
        ("gcc", ["-gdwarf-5"], None),
        ("gcc", ["-gdwarf-5", "-gz", "-ffunction-sections"], None),
        ("gcc", ["-gdwarf-4"], None),
        ("gcc", ["-gdwarf-4"], "dwp"),
        ("clang", ["-gdwarf-5"], None),
        ("clang", ["-gdwarf-5"], "llvm-dwp"),
    ],
)
def test_split_dwarf(tmp_path, compiler, flags, packer):
    """A unit comes first that is not ours, so that ours starts in the middle of each section."""
    (tmp_path / "first.c").write_text("int first(int n) { return n ? first(n / 3) * n : 7; }")
    sources = ["first.c", SOURCES / "shapes.c"]
    run(compiler, "-O2", "-g", "-gsplit-dwarf", *flags, "-c", *sources, cwd=tmp_path)
    run(compiler, "-pthread", "-o", "shapes", "first.o", "shapes.o", cwd=tmp_path)
    if packer:
        run(packer, "-o", "shapes.dwp", "first.dwo", "shapes.dwo", cwd=tmp_path)
        (tmp_path / "shapes.dwo").unlink()
    recording = record(tmp_path / "data", tmp_path / "shapes", "chain")

    assert_whole(waits(recording), 2, *WITH_INLINED)
    assert_has_lines(recording)


def test_the_split_dwarf_of_another_build_is_not_believed(tmp_path):
    run("gcc", "-O2", "-g", "-gsplit-dwarf", "-c", SOURCES / "shapes.c", cwd=tmp_path)
    run("gcc", "-pthread", "-o", "shapes", "shapes.o", cwd=tmp_path)
    rebuilt = ["-Dinlined=impostor", SOURCES / "shapes.c"]
    run("gcc", "-O2", "-g", "-gsplit-dwarf", "-c", *rebuilt, cwd=tmp_path)
    stacks = waits(record(tmp_path / "data", tmp_path / "shapes", "chain"))

    assert_whole(stacks, 2, *CHAIN)
    assert not any("impostor" in frames for frames in stacks)


def test_programs_that_are_deleted_moments_after_they_ran(tmp_path):
    program = compile_c(tmp_path / "lives", "lives.c")
    script = 'for i in $(seq 200); do cp "$0" "$0$i"; "$0$i" brief; rm "$0$i"; done'
    recording = record(tmp_path / "data", "sh", "-c", script, program)

    assert len(waits(recording, "main", "brief")) >= most_of(200)


@pytest.mark.skipif(
    tuple(map(int, re.findall(r"\d+", os.uname().release)[:2])) < (7, 3),
    reason="an older kernel may not be asked for build ids",
)
def test_a_program_that_was_gone_before_it_could_be_opened_is_named_later(split, tmp_path):
    identity = build_id(split.program)
    script = 'echo ready; read go; "$0" chain; rm "$0"'
    with Target("sh", "-c", script, split.program) as target:
        with Recorder(tmp_path / "data", "-p", target.pid) as recorder:
            recorder.process.send_signal(signal.SIGSTOP)
            target.go()
            target.finish()
            recorder.process.send_signal(signal.SIGCONT)
            before, after = recorder.wait(), Recording(tmp_path / "named")

    assert not waits(before, "nap") and identity in before.read("dump")
    offcpu("symbolize", "-i", before.path, "-o", after.path, "--debug-dir", split.debug.parent)
    assert len(waits(after, "nap", "nanosleep")) == 2
