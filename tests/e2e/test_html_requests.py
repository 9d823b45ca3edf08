"""Requests, labels, bands and goroutines in the page. See server() in picture_recordings.c."""

import pytest
from harness import MS
from picture_fixtures import reported_totals
from selenium.webdriver import Keys

# Where in the window the scatter has a time and a length. Its scale is from 1 ms to a tenth of a
# power of ten over the slowest request.
FIND_DOT = """
const [timeS, lengthS] = arguments;
const { left, top, width, height } = document.querySelector(".scatter").getBoundingClientRect();
const highest = Math.log10(1.502) + 0.1;
const depth = (highest - Math.log10(lengthS)) / (highest + 3);
return [left + (timeS / 4) * width, top + 6 + depth * (height - 12)].map(Math.round);
"""


@pytest.fixture
def server(page, sketch):
    return page.open(sketch("server"))


def click_dot(page, time_s, length_s):
    page.move_to(
        page.hands(), page.browser.execute_script(FIND_DOT, time_s, length_s)
    ).click().perform()


def test_a_slow_request_is_shown_against_a_typical_one(server):
    figures = "49 requests · median 2.00 ms · p99 1.50 s · max 1.50 s"
    assert server.text("#endpoints p") == f"Served on tcp 127.0.0.1:5432{figures}Slowest"
    click_dot(server, 1, 1.502)
    assert server.text("#details h3") == "Request 1.50 s"
    assert server.is_in_sight(server.find(".comparison"))
    assert server.comparison() == {
        "waiting for a lock": [1500 * MS, 0],
        "running on a CPU": [2 * MS, pytest.approx(2 * MS, abs=5)],
    }
    assert "db: in transaction: sleep in" in server.texts(".comparison .step")[0]
    assert server.steps_of_why()[301, "blocked"] == 1500 * MS
    assert "path" in server.colours(301, 2, 0, 12)

    assert server.frame("update_row")["title"].endswith("(0 ns typical, 1.50 s this one, new)")
    assert server.frame("transaction")["y"] > server.frame("[waiting for db]")["y"]
    assert server.search("plan") == "Matched 1.00 ms typical, 1.00 ms this one, +0.0%"
    server.click("#graph-typical")
    assert {"plan", "reply"} <= server.labels() and "update_row" not in server.labels()

    server.until(lambda: "graph=typical" in server.browser.current_url)
    server.browser.refresh()
    assert server.await_start().text("#details h3") == "Request 1.50 s"
    assert server.text("#flame-scope").startswith("2.00 ms")
    click_dot(server, 3.2, 0.002)
    assert server.facts()["Start"] == "3.200000 s"
    server.press(Keys.ESCAPE, Keys.ESCAPE)
    assert "db: UPDATE" in server.labels(), "the graph of the threads again"


def test_a_wait_that_a_timeout_split_is_one_wait_with_its_real_waker(server):
    assert {"db: in transaction", "db: UPDATE"} <= set(server.lanes())
    server.click("#findings li:first-child > button")
    assert server.text("#details h3") == "Blocked: lock 1.50 s"
    assert server.facts()["Thread"] == "db: UPDATE (302)"
    assert server.facts()["Released by"] == "db: in transaction (301)"
    assert "text" in server.colours(301, 2.501, 2, 2), "the arrow from the waker"
    assert server.path_steps() == server.steps_of_why()
    for time_s in (1.5, 2.3):
        server.press(Keys.ESCAPE)
        server.click_lane(302, time_s)
        assert server.facts()["Start"] == "1.001000 s"
    server.click("#details dd:last-child button")
    assert server.text("#details h3") == "Request 1.50 s"


def test_stalls_and_pauses_are_bands_on_the_threads_that_they_concern(page, sketch):
    page.open(sketch("server"), address="#time=2.9,3.6")
    assert page.colours("loop", 3.015, 0, 12) == {"stall", "on-cpu"}
    assert page.colours("loop", 3.52, 0, 12) == {"pause", "on-cpu"}
    assert not page.colours(302, 3.52, 0, 11) & {"stall", "pause"}
    page.click_lane("#stall-track", 3.015)
    assert page.text("#details h3") == "Event loop stalled 30.0 ms"
    assert page.texts(".own-stack li") == ["hash_password", "main"]
    page.click_lane("#pause-track", 3.52)
    assert page.text("#details h3") == "Pause: FullGC 40.0 ms"
    assert page.texts(".own-stack li") == ["tidy_heap", "main"]


def test_goroutine_time_follows_the_range_and_stays_out_of_thread_time(page, sketch):
    page.open(sketch("server"), address="#time=1.5,3&idle-threads=on")
    assert page.totals() == reported_totals(sketch("server"), "--time", "1.5,3")
    assert "main.reserve" not in page.labels()
    page.click_lane("#tasks-track", 1.7)
    assert page.text("#details h3") == "Goroutines waiting 3.0"
    assert page.totals() == [0, 0, 1500 * MS]
    assert {"loop [goroutines]", "main.reserve", "[blocked: mutex]"} <= page.labels()
    page.open(sketch("server"), "--tasks")
    assert page.totals() == [0, 0, 3000 * MS]
    page.open(sketch("server"), "--no-tasks")
    assert not page.texts("#tasks-track") and not page.find("#graph-tasks").is_displayed()


def test_a_request_that_waits_in_a_goroutine_is_called_an_estimate(page, sketch):
    page.open(sketch("goroutines")).click("#findings li:first-child > button")
    assert page.comparison()["waiting for a lock"][0] == 99 * MS
    assert "mutex in main.reserve; estimated" in page.texts(".comparison .step")[0]
    middle_s = sum(page.range_s()) / 2
    assert "path" not in page.colours("loop", middle_s, 0, 12), "its thread only rests"


def test_a_request_that_the_range_cuts_still_adds_up(page, sketch):
    page.open(sketch("server"), "--time", "2,3").press("r")
    assert page.text("#details h3") == "Request 1.50 s"
    assert {spent: times[0] for spent, times in page.comparison().items() if times[0]} == {
        "outside this page's range": 1000 * MS,
        "waiting for a lock": 501 * MS,
        "running on a CPU": pytest.approx(MS, abs=5),
    }


def test_requests_beyond_the_detail_keep_their_command(page, sketch):
    page.open(sketch("server"), "--detail", 1)
    assert "48 requests come without their critical path" in page.text("#notices")
    page.press("r")
    assert page.comparison()["waiting for a lock"] == [1500 * MS, 0]
    page.press("r")
    assert page.text(".critical-path p").startswith("Left out")
    assert page.steps_of_why() == {(302, "on-cpu"): 2 * MS}
