"""The page of real programs. Each is recorded once, for both browsers."""

import sys

import pytest
from go_programs import go_program
from harness import MS, ROOT, needs_root, record, workload
from picture_fixtures import reported_totals
from selenium.webdriver import Keys
from test_diagnosis_servers import record_row_lock
from test_goroutines import record_working

pytestmark = needs_root


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("recorded")


@pytest.fixture(scope="module")
def known_chain(folder):
    return record(folder / "chain.data", workload("known"), "chain")


@pytest.fixture(scope="module")
def row_lock(folder):
    return record_row_lock(folder / "postgres.data")


@pytest.fixture(scope="module")
def backup(folder):
    """Parallel compilers, and then a pipeline."""
    (folder / "a.c").write_text("int a;")
    (folder / "backup.sh").write_text(
        f"seq 6 | xargs -P3 -I% cc -c {folder}/a.c -o {folder}/%.o\n"
        f"tar cf - -C {ROOT} src tests | gzip -9 >/dev/null\n"
    )
    return record(folder / "backup.data", "sh", folder / "backup.sh")


@pytest.fixture(scope="module")
def python_service(folder):
    script = ROOT / "tests/workloads/languages/service.py"
    return record(folder / "python.data", sys.executable, script, 0.5)


@pytest.fixture(scope="module")
def probed_goroutines(folder):
    return record_working(folder / "go.data", go_program("go", "parked"), 0.5, "--goroutines")[0]


def test_the_chain_leads_to_the_slow_backend(page, known_chain):
    page.open(known_chain)
    assert page.totals("all") == reported_totals(known_chain)
    page.press("/", "cache_lock", Keys.ENTER)
    assert page.facts()["Released by"].startswith("holder")
    assert any("sleep in slow_backend" in step for step in page.texts(".path li"))
    assert {"request", "holder", "backend"} <= set(page.lanes())
    assert page.path_steps() and page.path_steps() <= page.steps_of_why()


def test_a_row_lock_is_one_wait_that_the_other_backend_released(page, row_lock):
    recording, holder, waiter = row_lock
    page.open(recording).click("#findings li:first-child > button")
    facts = page.facts()
    assert page.text("#details h3").startswith("Blocked: lock")
    assert facts["Thread"] == f"postgres: UPDATE waiting ({waiter})"
    assert facts["Released by"].startswith("postgres: ") and f"({holder})" in facts["Released by"]
    assert sum(page.steps_of_why().values()) >= 1500 * MS
    page.click("#details dd:last-child button")
    assert page.comparison()["waiting for a lock"][0] > 1000 * MS
    assert {"ProcSleep", "pg_sleep"} <= page.labels()


def test_a_late_range_has_the_pipeline_and_no_compiler(page, backup):
    report = backup.report()
    assert "cc1" in {thread["comm"] for thread in report["threads"]}
    first_ns = min(event["time_ns"] for event in backup.script("--comm", "gzip"))
    range_s = (first_ns - report["start_ns"]) / 1e9, report["duration_ns"] / 1e9
    page.open(backup, address="#time={:.9f},{:.9f}&idle-threads=on".format(*range_s))
    assert {"tar", "gzip"} <= set(page.lanes()) <= {"tar", "gzip", "backup.sh"}


def test_managed_frames_are_marked_and_the_lane_has_the_script(page, python_service):
    page.open(python_service)
    assert "service.py" in page.lanes()
    managed = {frame["label"] for frame in page.frames() if "managed" in frame["classes"]}
    assert {"serve", "save"} <= managed and "all" not in managed


def test_probed_goroutines_have_lanes_and_their_own_time(page, probed_goroutines):
    recording = probed_goroutines
    page.open(recording, address="#idle-threads=on")
    assert page.totals() == pytest.approx(reported_totals(recording), abs=10)
    page.click("#graph-tasks")
    waited_ns = sum(wait["total_ns"] for wait in recording.report()["task_waits"])
    assert page.totals() == pytest.approx([0, 0, waited_ns], abs=10)
    page.press("/", "mutex", Keys.ENTER)
    assert "(goroutine " in page.facts()["Thread"]
    assert "--goroutine" in page.text(".critical-path code") and page.steps_of_why()
