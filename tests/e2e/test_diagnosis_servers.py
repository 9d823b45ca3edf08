"""The worked diagnoses of docs/, on Debian's PostgreSQL and Redis."""

import re
import subprocess
import time
from contextlib import contextmanager

import servers
from harness import MS, Recorder, needs_root

pytestmark = needs_root


@contextmanager
def session(server):
    """A function that runs statements in one psql, and by default waits for their answer."""
    with subprocess.Popen(
        server.psql(), stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
    ) as psql:

        def run(statements, wait=True):
            psql.stdin.write(statements + "\n")
            psql.stdin.flush()
            return psql.stdout.readline().strip() if wait else None

        try:
            yield run
        finally:
            psql.kill()


def record_row_lock(path):
    """One session waits for a row while the other sleeps in its transaction."""
    with servers.postgres() as server:
        server.sql("create table accounts as select 1 as id, 100 as balance")
        with Recorder(path, "-p", server.pid) as recorder:
            with session(server) as holder, session(server) as waiter:
                update = "update accounts set balance = balance - 1 where id = 1;"
                holder_pid = int(holder(f"begin; {update} select pg_backend_pid();"))
                waiter_pid = int(waiter("select pg_backend_pid();"))
                waiter(update, wait=False)
                while holder("select count(*) from pg_locks where not granted;") == "0":
                    time.sleep(0.01)
                holder("select pg_sleep(1.5); commit;")
                assert waiter("select balance from accounts;") == "98"
            return recorder.stop(), holder_pid, waiter_pid


def test_a_row_lock_in_postgres_leads_to_the_session_that_held_it(tmp_path):
    recording, holder, waiter = record_row_lock(tmp_path / "postgres.data")
    report = recording.report()

    # The deadlock check splits the wait after 1 s, and it still counts as one.
    (wait,) = [w for w in report["waits"] if "ProcSleep" in w["stack"] and w["max_ns"] > 500 * MS]
    assert wait["max_ns"] >= 1500 * MS and not wait["idle"]
    assert {"main", "PostgresMain", "heap_update"} <= set(wait["stack"])
    assert "[truncated]" not in wait["stack"]
    for helper in ["CheckpointerMain", "BackgroundWriterMain", "WalWriterMain"]:
        longest = max(
            (w for w in report["waits"] if helper in w["stack"]), key=lambda w: w["total_ns"]
        )
        assert longest["idle"], helper
    finding = report["findings"][0]
    assert finding["kind"] == "lock" and f"(tid {waiter}) waited" in finding["evidence"][0]
    assert "CommitTransactionCommand" in report["locks"][0]["released_by"][0]["stack"]

    path = recording.why("--longest", "--pid", waiter)
    asleep = [s for s in path if s["tid"] == holder and "pg_sleep" in s["stack"]]
    checking = [s for s in path if s["tid"] == waiter and s["state"] != "blocked"]
    assert (
        sum(s["duration_ns"] for s in asleep)
        >= 1490 * MS - sum(s["duration_ns"] for s in checking)
        > 1000 * MS
    )
    story = " ".join(recording.read("why", "--longest", "--pid", waiter).split())
    assert re.search(rf"released by postgres[^(]* \(tid {holder}\)", story)


def record_redis_writes(path):
    with servers.redis(settings={"appendonly": "yes", "appendfsync": "always"}) as server:
        with Recorder(path, "-p", server.pid) as recorder:
            servers.output_of(server.client("redis-benchmark", "-t", "set", "-n", 1000, "-c", 4))
            return recorder.stop(), server.folder


def test_the_file_that_redis_syncs_is_named(tmp_path):
    recording, folder = record_redis_writes(tmp_path / "redis.data")
    report = recording.report()

    synced = next(w for w in report["waits"] if w["reason"] == "disk sync")
    assert synced["object"].startswith(f"{folder}/") and synced["object"].endswith(".aof")
    assert "flushAppendOnlyFile" in synced["stack"] and not synced["idle"]
    assert synced["object"] in recording.read("report", "--all")
    helpers = [w for w in report["waits"] if "bioProcessBackgroundJobs" in w["stack"]]
    assert helpers and all(w["idle"] for w in helpers)
