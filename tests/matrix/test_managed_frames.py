"""Managed frames on arm64: Python's, with its thread names and GIL, and no others."""

import pytest
from stack_checks import holds, user_frames

PROGRAM = """
import os, threading, time
class Store:
    def save(self):
        time.sleep(0.3)
def stay():
    os.read(os.pipe()[0], 1)
def hog():
    sum(range(3_000_000))
def serve():
    serving.set()
    while not hogged.is_set():
        time.sleep(0.001)
    sorted([1], key=lambda _: Store().save())
    open("saved", "w").close()
    stay()  # names are read from living threads
serving, hogged = threading.Event(), threading.Event()
threading.Thread(target=stay, name="there before the recording").start()
open("started", "w").close()
open("go").read()
threading.Thread(target=lambda: (serving.wait(), hog(), hogged.set(), stay()), name="hog").start()
threading.Thread(target=serve, name="server").start()
stay()
"""


@pytest.mark.kernels("6.1-arm64")
def test_python(guest):
    recording = guest.attach(
        "-p $python -F 99",
        before=f"""
            rm -f go started saved; mkfifo go
            /usr/bin/python3 -S -c '{PROGRAM}' &
            python=$!
            until [ -e started ]; do kill -0 $python; sleep 0.1; done
        """,
        during="""
            catch_up; echo >go
            until [ -e saved ]; do kill -0 $python; sleep 0.1; done
            catch_up
        """,
    )
    events = recording.script()

    def stacks(comm, state):
        return [user_frames(e) for e in events if e["comm"] == comm and e["state"] == state]

    old, saving = ["Thread.run", "stay", "read"], ["serve", "serve.<locals>.<lambda>", "Store.save"]
    assert any(holds(frames, *old) for frames in stacks("there before the recording", "blocked"))
    assert any(holds(frames, "Thread.run", *saving) for frames in stacks("server", "blocked"))
    assert any(holds(frames, "Thread.run", "hog") for frames in stacks("hog", "on-cpu"))
    [hog] = {event["tid"] for event in events if event["comm"] == "hog"}
    for_gil = [e for e in events if e["comm"] == "server" and e.get("object", "").startswith("GIL")]
    assert hog in {event.get("lock_owner_tid") for event in for_gil}
    assert recording.report()["stacks"]["managed_named_share"] >= 0.99


@pytest.mark.kernels("6.1-arm64")
@pytest.mark.parametrize("file, runtime", [("node", "Node.js"), ("libjvm.so", "A JVM")])
def test_a_runtime_that_is_not_read_has_native_frames_and_one_note(guest, file, runtime):
    """A file is taken for the runtime's by its name, and nothing more is asked of it here."""
    guest.run(f"cp $(which known) {file}")
    recording = guest.record(f"./{file} light-mix")
    report = recording.report()
    assert sum(f"{runtime} is read only on x86-64" in note for note in report["notes"]) == 1
    assert recording.width("long_sleep") > 0 == report["stacks"]["managed_ns"]
