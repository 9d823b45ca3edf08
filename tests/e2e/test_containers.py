"""Selecting a container by the id that `docker ps` shows."""

import shlex

import pytest
from containers import KUBERNETES, container
from harness import MS, Recorder, Target, needs_root, offcpu, record, wait_until, workload

pytestmark = needs_root


def pids(report):
    return {thread["pid"] for thread in report["threads"]}


@pytest.mark.parametrize("option", ["--container", "-G"])
def test_record_takes_the_container_and_no_other(option, tmp_path):
    waiting = [workload("known"), "deadlock", "--wait"]
    with container() as ours, container() as other:
        with Target(*ours.command(*waiting)) as inside, Target(*other.command(*waiting)):
            with Recorder(tmp_path / "data", option, ours.id[:12]) as recorder:
                recording = recorder.stop()
    assert pids(recording.report()) == {inside.pid}
    assert pids(recording.report("--container", ours.id)) == {inside.pid}


@pytest.fixture(scope="module")
def two(tmp_path_factory):
    """A shell that stays outside runs a short program in each of two containers."""
    with container() as first, container(KUBERNETES) as second:
        commands = first.command("sleep", 0.1), second.command("sleep", 0.3)
        script = "".join(shlex.join(map(str, words)) + " & echo $!; " for words in commands)
        recording = record(tmp_path_factory.mktemp("two") / "data", "sh", "-c", script + "wait")
    return recording, dict(zip([first.id, second.id], map(int, recording.stdout.split())))


def test_readers_select_containers(two):
    recording, pid_of = two
    for identifier, pid in pid_of.items():
        chosen = ["--container", identifier[:12]]
        report = recording.report(*chosen)
        assert pids(report) == {pid} == {event["pid"] for event in recording.script(*chosen)}
        flame = recording.flame(*chosen)
        wall_us = report["threads"][0]["wall_ns"] / 1000
        assert sum(weight for _, weight in flame) == pytest.approx(wall_us, abs=len(flame))
        assert identifier in recording.read("dump", *chosen)
        assert not any(
            other in recording.read("dump", *chosen) for other in {*pid_of} - {identifier}
        )
    assert pids(recording.report("--container", "\n".join(pid_of))) == {*pid_of.values()}


def test_id_is_taken_as_typed(two):
    recording, pid_of = two
    identifier, pid = next(iter(pid_of.items()))
    for typed in f" {identifier[:13].upper()}\r", f"containerd://{identifier}":
        assert pids(recording.report("--container", typed)) == {pid}


def test_only_the_time_inside_counts(tmp_path):
    script = "echo ready; read line; echo woken; read line; echo woken; read line"
    with container() as group, Target("sh", "-c", script) as target:
        with Recorder(tmp_path / "data", "-p", target.pid, "--threshold", "0") as recorder:
            for step in lambda: group.add(target.pid), lambda: None:
                since = offcpu("script", "-i", recorder.path).stdout.count("\n")
                target.go()
                assert target.process.stdout.readline() == "woken\n"
                wait_until(lambda: offcpu("script", "-i", recorder.path).stdout.count("\n") > since)
                step()
            recording = recorder.stop()
    [whole], [inside] = (recording.report(*f)["threads"] for f in ([], ["--container", group.id]))
    first_wait = recording.script("--state", "blocked")[0]
    assert MS < inside["wall_ns"] <= whole["wall_ns"] - first_wait["duration_ns"]


def test_unknown_container_is_explained(two, tmp_path):
    recording, pid_of = two
    warning = offcpu("flame", "-i", recording.path, "--container", "0" * 12).stderr
    assert "in such a container" in warning and all(known[:12] in warning for known in pid_of)
    done = offcpu("record", "-o", tmp_path / "data", "--container", "0" * 12, status=1)
    assert "cannot record container 000000000000: no cgroup" in done.stderr
    for command in "record", "report":
        assert "`docker ps`" in offcpu(command, "--container", "web", status=2).stderr
