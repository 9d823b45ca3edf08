"""Incidents in services written in Python, Java, Go, JavaScript, Perl and Rust.

Each service takes its port, the name of the incident, and "fault" or "twin"."""

from score import clients
from score.incident import CPU, GC, LOCK, POOL, SATURATED, STALL, incident
from score.proxies import quick_upstream, upstream
from score.run import BUILD, PROGRAMS, Run, python
from servers import free_port

PYTHON = python("shop.py")
JAVA: list[object] = ["java", "-XX:+UseSerialGC", "-Xmx512m", "-cp", BUILD / "score", "Shop"]
GO: list[object] = [BUILD / "score" / "shop-go"]
NODE: list[object] = ["node", PROGRAMS / "shop.mjs"]
RUST: list[object] = [BUILD / "score" / "shop-rust"]


def start(run: Run, program: list[object], mode: str, *more: object) -> tuple[int, int]:
    """Returns the pid and the port."""
    port = free_port()
    return run.serve(port, *program, port, mode, run.variant, *more), port


def record(run: Run, program: list[object], mode: str, *more: object, count: int = 4) -> None:
    pid, port = start(run, program, mode, *more)
    run.record_service(pid, clients.web(port), clients=count)


@incident(r"\bGIL\b|interpreter lock", "build_report")
def python_gil(run: Run) -> None:
    """A background thread computes, and each request waits for the GIL several times"""
    record(run, PYTHON, "gil")


@incident(LOCK, "refresh_prices")
def python_lock(run: Run) -> None:
    """A thread holds the requests' lock while it waits for new prices"""
    record(run, PYTHON, "lock")


@incident(POOL, "borrow_connection|run_query")
def python_pool(run: Run) -> None:
    """Ten clients share a pool of one connection"""
    record(run, PYTHON, "pool", count=10)


@incident("deadlock", "transfer|audit")
def python_deadlock(run: Run) -> None:
    """Requests and an audit take two locks in opposite orders"""
    record(run, PYTHON, "deadlock")


@incident("{upstream}", "fetch_rates")
def python_hung_upstream(run: Run) -> None:
    """All handlers have waited for an upstream since before the recording"""
    record(run, PYTHON, "upstream", upstream(run, 60_000))


@incident(POOL, "send_mail")
def worker_pool(run: Run) -> None:
    """Eight threads that serve no requests share one connection"""
    run.record_jobs(run.start(*python("worker.py", "pool", run.variant, quick_upstream(run, 8))))


@incident("resize_image")
def worker_slow_helper(run: Run) -> None:
    """Eight threads that serve no requests wait for one slow helper"""
    run.record_jobs(run.start(*python("worker.py", "helper", run.variant, "none")))


@incident(STALL, "load_profile")
def python_asyncio(run: Run) -> None:
    """A coroutine makes a blocking call for one request in 25"""
    record(run, python("shop_async.py"), "blocking")


@incident(LOCK, r"orders\.db", r"nightly_import\.py")
def sqlite_busy(run: Run) -> None:
    """Another program keeps write transactions open, and the service sleeps and retries"""
    pid, port = start(run, PYTHON, "sqlite")
    run.start(*python("nightly_import.py", "sqlite", run.variant))
    run.record_service(pid, clients.web(port), clients=1, pause_ms=10)


@incident(LOCK, r"sessions\.lock", r"nightly_import\.py")
def python_flock(run: Run) -> None:
    """Another program holds the file lock that each request takes"""
    pid, port = start(run, PYTHON, "flock")
    run.start(*python("nightly_import.py", "flock", run.variant))
    run.record_service(pid, clients.web(port))


@incident(GC)
def java_full_collections(run: Run) -> None:
    """A timer asks for full collections of a large heap"""
    record(run, JAVA, "gc")


@incident(LOCK, "reloadCatalog")
def java_monitor(run: Run) -> None:
    """A synchronized method waits for a new catalog"""
    record(run, JAVA, "monitor")


@incident(SATURATED)
def java_small_executor(run: Run) -> None:
    """An executor with one thread serves ten clients"""
    record(run, JAVA, "executor", count=10)


@incident(POOL, "borrowConnection")
def java_queue_pool(run: Run) -> None:
    """Ten clients share a blocking queue of one connection"""
    record(run, JAVA, "pool", count=10)


@incident(LOCK, "reserveItem")
def java_reentrant_lock(run: Run) -> None:
    """Each request holds a ReentrantLock while it waits"""
    record(run, JAVA, "lock", count=10)


@incident(POOL + "|" + SATURATED, "rankProducts")
def java_future_pool(run: Run) -> None:
    """Ten clients' handlers wait for the futures of an executor with one thread"""
    record(run, JAVA, "futures", count=10)


@incident("{upstream}", "askStock")
def java_async_client(run: Run) -> None:
    """An asynchronous client calls a service that takes 150 ms for one request in ten"""
    record(run, JAVA, "client", upstream(run, 150, one_in=10))


@incident("deadlock", "evictProducts")
def java_deadlock(run: Run) -> None:
    """Requests and a timer take two monitors in opposite orders"""
    record(run, JAVA, "deadlock")


@incident(POOL, "acquireSlot")
def go_channel_pool(run: Run) -> None:
    """Ten clients share one slot of a channel"""
    record(run, GO, "pool", count=10)


@incident(LOCK, "refreshRates")
def go_mutex(run: Run) -> None:
    """A goroutine holds the requests' mutex while it waits for new rates"""
    record(run, GO, "mutex")


@incident(LOCK, "rebuildRates")
def go_busy_holder(run: Run) -> None:
    """A goroutine holds the requests' mutex while it computes"""
    record(run, GO, "rebuild")


@incident("{upstream}")
def go_slow_upstream(run: Run) -> None:
    """Each request calls a service that takes 60 ms"""
    record(run, GO, "upstream", upstream(run, 60))


@incident(STALL, "hashPassword")
def node_synchronous_hash(run: Run) -> None:
    """One request in 25 hashes a password on the event loop"""
    record(run, NODE, "hash")


@incident(STALL, "convertImage")
def node_synchronous_child(run: Run) -> None:
    """One request in 25 waits for a child process on the event loop"""
    record(run, NODE, "child")


@incident("{upstream}")
def node_slow_upstream(run: Run) -> None:
    """Each request calls a service that takes 150 ms for one in ten"""
    record(run, NODE, "upstream", upstream(run, 150, one_in=10))


@incident(GC, "trimHeap")
def node_collections(run: Run) -> None:
    """A timer asks for full collections of a large heap"""
    record(run, ["node", "--expose-gc", NODE[1]], "gc")


@incident(POOL + "|" + SATURATED, "pbkdf2")
def node_thread_pool(run: Run) -> None:
    """A job hashes on the one thread of libuv's pool, which requests need for a file"""
    record(run, ["env", "UV_THREADPOOL_SIZE=1", *NODE], "threads")


@incident(STALL, r"\bsleep\b")
def perl_select_loop(run: Run) -> None:
    """One request in 25 waits for a child process, in a loop on select()"""
    record(run, ["perl", PROGRAMS / "counter.pl"], "child")


@incident(LOCK, "compact_index")
def rust_mutex(run: Run) -> None:
    """A thread holds the requests' mutex while it compacts an index"""
    record(run, RUST, "mutex")


@incident(CPU, "render_thumbnail")
def rust_slow_function(run: Run) -> None:
    """One request in 20 misses a cache and computes for long"""
    record(run, RUST, "render")
