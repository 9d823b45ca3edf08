"""Who a process is, who holds a file lock, whose quota ran out, and who ends a short wait."""

import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest
import servers
from harness import MS, Recorder, Target, needs_root, record, wait_until, wait_until_asleep
from score import cgroups

pytestmark = needs_root

HOLDER = """
import fcntl, sys
file = open(sys.argv[2], "a")
getattr(fcntl, sys.argv[1])(file, fcntl.LOCK_EX)
print("ready", flush=True)
sys.stdin.readline()
"""


def python(folder, name, source, *args):
    (folder / name).write_text(source)
    return [sys.executable, folder / name, *args]


@contextmanager
def contended_lock(folder, call):
    command = python(folder, "backup.py", HOLDER, call, folder / "lock")
    with Target(*command) as holder, subprocess.Popen(command, stdin=subprocess.DEVNULL) as waiter:
        try:
            wait_until(lambda: f" {waiter.pid} " in Path("/proc/locks").read_text())
            wait_until_asleep(waiter.pid, 1)
            yield holder, waiter
        finally:
            waiter.kill()


def lock_waits(recording):
    return [event for event in recording.script() if event.get("reason") == "file lock"]


def test_a_script_is_the_label_and_its_arguments_are_not_kept(tmp_path):
    command = python(tmp_path, "job.py", "import time; time.sleep(0.05)", "--password=hunter2")
    recording = record(tmp_path / "out", *command)
    assert [thread["label"] for thread in recording.report()["threads"]] == ["job.py"]
    assert "hunter2" not in recording.read("dump")


def test_a_title_keeps_only_known_words(tmp_path):
    script = '$0 = "mailer: worker process hunter2 -p idle"; select undef, undef, undef, 0.05'
    recording = record(tmp_path / "out", "perl", "-e", script.replace("hunter2", 'hun" . "ter2'))
    assert recording.report()["threads"][0]["label"] == "mailer: worker process"
    assert "hunter2" not in recording.read("dump")


def test_postgres_sessions_have_the_titles_of_their_waits(tmp_path):
    with servers.postgres() as server:
        server.sql("create table t (a int)")

        def count(condition):
            return server.sql(f"select count(*) from pg_stat_activity where {condition}")

        with subprocess.Popen(server.psql(), stdin=subprocess.PIPE, text=True) as session:
            print("begin; select * from t;", file=session.stdin, flush=True)
            wait_until(lambda: count("state = 'idle in transaction' and query ~ 'from t'") == "1")
            with subprocess.Popen(server.psql("-c", "alter table t add b int")):
                wait_until(lambda: count("wait_event = 'relation'") == "1")
                with Recorder(tmp_path / "out", "-p", server.pid, "-d", "0.2") as recorder:
                    recording = recorder.wait()
                session.stdin.close()
    labels = {thread["label"] for thread in recording.report()["threads"]}
    assert labels >= {
        "postgres: idle in transaction",
        "postgres: ALTER TABLE waiting",
        "postgres: checkpointer",
    }


@pytest.mark.parametrize("call", ["flock", "lockf"])
def test_a_lock_from_before_the_recording_has_its_holder(tmp_path, call):
    with contended_lock(tmp_path, call) as (holder, waiter):
        with Recorder(tmp_path / "out", "-p", waiter.pid, "-d", "0.1") as recorder:
            (wait,) = lock_waits(recorder.wait())
    assert wait["object"] == str(tmp_path / "lock")
    assert wait["lock_holder"] == {"pid": holder.pid, "name": "backup.py"}


def test_a_waker_outside_the_target_has_its_pid_and_label(tmp_path):
    with contended_lock(tmp_path, "flock") as (holder, waiter):
        with Recorder(tmp_path / "out", "-p", waiter.pid) as recorder:
            holder.go()
            (wait,) = lock_waits(recorder.wait())
    assert (wait["waker"]["pid"], wait["waker"]["label"]) == (holder.pid, "backup.py")


def test_sqlite_sleeps_for_its_file_and_other_sleeps_do_not(tmp_path):
    connect = (
        "import sqlite3, sys, time\ndb = sqlite3.connect(sys.argv[1], 0.2, isolation_level=None)\n"
    )
    hold = connect + "db.execute('begin immediate'); print('ready', flush=True); input()"
    retry = connect + "try: db.execute('begin immediate')\nexcept sqlite3.Error: db.close()\n"
    database = tmp_path / "orders.db"
    with Target(*python(tmp_path, "import.py", hold, database)) as holder:
        command = python(tmp_path, "shop.py", retry + "time.sleep(0.3)", database)
        recording = record(tmp_path / "out", *command)
    waits = lock_waits(recording)
    assert sum(wait["duration_ns"] for wait in waits) > 150 * MS
    assert {wait["object"] for wait in waits} == {str(database)}
    assert {wait["lock_holder"]["pid"] for wait in waits} == {holder.pid}
    (sleep,) = [event for event in recording.script() if event.get("reason") == "sleep"]
    assert sleep["duration_ns"] > 290 * MS


def test_a_throttled_thread_names_the_ancestor_that_has_the_quota(tmp_path):
    with cgroups.cpu_quota(5000) as group:
        (group.path / "inner").mkdir()
        with cgroups.Cgroup(group.path / "inner") as inner:
            with Target(*inner.command("sh", "-c", "echo ready; while :; do :; done")) as spinner:
                with Recorder(tmp_path / "out", "-p", spinner.pid, "-d", "1") as recorder:
                    queues = recorder.wait().report()["run_queue"]
    (cgroup,) = [queue["cgroup"] for queue in queues if "cgroup" in queue]
    assert cgroup["path"].endswith("/" + group.path.name)
    assert (cgroup["quota_ns"], cgroup["period_ns"]) == (5 * MS, 100 * MS)


def test_sampled_short_waits_have_their_wakers(tmp_path):
    source = """
import os
down, up = os.pipe(), os.pipe()
child = os.fork() == 0
for _ in range(3000):
    if child:
        os.read(down[0], 1)
        sum(range(10000))
        os.write(up[1], b"x")
    else:
        os.write(down[1], b"x")
        os.read(up[0], 1)
"""
    events = record(tmp_path / "out", *python(tmp_path, "pair.py", source)).script("--short-waits")
    pids = {event["pid"] for event in events}
    woken = [e for e in events if "weight_ns" in e and e.get("reason") == "pipe" and "waker" in e]
    assert len(woken) >= 10
    assert all({event["pid"], event["waker"]["pid"]} == pids for event in woken)
    assert all(any("write" in frame for frame in event["waker"]["stack"]) for event in woken)
