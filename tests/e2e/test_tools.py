"""The project's own tools: the benchmark and the check of layers."""

import os
import random
import subprocess
import sys

import pytest

import check_layers
from bench.figures import Figure, Goal, TrimmedMean
from harness import ROOT, needs_root


def figure(*values):
    return Figure(dict(enumerate(values)))


@pytest.mark.parametrize("count, ranks", [(1, (1, 1)), (8, (1, 8)), (9, (2, 8)), (30, (10, 21))])
def test_the_interval_of_a_median_is_the_sign_tests(count, ranks):
    assert figure(*range(1, count + 1)).interval == ranks


def test_a_trimmed_mean_ignores_outliers_and_its_interval_holds_the_truth():
    assert TrimmedMean(figure(-900, 1, 2, 6, 900).by_round).center == 3
    noise = random.Random(1)
    runs = [TrimmedMean({n: noise.gauss(5, 2) for n in range(45)}) for _ in range(400)]
    assert 370 <= sum(run.interval[0] < 5 < run.interval[1] for run in runs) <= 392


def test_figures_pair_by_round():
    assert (figure(110, 1010, 5000) - figure(100, 1000)).by_round == {0: 10, 1: 10}


@pytest.mark.parametrize(
    "values, verdict",
    [((1, 2, 3), "met"), ((4, 4, 9), "met, within the noise"), ((6, 7, 8), "**missed**")],
)
def test_a_verdict_admits_noise(values, verdict):
    assert Goal("cost", figure(*values), 5).row()[-1] == verdict


def run_tool(module, *args):
    done = subprocess.run(
        [sys.executable, "-B", "-m", module, *args],
        env={**os.environ, "PYTHONPATH": str(ROOT / "tools")},
        capture_output=True,
        text=True,
        timeout=300,
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


@needs_root
def test_the_benchmark_finds_that_offcpu_recorded():
    shown = run_tool(
        "bench",
        "--scenarios=pingpong,bystander,postgres,threads",
        "--tools=offcpu,empty-hooks",
        "--rounds=1",
        "--scale=0.02",
    )
    assert shown.count("\n| offcpu | ") == 3
    assert "600 of 600 waits" in shown and "sched_switch" in shown


@needs_root
def test_the_benchmark_switches_each_part_of_offcpu():
    shown = run_tool(
        "bench", "--scenarios=pingpong-parts", "--tools=offcpu", "--rounds=1", "--scale=0.1"
    )
    assert shown.count("\n| offcpu: ") == 3 and "offcpu's own figure is off by" in shown


def test_an_include_against_the_flow_is_found(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    source = tmp_path / "src/analysis/scan/scan.c"
    source.parent.mkdir(parents=True)
    source.write_text('#include "store/reader.h"\n#include "output/json.h"\n#include <bpf/bpf.h>\n')
    assert list(check_layers.violations(source.relative_to(tmp_path))) == [
        "src/analysis/scan/scan.c:2: analysis must not include from output",
        "src/analysis/scan/scan.c:3: analysis must not include from bpf",
    ]


def check_tree(folder, monkeypatch, capsys, includes):
    monkeypatch.chdir(folder)
    for name, header in includes.items():
        source = folder / "src" / name
        source.parent.mkdir(parents=True, exist_ok=True)
        source.write_text(f'#include "{header}"\n')
    return check_layers.main(), capsys.readouterr().err


@pytest.mark.parametrize(
    "lower, upper",
    [
        ("analysis/scan/a.h", "analysis/graph/b.h"),
        ("output/a.h", "output/text/b.h"),
        ("output/text/a.h", "output/text/top/b.h"),
        ("record/common/feed.h", "record/decode/b.h"),
        ("record/decode/a.h", "record/recorder.h"),
    ],
)
def test_folders_include_only_downwards(tmp_path, monkeypatch, capsys, lower, upper):
    down, up = {upper: lower, lower: "stdio.h"}, {upper: "stdio.h", lower: upper}
    assert check_tree(tmp_path, monkeypatch, capsys, down) == (0, "")
    status, said = check_tree(tmp_path, monkeypatch, capsys, up)
    assert status == 1 and f"src/{lower}:1: {upper} is not below it" in said


@pytest.mark.parametrize(
    "includes, words",
    [
        ({"runtime/go/a.c": "runtime/jvm/b.h"}, "is not below it"),
        ({"analysis/new/a.c": "stdio.h"}, "has no place in the order"),
        ({"analysis/scan/a.c": "../graph/b.h", "analysis/graph/b.h": "stdio.h"}, "not below"),
        ({"store/a.c": "store/b.h", "store/b.c": "store/c.h", "store/c.h": "store/a.h"}, "store/c"),
    ],
)
def test_cycles_and_folders_out_of_order_are_found(tmp_path, monkeypatch, capsys, includes, words):
    status, said = check_tree(tmp_path, monkeypatch, capsys, includes)
    assert status == 1 and words in said


@pytest.mark.parametrize("lacking", ["CLANG=no-such-clang", "LDLIBS=-lno-such-library"])
def test_make_names_the_command_that_installs_what_it_lacks(tmp_path, lacking):
    done = subprocess.run(
        ["make", "-j2", f"BUILD={tmp_path}", lacking],
        cwd=ROOT,
        env={**os.environ, "MAKEFLAGS": ""},
        capture_output=True,
        text=True,
    )
    assert done.returncode and "tools/setup.sh build" in done.stderr
    assert "no-such" in done.stderr and not list(tmp_path.rglob("*.o"))
