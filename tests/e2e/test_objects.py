"""What tells one object from another, and what the recording knows of each."""

import re
import sys

import pytest
from harness import ROOT, Recorder, Recording, Target, needs_root, record, wait_until_asleep

SOCKETS = """
import socket, threading, time
def talk(family, address):
    server = socket.socket(family)
    server.bind(address)
    server.listen(0)
    # From a port below the ephemeral range where one is free, so that ports tell nothing.
    client = socket.socket(family)
    for port in range(20000, 20100) if family != socket.AF_UNIX else []:
        try:
            client.bind((address[0], port))
            break
        except OSError:
            pass
    client.connect(server.getsockname())
    accepted = server.accept()[0]
    def answer():
        accepted.recv(1), time.sleep(0.1), accepted.send(b"a")
    thread = threading.Thread(target=answer)
    thread.start()
    time.sleep(0.1), client.send(b"q"), client.recv(1), thread.join()
    return server.getsockname()
print(talk(socket.AF_INET, ("127.0.0.1", 0))[1])
talk(socket.AF_UNIX, "door")
"""

# Two forks wait on the same private address, and on two shared pages that each maps elsewhere.
FUTEXES = """
import ctypes, mmap, os, platform
call = {"x86_64": 202, "aarch64": 98}[platform.machine()]
def wait(memory):
    word = ctypes.c_int.from_buffer(memory)
    timeout = (ctypes.c_long * 2)(0, 50_000_000)
    ctypes.CDLL(None).syscall(call, ctypes.byref(word), 0, 0, timeout)
    return ctypes.addressof(word)
private, file = mmap.mmap(-1, 65536, mmap.MAP_PRIVATE), os.memfd_create("shared")
os.ftruncate(file, 2 * 65536)
views = [[mmap.mmap(file, 65536, offset=at) for at in (0, 65536)] for _ in range(2)]
child = os.fork()
os.write(1, b"%d %d %d\\n" % (wait(private), *map(wait, views[bool(child)])))
child and os.wait()
"""

# With a timeout, Python polls before it reads. The earlier polls leave their tables on the stack.
POLLS = """
import select, socket
server = socket.create_server(("127.0.0.1", 0))
client = socket.create_connection(server.getsockname(), timeout=600)
accepted, earlier = server.accept(), select.poll()
earlier.register(server, select.POLLIN)
for _ in range(50):
    earlier.poll(1)
print("ready", flush=True)
client.recv(1)
"""


def objects(recording):
    """The fields of each distinct object that `dump` shows."""
    lines = set(re.findall(r"^\tobject (.*)", recording.read("dump"), re.M))
    return [dict(re.findall(r'(\S+)="?([^" ]*)', line)) for line in lines]


@needs_root
def test_a_socket_has_both_ends_and_says_who_opened_it(tmp_path):
    recording = record(tmp_path / "data", sys.executable, "-c", SOCKETS, cwd=tmp_path)
    found = {(o.get("protocol"), o.get("origin")): o for o in objects(recording)}
    port = recording.stdout.strip()
    assert found["tcp", "accept"]["local.port"] == found["tcp", "connect"]["remote.port"] == port
    assert found["unix", "accept"]["peer_inode"] == found["unix", "connect"]["inode"]


@needs_root
@pytest.mark.parametrize("options", [[], ["--sample-only"]])
def test_a_poll_that_never_ends_has_its_socket(tmp_path, options):
    with Target(sys.executable, "-c", POLLS) as target:
        wait_until_asleep(target.pid, 1)
        with Recorder(tmp_path / "data", "-p", target.pid, "-d", 0.3, *options) as recorder:
            recording = recorder.wait()
    [wait] = recording.script("--state", "blocked")
    assert wait["reason"] == "poll" and "->127.0.0.1:" in wait["object"]


@needs_root
def test_a_futex_is_one_object_only_where_its_memory_is_shared(tmp_path):
    recording = record(tmp_path / "data", sys.executable, "-c", FUTEXES)
    one, other = (
        [hex(int(word)) for word in line.split()] for line in recording.stdout.splitlines()
    )
    assert one[0] == other[0] and not set(one[1:]) & set(other[1:])
    futexes = [o for o in objects(recording) if o.get("address") in one + other]
    assert len({o["pid"] for o in futexes if o["address"] == one[0]}) == 2
    shared = [o for o in futexes if o["address"] != one[0]]
    assert sorted(o.get("offset", "0") for o in shared) == ["0", "0x10000"]
    rows = [row for row in recording.report()["objects"] if row["object"] in one + other]
    assert [row["count"] for row in rows if row["object"] == one[0]] == [1, 1]
    # An object's idle waits have a row of their own.
    counts = [sum(r["count"] for r in rows if r["object"] == o["address"]) for o in shared]
    assert counts == [2, 2]


@needs_root
def test_a_futex_is_another_object_in_the_next_program_with_its_pid(tmp_path):
    """Without random addresses, the program has the lock at the same one after it execs itself."""
    again = "import os, sys; sys.argv[1:] or os.execv(sys.executable, sys.orig_argv + ['again'])"
    wait = "print(wait(private), flush=True)\n"
    script = FUTEXES.split("os.ftruncate")[0] + wait + again
    recording = record(tmp_path / "data", "setarch", "-R", sys.executable, "-c", script)
    first, second = (hex(int(line)) for line in recording.stdout.split())
    assert first == second
    assert [row["count"] for row in recording.report()["objects"] if row["object"] == first] == [
        1,
        1,
    ]


def test_format_1_gains_objects_and_traits():
    recording = Recording(ROOT / "tests" / "fixtures" / "format-1.data")
    found = objects(recording)
    lock = {"kind": "futex", "name": "cache_lock", "pid": "107", "address": "0x5575ae0091e0"}
    assert lock in found and {o["kind"] for o in found} == {"futex", "pipe"}
    traits = '"pthread_mutex_lock" kind=user runtime=libc layer=system primitive=mutex'
    assert traits in recording.read("dump")


def test_the_fixture_of_format_2_reads_as_it_did():
    """It is `offcpu record -- waits FOLDER`, and must never be made anew. Only what is there is
    checked, so that the format can gain fields and records."""
    recording = Recording(ROOT / "tests" / "fixtures" / "format-2.data")
    report = recording.report()
    assert report["complete"] and report["duration_ns"] == 1_188_563_554
    keys = ["comm", "on_cpu_ns", "runnable_ns", "blocked_ns", "switches"]
    assert ["waits", 18691568, 226018823, 938278910, 62] in [
        [t[key] for key in keys] for t in report["threads"]
    ]
    waits = recording.script("--state", "blocked")
    for function, text, waker in [
        ("read_pipe", "pipe:[180885]", "helper"),
        ("read_event", "anon_inode:[eventfd]", "helper"),
        ("read_tcp", "tcp 127.0.0.1:35374->127.0.0.1:36619", "helper"),
        ("read_unix", "unix door socket:[180897]", "helper"),
        ("lock_file", "/tmp/waits/d/data file", "helper"),
        ("lock_mutex", "global_lock (0x559bfdac8220)", "holder"),
    ]:
        wait = max((w for w in waits if function in w["stack"]), key=lambda w: w["duration_ns"])
        assert (wait["object"], wait["waker"]["comm"]) == (text, waker)
    assert ("tcp", "listen") in {(o.get("protocol"), o.get("origin")) for o in objects(recording)}
    assert "kind=user runtime=libc layer=system primitive=mutex" in recording.read("dump")
