"""A helper that is killed, stuck or over its limit is counted, and costs one file at most."""

import os
import re
import signal
import subprocess
import time
from contextlib import contextmanager
from pathlib import Path

import pytest
from harness import TIMEOUT_S, Recorder, Target, needs_root, record, workload
from stack_checks import assert_whole, compile_c, holds, waits

pytestmark = needs_root

# Calls a library that has nothing to do with the rest, once told to.
CALLER = r"""
#include <stdio.h>
#include <unistd.h>
void in_library(void);
__attribute__((noipa)) void in_program(void) { usleep(30000); __asm__(""); }
int main(void) {
    in_library(); puts("ready"); fflush(stdout); getchar();
    in_library(); in_program(); puts("done"); fflush(stdout); getchar();
}
"""
LIBRARY = '#include <unistd.h>\nvoid in_library(void) { usleep(30000); __asm__(""); }'


def build(folder, library_folder):
    (folder / "caller.c").write_text(CALLER)
    (folder / "library.c").write_text(LIBRARY)
    compile_c(folder / "libother.so", folder / "library.c", "-g", "-shared", "-fPIC")
    linking = [f"-L{folder}", "-lother", f"-Wl,-z,now,-rpath,{library_folder}"]
    return compile_c(folder / "caller", folder / "caller.c", "-g", *linking)


def status_of(pid):
    return dict(re.findall(r"(\w+):\t(.*)", Path(f"/proc/{pid}/status").read_text()))


def helper_of(recorder, name):
    pid = recorder.process.pid
    children = Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
    [helper] = [int(child) for child in children if status_of(child)["Name"] == name]
    return helper


def run_to_the_end(target, recorder):
    target.go()
    assert target.process.stdout.readline().strip() == "done"
    return recorder.stop()


def failures(recording):
    return recording.report()["lost"]["helper_failed"]


def notes_about(recording, name):
    return [note for note in recording.report()["notes"] if "helper" in note and name in note]


def test_the_parser_has_no_rights_and_no_descriptors(tmp_path):
    with Target(build(tmp_path, tmp_path)) as target:
        with Recorder(tmp_path / "data", "-p", target.pid) as recorder:
            parser = helper_of(recorder, "offcpu-parser")
            status, maps = status_of(parser), Path(f"/proc/{parser}/maps").read_text()
            descriptors = [os.readlink(fd) for fd in Path(f"/proc/{parser}/fd").iterdir()]
            own_maps = Path(f"/proc/{recorder.process.pid}/maps").read_text()
            recording = run_to_the_end(target, recorder)

    assert int(status["CapPrm"], 16) == 0
    assert (status["NoNewPrivs"], status["Seccomp"]) == ("1", "2")
    assert not any("anon_inode" in text for text in [maps, *descriptors])
    assert "libother.so" in maps and "libother.so" not in own_maps
    assert failures(recording) == 0
    assert not Path(f"/proc/{parser}").exists()


@pytest.mark.parametrize("blow", [signal.SIGKILL, signal.SIGSTOP], ids=["killed", "stuck"])
@pytest.mark.parametrize("name", ["offcpu-parser", "offcpu-io"])
def test_a_helper_is_replaced(tmp_path, name, blow):
    with Target(build(tmp_path, tmp_path)) as target:
        with Recorder(tmp_path / "data", "-p", target.pid) as recorder:
            (tmp_path / "libother.so").unlink()
            os.kill(helper_of(recorder, name), blow)
            recording = run_to_the_end(target, recorder)

    assert failures(recording) == 1
    assert_whole(waits(recording, "in_library"), 1)
    assert_whole(waits(recording, "in_program"), 1)


def test_no_event_is_lost_while_a_helper_is_stuck(tmp_path):
    """The naps of the second that it takes to give up on the helper would fill the rings twice."""
    with Target(build(tmp_path, tmp_path)) as target:
        with Target(workload("rhythms"), "naps", "--wait") as napper:
            pids = f"{target.pid},{napper.pid}"
            with Recorder(tmp_path / "data", "-p", pids, "-m", "32") as recorder:
                napper.go()
                time.sleep(0.3)
                os.kill(helper_of(recorder, "offcpu-parser"), signal.SIGSTOP)
                target.go()
                napper.finish()
                recording = recorder.stop()

    lost = recording.report()["lost"]
    assert (lost["helper_failed"], lost["ring_full"]) == (1, 0)
    assert len(waits(recording, "nap")) >= 0.95 * 8 * 1200


def endless_name():
    """Each type holds the one before twice, and the demangler visits all before it prints."""
    digits = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ"
    types = (f"S{digits[i // 36]}{digits[i % 36]}_" for i in range(1, 61))
    return "_Z1fIDp1aI1x" + "".join(f"S0_I{last}{last}E" for last in types) + "EEvv"


def test_a_name_that_would_take_years_costs_the_names_of_its_file(tmp_path):
    program = compile_c(tmp_path / "shapes", "shapes.c", f"-Douter={endless_name()}")
    recording = record(tmp_path / "data", program, "chain")
    stacks = waits(recording)

    assert failures(recording) == 2
    assert any("took too long" in note for note in notes_about(recording, "shapes"))
    assert len(stacks) == 2
    assert all(holds(frames, "__libc_start_main", "nanosleep") for frames in stacks)


@contextmanager
def fuse_mirror(source, place):
    """Yields the server, whose mount namespace has the mirror."""
    if not os.access("/dev/fuse", os.W_OK):
        pytest.skip("this machine has no /dev/fuse")
    place.mkdir()
    options = "kernel_cache,attr_timeout=0,entry_timeout=0"
    server = subprocess.Popen(["unshare", "-m", "bindfs", "-f", "-o", options, source, place])
    try:
        deadline = time.monotonic() + TIMEOUT_S
        while not Path(f"/proc/{server.pid}/root{place}/libother.so").exists():
            assert server.poll() is None and time.monotonic() < deadline
            time.sleep(0.01)
        yield server
    finally:
        server.kill()
        server.wait()


@pytest.mark.parametrize("from_the_start", [True, False])
def test_a_stalled_file_system_does_not_stop_the_recorder(tmp_path, from_the_start):
    program = build(tmp_path, tmp_path / "mirror")
    with fuse_mirror(tmp_path, tmp_path / "mirror") as server:
        with Target("nsenter", "-t", server.pid, "-m", program) as target:
            if from_the_start:
                server.send_signal(signal.SIGSTOP)
            with Recorder(tmp_path / "data", "-p", target.pid) as recorder:
                server.send_signal(signal.SIGSTOP)
                # Its successor has to open the library again.
                if not from_the_start:
                    os.kill(helper_of(recorder, "offcpu-parser"), signal.SIGKILL)
                recording = run_to_the_end(target, recorder)
            server.kill()

    assert recording.report()["complete"]
    assert failures(recording) >= 1
    assert any("stalled" in note for note in notes_about(recording, "libother.so"))
    assert_whole(waits(recording, "in_program"), 1)


@needs_root
def test_no_thread_of_the_recorder_is_open_to_its_user_without_capabilities(tmp_path):
    without = ["setpriv", "--bounding-set=-all", "--inh-caps=-all"]
    idler = Target("sh", "-c", "echo ready; read line")
    with idler as target, Recorder(tmp_path / "data", "-p", target.pid) as recorder:
        tasks = list(Path(f"/proc/{recorder.process.pid}/task").iterdir())
        assert len(tasks) > 1
        for task in tasks:
            done = subprocess.run([*without, "cat", task / "maps"], capture_output=True, text=True)
            assert "Permission denied" in done.stderr
