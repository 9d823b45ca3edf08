"""The scenarios that set offcpu against its peers."""

import os
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import replace
from functools import partial

import servers
from bench import loads
from bench.figures import Figure, Goal, Section, table
from bench.go_server import go_server, wrk
from bench.profilers import BASELINE, PEERS, PYTHON_PEERS, SLOW
from bench.rounds import Plan, Rounds, Run

Columns = dict[str, Callable[[str], str]]
SERVICE_TOOLS = ["empty-sampler", "offcpu", "offcpu-99hz", *PEERS]


def _longer(plan: Plan) -> Plan:
    """For small differences. Against slow noise, many short rounds do more than a few long ones."""
    return replace(plan, rounds=4 * plan.rounds)


def _section(title: str, rounds: Rounds, columns: Columns, goals: list[Goal]) -> Section:
    def recorded(tool: str) -> str:
        failed = rounds.failures(tool)
        return f"**no**: {failed[0].summary}" if failed else rounds.runs[tool][0].evidence.summary

    columns = {"Rounds": lambda tool: str(len(rounds.runs[tool])), **columns, "Recorded": recorded}
    rows = [[tool, *(cell(tool) for cell in columns.values())] for tool in rounds.tools]
    failures = [f"{title}: {t}: {e.summary}" for t in rounds.tools for e in rounds.failures(t)]
    return Section(title, table(["Tool", *columns], rows), goals, failures)


def _of_tools(figure: Callable[[str], Figure], spec: str = ",.0f") -> Callable[[str], str]:
    """A column that is empty for the baseline."""
    return lambda tool: "" if tool == BASELINE else f"{figure(tool):{spec}}"


def _footprint(rounds: Rounds) -> Columns:
    def median(of: Callable[[Run], float]) -> Callable[[str], str]:
        return lambda tool: "" if tool == BASELINE else f"{rounds.figure(tool, of).median:,.0f}"

    return {
        "Armed, ms": median(lambda run: run.arm_ms),
        "Peak RSS, MB": median(lambda run: run.peak_rss_mb),
    }


def _cost_columns(rounds: Rounds) -> Columns:
    return {
        "In all": lambda tool: f"{rounds.cost_ns(tool):,.0f}",
        "Added in the target": _of_tools(rounds.added_ns),
        "Spent in the tool": _of_tools(partial(rounds.figure, of=lambda run: run.tool_ns)),
        **_footprint(rounds),
    }


def _own_estimate(rounds: Rounds) -> str:
    """offcpu's figure for its BPF programs, beside what the target felt."""

    def bpf_ns(run: Run) -> float:
        return float((run.evidence.report or {})["overhead"]["bpf_ns"]) / run.outcome.operations

    if not rounds.has("offcpu"):
        return ""
    return (
        f"\n\n`offcpu report` puts its BPF programs at {rounds.figure('offcpu', bpf_ns):,.0f} ns;"
        f" from outside, the target lost {rounds.added_ns('offcpu'):,.0f} ns."
    )


def pingpong(plan: Plan) -> Section:
    tools = ["empty-hooks", "offcpu", "offcpu-99hz", "offcpu-no-overhead", *PEERS]
    rounds = Rounds("pingpong", partial(loads.pingpong, plan.scale / 2), tools, _longer(plan))
    goals = []
    if rounds.has("offcpu", "offcputime"):
        ratio = rounds.added_ns("offcpu") / rounds.added_ns("offcputime")
        goals.append(Goal("pingpong: added cost, against offcputime's", ratio, 1 / 6, ".3f"))
    if rounds.has("offcpu", "offcpu-no-overhead"):
        extra = rounds.cost_ns("offcpu") - rounds.cost_ns("offcpu-no-overhead")
        goals.append(Goal("pingpong: cost of self-measurement, ns", extra, 30))
    if rounds.has("offcpu"):
        goals.append(Goal("pingpong: armed, ms", rounds.figure("offcpu", lambda r: r.arm_ms), 200))
    section = _section("pingpong, ns a switch", rounds, _cost_columns(rounds), goals)
    return replace(section, body=section.body + _own_estimate(rounds))


def bystander(plan: Plan) -> Section:
    tools = ["empty-hooks", "empty-sampler", "offcpu", "offcpu-99hz"]
    rounds = Rounds("bystander", partial(loads.bystander, plan.scale), tools, _longer(plan))
    goals = []
    if rounds.has("empty-hooks", "offcpu"):
        extra = rounds.cost_ns("offcpu") - rounds.cost_ns("empty-hooks")
        goals.append(Goal("not the target: cost above empty hooks, ns", extra, 50))
    columns: Columns = {
        "In all": lambda tool: f"{rounds.cost_ns(tool):,.0f}",
        "Added": _of_tools(rounds.added_ns),
    }
    return _section("A process that is not the target, ns a switch", rounds, columns, goals)


def crowd(plan: Plan) -> Section:
    rounds = Rounds("crowd", partial(loads.crowd, plan.scale), ["offcpu", *PEERS], plan)

    def together_ns(tool: str) -> Figure:
        return rounds.added_ns(tool) + rounds.figure(tool, lambda run: run.tool_ns)

    def event_bytes(tool: str) -> Figure:
        return rounds.figure(tool, lambda r: r.evidence.file_bytes / max(r.evidence.events, 1))

    goals = []
    if rounds.has("offcpu", "offcputime"):
        ratio = together_ns("offcpu") / together_ns("offcputime")
        goals.append(Goal("crowd: target and tool, against offcputime's", ratio, 0.5, ".2f"))
    if rounds.has("offcpu"):
        goals.append(Goal("crowd: bytes of file a wait", event_bytes("offcpu"), 24, ".1f"))
    columns: Columns = {
        **_cost_columns(rounds),
        "Bytes an event": lambda t: f"{size:,.1f}" if (size := event_bytes(t).median) else "",
    }
    section = _section("crowd, ns of CPU a wait", rounds, columns, goals)
    return replace(section, body=section.body + _own_estimate(rounds))


def _own_share(rounds: Rounds) -> str:
    """What offcpu itself takes of the machine, which varies far less than the throughput."""
    machine_ns = 1e9 * (os.cpu_count() or 1)

    def recorder(run: Run) -> float:
        return run.tool_meanwhile_ns * run.outcome.per_second / machine_ns

    def programs(run: Run) -> float:
        report = run.evidence.report or {}
        return float(report["overhead"]["bpf_ns"] / report["duration_ns"] * 1e9 / machine_ns)

    if not rounds.has("offcpu"):
        return ""
    return (
        f"\n\nOf all CPUs' time, offcpu's recorder took {rounds.figure('offcpu', recorder):.2%},"
        f" and by its own timing its BPF programs {rounds.figure('offcpu', programs):.2%}."
    )


def _service(name: str, title: str, rounds: Rounds) -> Section:
    def rate(tool: str) -> Figure:
        return rounds.figure(tool, lambda run: run.outcome.per_second)

    def lost(tool: str) -> Figure:
        return (rate(BASELINE) - rate(tool)) / rate(BASELINE)

    goals = []
    peers = [peer for peer in (*PEERS, *PYTHON_PEERS) if rounds.has(peer)]
    if rounds.has("offcpu"):
        goals.append(Goal(f"{name}: throughput lost", lost("offcpu"), 0.02, ".1%"))
    if rounds.has("offcpu") and peers:
        # A slow peer has too few rounds to be the best by more than chance.
        steady = [peer for peer in peers if peer not in SLOW] or peers
        best = min(steady, key=lambda peer: lost(peer).median)
        beyond = lost("offcpu") - lost(best)
        goals.append(Goal(f"{name}: lost beyond the best peer, {best}", beyond, 0, ".1%"))
    columns: Columns = {
        "Requests a second": lambda tool: f"{rate(tool).median:,.0f}",
        "Throughput lost": _of_tools(lost, ".1%"),
        "p99, us": lambda tool: f"{rounds.figure(tool, lambda run: run.outcome.p99_us):,.0f}",
        "Server CPU a request, ns": lambda tool: f"{rounds.cost_ns(tool):,.0f}",
        "Tool CPU a request, ns": _of_tools(
            partial(rounds.figure, of=lambda run: run.tool_meanwhile_ns)
        ),
        **_footprint(rounds),
    }
    section = _section(title, rounds, columns, goals)
    return replace(section, body=section.body + _own_share(rounds))


def postgres(plan: Plan) -> Section:
    with servers.postgres(loopback=True, settings={"autovacuum": "off"}) as server:
        server.fill_for_pgbench(scale=4)
        with loads.pgbench(server, plan.scale) as load:
            rounds = Rounds("postgres", lambda: nullcontext(load), SERVICE_TOOLS, _longer(plan))
    section = _service("PostgreSQL", "PostgreSQL under pgbench", rounds)
    if rounds.has("offcpu"):
        section.goals += [
            Goal("PostgreSQL: armed, ms", rounds.figure("offcpu", lambda r: r.arm_ms), 200),
            Goal("PostgreSQL: peak RSS, MB", rounds.figure("offcpu", lambda r: r.peak_rss_mb), 64),
        ]
    return section


def go(plan: Plan) -> Section:
    tools = [*SERVICE_TOOLS, "offcpu-goroutines"]
    with go_server() as (pid, url):
        rounds = Rounds("go", partial(wrk, pid, url, plan.scale), tools, _longer(plan))
    return _service("Go", "A Go HTTP server under wrk", rounds)


def redis(plan: Plan) -> Section:
    with servers.redis(loopback=True) as server:
        load = partial(loads.redis_benchmark, server, plan.scale)
        rounds = Rounds("redis", load, SERVICE_TOOLS, _longer(plan))
    return _service("Redis", "Redis under redis-benchmark", rounds)


def gunicorn(plan: Plan) -> Section:
    tools = ["empty-sampler", "offcpu", "offcpu-99hz", *PYTHON_PEERS]
    with servers.gunicorn() as server:
        load = partial(wrk, server.pid, server.url, plan.scale)
        rounds = Rounds("gunicorn", load, tools, _longer(plan))
    return _service("gunicorn", "gunicorn and Flask under wrk", rounds)


def node(plan: Plan) -> Section:
    with servers.node() as server:
        load = partial(wrk, server.pid, server.url, plan.scale)
        rounds = Rounds("node", load, SERVICE_TOOLS, _longer(plan))
    return _service("Node.js", "A Node.js HTTP server under wrk", rounds)


def jetty(plan: Plan) -> Section:
    with servers.jetty() as server:
        # The compilers take this long to settle.
        servers.output_of(["wrk", "-t1", f"-d{max(1, round(30 * plan.scale))}s", server.url])
        load = partial(wrk, server.pid, server.url, plan.scale)
        rounds = Rounds("jetty", load, SERVICE_TOOLS, _longer(plan))
    return _service("Jetty", "Jetty under wrk", rounds)
