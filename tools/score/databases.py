"""Incidents on PostgreSQL, MariaDB and Redis."""

import os
from pathlib import Path

import servers
from score import cgroups, clients
from score.incident import CPU, DISK, STALL, incident
from score.run import Run

SERVERS_DISK = Path("/tmp")  # where servers.py keeps their files


def postgres(run: Run, rows: int = 10, durable: bool = False) -> servers.Postgres:
    settings = {"synchronous_commit": "on" if durable else "off", "autovacuum": "off"}
    settings["max_parallel_workers_per_gather"] = "0"
    server = run.cleanup.enter_context(servers.postgres(loopback=True, settings=settings))
    server.sql(f"create table orders as select id, 0 as total from generate_series(1, {rows}) id")
    return server


UPDATE = "update orders set total = total + 1 where id = 1"
SELECT = "select total from orders where id = 7"


def session(run: Run, client: servers.Command, script: str) -> None:
    """A client program that reads what the shell script prints."""
    run.start("sh", "-c", f'({script}) | "$@"', "sh", *client)


def keep_transactions_open(run: Run, client: servers.Command) -> None:
    begin, pause, commit = f"echo 'begin; {UPDATE};'", "sleep 0.3", "echo 'commit;'"
    steps = [begin, pause, commit] if run.faulty else [begin, commit, pause]
    session(run, client, f"while :; do {'; '.join(steps)}; sleep 0.2; done")


@incident("idle in transaction")
def postgres_row_lock(run: Run) -> None:
    """A session updates a row, and idles before it commits"""
    server = postgres(run)
    keep_transactions_open(run, server.psql())
    run.record_service(server.pid, clients.postgres(server.port, UPDATE))


@incident("idle in transaction", "ALTER ?TABLE")
def postgres_lock_queue(run: Run) -> None:
    """ALTER TABLE waits for a forgotten transaction, and all readers wait behind it"""
    server = postgres(run)
    ending = "" if run.faulty else "commit;"
    session(run, server.psql(), f"echo 'begin; {SELECT}; {ending}'; sleep 60")
    states = "select count(*) from pg_stat_activity where "
    run.wait_until(lambda: server.sql(states + "state like 'idle%'") == "1")
    session(run, server.psql(), "echo 'alter table orders add note text;'; sleep 60")
    run.wait_until(lambda: server.sql(states + "query like 'alter%'") == "1")
    run.record_service(server.pid, clients.postgres(server.port, SELECT))


@incident(CPU, "Seq(Scan|Next)|sequential scan|ExecScan|heap_?get")
def postgres_missing_index(run: Run) -> None:
    """Each query scans the whole table"""
    server = postgres(run, rows=300_000)
    server.sql("analyze" if run.faulty else "create index on orders (id); analyze")
    run.record_service(server.pid, clients.postgres(server.port, SELECT), clients=1)


@incident(DISK, r"commit|\bWAL|XLog|pg_wal")
def postgres_slow_disk(run: Run) -> None:
    """Each commit waits for a disk that takes 20 writes a second"""
    group = run.cleanup.enter_context(cgroups.slow_disk(SERVERS_DISK, 20))
    server = postgres(run, durable=run.faulty)
    server.sql(UPDATE)
    if run.faulty:
        group.add(server.pid)
    run.record_service(server.pid, clients.postgres(server.port, UPDATE), clients=2, pause_ms=10)


def mariadb(run: Run, rows: int, index: str) -> tuple[int, int]:
    """Returns the pid and the port."""
    port, data = servers.free_port(), run.folder / "data"
    data.mkdir()
    options = [f"--datadir={data}", f"--socket={data}/socket", f"--port={port}"]
    options += [f"--bind-address={servers.LOOPBACK}", "--skip-grant-tables", "--user=nobody"]
    options += ["--innodb-log-file-size=8M", "--innodb-flush-log-at-trx-commit=0"]
    os.chmod(data, 0o777)
    pid = run.serve(port, "/usr/sbin/mariadbd", "--no-defaults", *options)
    table = f"create table orders (id int {index}, total int)"
    fill = f"insert into orders select seq, 0 from seq_1_to_{rows}"
    clients.mariadb(port, "create database shop", "use shop", table, fill)()()
    return pid, port


@incident(r"row lock|lock_wait|transaction")
def mariadb_row_lock(run: Run) -> None:
    """A session updates a row, and idles before it commits"""
    pid, port = mariadb(run, 10, "primary key")
    address = ["-h", servers.LOOPBACK, "-P", str(port)]
    keep_transactions_open(run, ["mariadb", "--no-defaults", *address, "shop"])
    run.record_service(pid, clients.mariadb(port, UPDATE.replace("orders", "shop.orders")))


@incident(CPU, "scan|rr_sequential|rnd_next|row_search|sub_select")
def mariadb_missing_index(run: Run) -> None:
    """Each query scans the whole table"""
    pid, port = mariadb(run, 60_000, "" if run.faulty else "primary key")
    query = SELECT.replace("orders", "shop.orders")
    run.record_service(pid, clients.mariadb(port, query), clients=1)


@incident(CPU + "|" + STALL, r"keysCommand|\bKEYS\b")
def redis_keys(run: Run) -> None:
    """A job runs KEYS over 300,000 keys, and the other clients wait"""
    settings = {"enable-debug-command": "local"}
    server = run.cleanup.enter_context(servers.redis(loopback=True, settings=settings))
    server.call("debug", "populate", 300_000)
    job = ["keys", "session:*"] if run.faulty else ["scan", "0", "match", "session:*"]
    run.start(*server.client("redis-cli", "-r", -1, "-i", 0.2, *job))
    run.record_service(server.pid, clients.lines(server.port, b"incr visits", b":"))


@incident(CPU + "|" + STALL, "lua|eval")
def redis_script(run: Run) -> None:
    """A job runs a long Lua script, beside a worker that waits in BLPOP as it should"""
    server = run.cleanup.enter_context(servers.redis(loopback=True))
    script = f"for i = 1, {20_000_000 if run.faulty else 10} do end"
    run.start(*server.client("redis-cli", "-r", -1, "-i", 0.2, "eval", script, 0))
    run.start(*server.client("redis-cli", "-r", -1, "blpop", "jobs", 0.5))
    run.record_service(server.pid, clients.lines(server.port, b"incr visits", b":"))


@incident("debugCommand")
def redis_stuck(run: Run) -> None:
    """A command has blocked the server since before the recording"""
    settings = {"enable-debug-command": "local"}
    server = run.cleanup.enter_context(servers.redis(loopback=True, settings=settings))
    run.start(*server.client("redis-cli", "debug", "sleep", 4 if run.faulty else 0))
    run.record_service(server.pid, clients.lines(server.port, b"incr visits", b":"))


@incident(DISK, r"AppendOnly|\baof\b")
def redis_slow_disk(run: Run) -> None:
    """appendfsync is always, on a disk that takes 40 writes a second"""
    group = run.cleanup.enter_context(cgroups.slow_disk(SERVERS_DISK, 40))
    settings = {"appendonly": "yes", "appendfsync": "always" if run.faulty else "no"}
    server = run.cleanup.enter_context(servers.redis(loopback=True, settings=settings))
    if run.faulty:
        group.add(server.pid)
    run.record_service(server.pid, clients.lines(server.port, b"incr visits", b":"), pause_ms=10)
