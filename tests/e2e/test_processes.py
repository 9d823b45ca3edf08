"""Stacks follow processes through exec, fork, namespaces and changes to their files."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest
from harness import (
    OFFCPU,
    Recorder,
    Recording,
    Target,
    needs_root,
    record,
    record_lingering,
    wait_until,
    workload,
)
from stack_checks import (
    CHAIN,
    PLUGIN_FRAME_SIZES,
    TRUNCATED,
    assert_brief_naps,
    assert_whole,
    compile_c,
    compile_plugins,
    holds,
    run,
    user_frames,
    waits,
)

pytestmark = needs_root
LIVES, SHAPES = workload("lives"), workload("shapes")


@pytest.fixture(scope="module")
def twins(tmp_path_factory):
    """Two programs at the same fixed addresses, whose `brief` is `first` and `second`."""
    folder = tmp_path_factory.mktemp("twins")
    return [
        compile_c(folder / name, "lives.c", "-no-pie", f"-Dbrief={name}", optimization)
        for name, optimization in [("first", "-O2"), ("second", "-O1")]
    ]


def test_processes_that_live_for_milliseconds(tmp_path, twins):
    recording = record(tmp_path / "data", LIVES, "spawn_many", *twins * 40)
    assert_brief_naps(recording, 40, "first")
    assert_brief_naps(recording, 40, "second")


def test_a_parent_waiting_in_posix_spawn_is_whole(tmp_path):
    recording = record(
        tmp_path / "data", LIVES, "spawn_many", LIVES, LIVES, options=["--threshold", 0]
    )
    events = [e for e in recording.script() if "kernel_clone_[k]" in e["stack"]]
    assert events
    assert_whole(list(map(user_frames, events)), len(events), "spawn_many", "posix_spawn")


def test_exec_from_another_thread(tmp_path):
    recording = record(tmp_path / "data", LIVES, "thread_exec", SHAPES, "chain")
    [before] = waits(recording, "exec_in_thread", "nap")
    assert TRUNCATED not in before
    assert_whole(waits(recording, "outer"), 2, *CHAIN)


def test_vfork(tmp_path):
    recording = record(tmp_path / "data", LIVES, "vfork_exec", SHAPES, "chain")
    assert_whole(waits(recording, "in_vfork_child"), 1, "vfork_exec", "in_vfork_child", "nap")
    assert_whole(waits(recording, "outer"), 2, *CHAIN)
    parent = [f for f in map(user_frames, recording.script()) if f[-1:] == ["vfork"]]
    assert parent
    assert_whole(parent, len(parent), "vfork_exec", "vfork")


def test_a_wait_has_the_name_that_its_thread_had(tmp_path):
    events = record(tmp_path / "data", LIVES, "renamed").script()
    sleeps = [e for e in events if e.get("reason") == "sleep" and "nap" in e["stack"]]
    assert [e["comm"] for e in sleeps] == ["before", "after"]


def test_a_process_whose_leader_has_exited(tmp_path):
    with Target(LIVES, "leader_exits") as target:
        wait_until(lambda: ") Z" in Path(f"/proc/{target.pid}/stat").read_text())
        with Recorder(tmp_path / "data", "-p", target.pid, "-d", "0.1") as recorder:
            stacks = list(map(user_frames, recorder.wait().script()))
    assert any(holds(f, "outlive_leader", "read") and TRUNCATED not in f for f in stacks), stacks


def test_libraries_that_take_turns_at_one_address(tmp_path):
    libraries = compile_plugins(tmp_path)
    recording = record(tmp_path / "data", LIVES, "plugins", *libraries * 16)
    assert len(set(recording.stdout.split())) == 1
    stacks = waits(recording)
    assert [f[f.index("nap") - 1] for f in stacks] == 16 * ["small", "small", "large", "large"]
    # Until the recorder hears of a change, the other library's rule may cut a stack short.
    for name in PLUGIN_FRAME_SIZES:
        whole = [f for f in stacks if name in f and f[:2] != [TRUNCATED, name]]
        assert_whole(whole, len(whole), "plugins", "run", name, "nap")
        assert len(whole) >= 12


@pytest.mark.parametrize("fate", ["deleted", "replaced", "fifo"])
def test_a_binary_that_is_gone_from_its_path(tmp_path, fate):
    program = Path(shutil.copy(SHAPES, tmp_path))
    with Target(program, "stuck") as target:
        program.unlink()
        if fate == "replaced":
            shutil.copy(LIVES, program)
        elif fate == "fifo":
            os.mkfifo(program)
        with Recorder(tmp_path / "data", "-p", target.pid) as recorder:
            target.go()
            assert_whole(waits(recorder.wait()), 2, "stuck", *CHAIN)


def test_a_library_deleted_before_the_recording(tmp_path):
    source = tmp_path / "getchar.c"
    source.write_text("#include <unistd.h>\nint getc(void *f) { return read(0, &f, 1) + 1; }\n")
    library = compile_c(
        tmp_path / "preloaded.so", source, "-shared", "-w", "-Wl,--defsym=getchar=getc"
    )
    with Target(SHAPES, "stuck", env={"LD_PRELOAD": str(library)}) as target:
        library.unlink()
        with Recorder(tmp_path / "data", "-t", target.pid, "-d", "0.2") as recorder:
            frames = user_frames(recorder.wait().script("--state", "blocked")[-1])
    assert frames[0] == "_start" and frames[frames.index("stuck") :][-2:] == ["getc", "read"]


def in_container(folder, *command):
    """Runs with copies of the workloads that only the container's own mount holds."""
    script = f'mount -t tmpfs none {folder} && cp {SHAPES} {LIVES} {folder} && exec "$@"'
    namespaces = ["unshare", "--mount", "--pid", "--fork", "--kill-child"]
    return [*namespaces, "sh", "-c", script, "sh", *command]


def only_child(pid):
    return int(Path(f"/proc/{pid}/task/{pid}/children").read_text())


def test_attaching_to_a_container(tmp_path):
    (inside := tmp_path / "inside").mkdir()
    with Target(*in_container(inside, inside / "shapes", "stuck")) as target:
        assert not list(inside.iterdir())
        pid = only_child(target.pid)
        with Recorder(tmp_path / "data", "-p", pid) as recorder:
            target.go()
            recording = recorder.wait()
    assert_whole(waits(recording), 2, "stuck", *CHAIN)
    [leader] = [thread for thread in recording.report()["threads"] if thread["tid"] == pid]
    assert leader["inner_tid"] == 1


def test_brief_processes_in_a_container(tmp_path):
    (inside := tmp_path / "inside").mkdir()
    script = f"{LIVES} spawn_many" + 20 * f" {inside}/lives" + "; echo ready; cat"
    recording = record_lingering(tmp_path / "data", *in_container(inside, "sh", "-c", script))
    assert_brief_naps(recording, 20, "brief")


def test_a_chroot(tmp_path):
    compile_c(tmp_path / "shapes", "shapes.c", "-static")
    recording = record_lingering(tmp_path / "data", "chroot", tmp_path, "/shapes", "stuck")
    assert_whole(waits(recording, "stuck"), 2, *CHAIN)


def test_the_recorder_inside_a_pid_namespace_where_ids_are_reused(tmp_path, twins):
    data = tmp_path / "data"
    command = [OFFCPU, "record", "-o", data, "--", LIVES, "reuse_pid", *twins * 5]
    run("unshare", "--pid", "--fork", "--mount-proc", *command)
    recording = Recording(data)
    for name in ["first", "second"]:
        assert_brief_naps(recording, 5, name)
    threads = [thread for thread in recording.report()["threads"] if thread["tid"] == 77]
    assert sorted(t["comm"] for t in threads) == 5 * ["first"] + 5 * ["second"]


KEEPS_FORKING = """
import os, sys, time
print("ready", flush=True)
for _ in range(150):
    pid = os.fork()
    if not pid:
        os._exit(len(sys.stdin.read()))
    print(pid, flush=True)
    time.sleep(0.003)
"""


def test_children_born_while_the_recorder_starts_are_not_missed(tmp_path):
    with Target("/usr/bin/python3", "-c", KEEPS_FORKING + "sys.stdin.read()") as target:
        with Recorder(tmp_path / "data", "-p", target.pid) as recorder:
            born = {int(target.process.stdout.readline()) for _ in range(150)}
            report = recorder.stop().report()
    assert {thread["pid"] for thread in report["threads"]} == born | {target.pid}


# Stands in for a kernel that skips the hook, as one that can preempt it now and then does.
WITHOUT_EXEC_HOOK = """
#define _GNU_SOURCE
#include <bpf/libbpf.h>
#include <dlfcn.h>
#include <string.h>
#include <unistd.h>
struct bpf_link *bpf_program__attach(const struct bpf_program *program)
{
    typeof(&bpf_program__attach) attach = dlsym(RTLD_NEXT, "bpf_program__attach");
    struct bpf_link *link = attach(program);

    if (!strcmp(bpf_program__name(program), "offcpu_exec")) {
        dup2(STDIN_FILENO, bpf_link__fd(link));
        fputs("detached\\n", stderr);
    }
    return link;
}
"""


def test_an_exec_whose_hook_is_skipped_is_made_up_for(tmp_path):
    library = tmp_path / "skip.so"
    compiler = ["gcc", "-shared", "-fPIC", "-xc", "-", "-o", library, "-lbpf"]
    subprocess.run(compiler, input=WITHOUT_EXEC_HOOK, text=True, check=True)
    environment = {**os.environ, "LD_PRELOAD": str(library)}
    recording = record(tmp_path / "data", "sh", "-c", "sleep 0.1; exec sleep 0.1", env=environment)
    assert "detached" in recording.stderr
    sleeps = [event for event in recording.script() if event.get("reason") == "sleep"]
    assert len({sleep["pid"] for sleep in sleeps}) == 2
    assert all("__libc_start_main" in sleep["stack"] for sleep in sleeps)
