"""What a switch or a wait costs under offcpu and its peers, on programs that time themselves."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

from bench import loads
from bench.figures import Figure, Goal, Section, table
from bench.profilers import BASELINE, PEERS
from bench.rounds import Plan, Rounds, Run

Columns = dict[str, Callable[[str], str]]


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
        return lambda tool: "" if tool == BASELINE else f"{rounds.figure(tool, of).center:,.0f}"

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
    """What offcpu says that it took from the target, beside what the target felt."""

    def claimed_ns(run: Run) -> float:
        report = run.evidence.report or {}
        on_cpu_ns = sum(thread["on_cpu_ns"] for thread in report["threads"])
        return float(report["overhead"]["share"] * on_cpu_ns / run.outcome.operations)

    if not rounds.has("offcpu"):
        return ""
    return (
        f"\n\n`offcpu report` puts its own cost at {rounds.figure('offcpu', claimed_ns):,.0f} ns;"
        f" from outside, the target lost {rounds.added_ns('offcpu'):,.0f} ns."
    )


def pingpong(plan: Plan) -> Section:
    tools = ["empty-hooks", "offcpu", "offcpu-sample-only", *PEERS]
    rounds = Rounds("pingpong", partial(loads.pingpong, plan.scale / 2), tools, _longer(plan))
    goals = []
    for tool, share in ("offcpu", 1 / 8), ("offcpu-sample-only", 1 / 30):
        if rounds.has(tool, "offcputime"):
            ratio = rounds.added_ns(tool) / rounds.added_ns("offcputime")
            goals.append(
                Goal(f"pingpong: added by {tool}, against offcputime", ratio, share, ".3f")
            )
    if rounds.has("offcpu"):
        goals.append(Goal("pingpong: armed, ms", rounds.figure("offcpu", lambda r: r.arm_ms), 200))
    section = _section("pingpong, ns a switch", rounds, _cost_columns(rounds), goals)
    return replace(section, body=section.body + _own_estimate(rounds))


def bystander(plan: Plan) -> Section:
    tools = ["empty-hooks", "offcpu"]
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
        "Bytes an event": lambda t: f"{size:,.1f}" if (size := event_bytes(t).center) else "",
    }
    section = _section("crowd, ns of CPU a wait", rounds, columns, goals)
    return replace(section, body=section.body + _own_estimate(rounds))
