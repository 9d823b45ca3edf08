"""A file's code that runs from somewhere other than an ordinary mapping of that file."""

import mmap

import pytest
from harness import Recorder, Target, needs_root, record_lingering
from stack_checks import assert_whole, compile_c, waits

pytestmark = needs_root


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    folder = tmp_path_factory.mktemp("relocated")
    flags = ["-DLIBRARY", "-shared", "-fPIC", "-Wl,-e,enter,-z,separate-code"]
    library = compile_c(folder / "library.so", "parts/relocated.c", *flags)
    return compile_c(folder / "relocated", "parts/relocated.c"), library


def assert_whole_launched_and_attached(path, *command):
    launched = record_lingering(path, *command)
    assert_whole(waits(launched, "nap"), 2, "enter", "inside", "nap")
    with Target(*command) as target, Recorder(path, "-p", target.pid) as recorder:
        target.go()
        assert_whole(waits(recorder.wait(), "nap"), 2, "enter", "inside", "nap")


@pytest.mark.parametrize("way", ["moved", "filled", "shared"])
def test_code_that_was_copied_into_its_own_place(tmp_path, built, way):
    program, library = built
    assert_whole_launched_and_attached(tmp_path / "data", program, way, library)


@pytest.mark.parametrize("front", ["archive", "program"])
def test_a_library_inside_another_file(tmp_path, built, front):
    program, library = built
    offset = 64 * mmap.PAGESIZE
    start = program.read_bytes() if front == "program" else b"PK\3\4"
    archive = tmp_path / "bundle"
    archive.write_bytes(start.ljust(offset, b"\0") + library.read_bytes() + b"PK\5\6")
    assert_whole_launched_and_attached(tmp_path / "data", program, "archived", archive, str(offset))
