"""`flame -o FILE.html` in Chromium. picture_recordings.c says what the recordings hold."""

import shlex
from collections import Counter

import pytest
from harness import MS, needs_root, record, workload
from picture_fixtures import HOSTILE_NAMES, STATES
from selenium.webdriver import Keys

BUSY = ["request", "holder", "backend"]


@pytest.fixture
def chain(page, sketch, tmp_path):
    return page.open(sketch("chain"), tmp_path / "out.html")


def reported_totals(recording, *filters):
    threads = recording.report(*filters)["threads"]
    return [sum(thread[f"{state.replace('-', '_')}_ns"] for thread in threads) for state in STATES]


def steps_of_why(recording, page):
    """Runs the command that the page shows, and sums its path as the page does."""
    words = shlex.split(page.text(".critical-path code"))
    assert words[:4] == ["offcpu", "why", "-i", str(recording.path)]
    steps = Counter()
    for part in recording.why(*words[4:]):
        steps[part["tid"], part["state"]] += part["duration_ns"]
    return steps


def steps_of_page(page):
    steps = Counter()
    for tid, state, ns in page.path_steps():
        steps[tid, state] += ns
    assert steps
    return steps


def test_findings_lead_to_their_wait_and_need_no_script(chain, sketch, tmp_path):
    titles = chain.texts("#findings h2")
    assert titles == [finding["title"] for finding in sketch("chain").report()["findings"]]
    at = ["Slow disk" in title for title in titles].index(True)
    assert titles[at] in (tmp_path / "out.html").read_text().split("<script")[0]
    chain.find(f"#findings li:nth-child({at + 1}) button").click()
    assert chain.facts()["Object"] == "pipe:[7]"
    start, end = chain.range_s()
    assert end - start < 0.1


def test_lanes_have_the_colours_of_their_states(chain):
    assert chain.colours("request", 0.03) == {"blocked"}
    assert chain.colours("request", 0.05) == {"runnable"}
    assert chain.colours("request", 0.08) == {"on-cpu"}


def test_idle_threads_are_folded_until_asked_for(chain, sketch):
    assert chain.lanes() == BUSY
    assert chain.text("#fold") == "30 idle threads"
    assert "worker" not in chain.labels()
    assert "without 30 idle threads" in chain.text("#flame-scope")
    assert chain.totals("all") == reported_totals(sketch("chain"))

    chain.find("#fold").click()
    assert chain.colours("worker", 0.9) == {"blocked-faded"}
    assert chain.totals() == reported_totals(sketch("chain"))
    assert "worker" in chain.labels()
    chain.find("#show-idle").click()
    assert "worker" not in chain.labels()


def test_a_click_explains_the_wait(chain):
    chain.click_lane("request", 0.33)
    assert chain.text("#details h3") == "Blocked: futex 53.0 ms"
    assert chain.facts() == {
        "Thread": "request (101)",
        "In": "lookup",
        "Object": "cache_lock (0x4000)",
        "Woken by": "holder (102)",
        "Blocked": "43.0 ms, interruptible",
        "Runnable": "10.0 ms, run queue",
        "Behind": "neighbour (900), not recorded, on CPU 0",
        "Start": "0.305000 s",
    }
    assert chain.texts(".own-stack li")[2:] == [
        "do_futex_[k]",
        "pthread_mutex_lock",
        "lookup",
        "main",
    ]
    assert chain.texts(".waker-stack li")[-2:] == ["pthread_mutex_unlock", "refresh"]

    chain.find("#details dd button").click()
    assert chain.facts()["Object"] == "pipe:[7]"
    chain.click_lane("backend", 0.33)
    assert chain.facts()["Woken by"] == "irq: block"
    chain.click_lane("backend", 0.38)
    assert chain.texts(".own-stack li") == ["compress", "serve"]


def test_the_path_is_drawn_and_is_the_one_that_why_prints(chain, sketch):
    def marks(name, time_s):
        return chain.colours(name, time_s, 2, 18) & {"path", "text"}

    assert not marks("backend", 0.32) and not marks("holder", 0.348)
    chain.click_lane("request", 0.33)
    assert marks("backend", 0.32) == {"path"}
    assert not marks("holder", 0.32) and not marks("backend", 0.42)
    assert "text" in marks("holder", 0.348), "the arrow from the waker"
    assert chain.path_steps()[0] == (103, "blocked", 38 * MS)
    assert steps_of_page(chain) == steps_of_why(sketch("chain"), chain)


def test_the_flame_graph_follows_the_range_and_the_threads(chain, sketch):
    hands = chain.move_to(chain.hands().key_down(Keys.SHIFT), "holder", 0.22).click_and_hold()
    chain.move_to(hands, "holder", 0.47).release().key_up(Keys.SHIFT).perform()
    assert chain.range_s() == pytest.approx([0.22, 0.47], abs=0.005)

    chain.name_button("request").click()
    chain.name_button("backend").click()
    filters = ["--time", chain.find("#range").get_attribute("value"), "--tid", "101,103"]
    assert chain.totals() == pytest.approx(reported_totals(sketch("chain"), *filters), abs=10)
    assert "holder" not in chain.labels()
    wanted_us = sketch("chain").width("slow_backend", *filters)
    assert chain.frame("slow_backend")["title"].startswith(f"slow_backend ({wanted_us / 1000:.3g}")

    chain.find("#show-blocked").click()
    assert "slow_backend" not in chain.labels()
    chain.find("#all-threads").click()
    chain.find("#by-thread").click()
    assert "refresh" in chain.labels() and "holder" not in chain.labels()
    chain.find("#by-thread").click()
    chain.click_frame("holder")
    assert "backend" not in chain.labels() and "rebuild" in chain.labels()


def test_the_mouse_zooms_and_pans(chain):
    hands = chain.move_to(chain.hands(), "holder", 0.25).key_down(Keys.CONTROL)
    hands.perform()
    bars = chain.find("#bars").rect
    wheel = {"type": "mouseWheel", "deltaX": 0, "deltaY": -100, "modifiers": 2}
    place = {"x": bars["x"] + bars["width"] / 4, "y": bars["y"] + 20}
    chain.browser.execute_cdp_cmd("Input.dispatchMouseEvent", {**wheel, **place})
    chain.hands().key_up(Keys.CONTROL).perform()
    chain.until(lambda: chain.range_s() != [0, 1])
    start, end = chain.range_s()
    assert end - start < 0.8
    assert start + (end - start) / 4 == pytest.approx(0.25, abs=0.005)

    hands = chain.move_to(chain.hands(), "holder", 0.5).click_and_hold()
    chain.move_to(hands, "holder", 0.4).release().perform()
    assert chain.range_s() == pytest.approx([start + 0.1, end + 0.1], abs=0.005)
    assert not chain.facts(), "a drag picks nothing"

    chain.find("#zoom-reset").click()
    strip = chain.find("#overview")
    hands = chain.hands().move_to_element(strip).click_and_hold()
    hands.move_by_offset(strip.rect["width"] // 4, 0).release().perform()
    assert chain.range_s() == pytest.approx([0.5, 0.75], abs=0.005)


def test_the_keyboard_does_it_all(chain):
    chain.press("+", "d")
    assert chain.range_s() == [0.35, 0.85]
    chain.press("0", "l", Keys.ENTER)
    assert chain.facts()["Start"] == "0.905000 s", "the longest wait"
    chain.press(Keys.LEFT, "z")
    assert chain.range_s() == pytest.approx([0.796, 0.872], abs=0.001)
    chain.press("j")
    assert chain.facts()["Thread"] == "holder (102)"
    chain.press(Keys.DOWN, " ")
    assert chain.facts()["Thread"] == "backend (103)"
    assert chain.text("#flame-scope").endswith("in 1 selected thread")
    chain.press(Keys.ESCAPE, Keys.ESCAPE, "i")
    assert not chain.facts() and "worker" in chain.lanes()
    chain.press("f", Keys.DOWN)
    assert chain.text("#flame-status").startswith("worker (")
    chain.press("?")
    assert chain.find("#help").is_displayed()


def test_search_fades_the_rest_and_visits_the_longest_first(chain):
    chain.press("/", "/DATA/table")
    assert chain.text("#search-result") == "10 waits, 445 ms"
    assert chain.colours("backend", 0.039) == {"blocked"}
    assert chain.colours("holder", 0.039) == {"blocked-faded"}
    chain.press(Keys.ENTER, Keys.ENTER)
    assert chain.text("#details h3") == "Blocked: disk read 48.0 ms"

    chain.press(Keys.ESCAPE, "/", "slow_back")
    assert "match" in chain.frame("slow_backend")["classes"]
    chain.press(Keys.ESCAPE, "/", "jobs", Keys.ENTER)
    assert "worker" in chain.lanes(), "a folded lane comes out for its wait"
    assert chain.facts()["Cut off"] == "began earlier; its end was not seen"


def test_threads_can_be_filtered_and_ordered(chain):
    chain.find("#order").send_keys("Most on CPU")
    assert chain.lanes() == ["backend", "holder", "request"]
    chain.find("#thread-filter").send_keys("229")
    assert chain.lanes() == ["worker"]
    assert chain.totals() == [0, 0, 1000 * MS]


def test_the_theme_follows_the_system_and_the_user(chain):
    def emulate(scheme):
        features = [{"name": "prefers-color-scheme", "value": scheme}]
        chain.browser.execute_cdp_cmd("Emulation.setEmulatedMedia", {"features": features})

    def background():
        return chain.find("body").value_of_css_property("background-color")

    light = background()
    try:
        emulate("dark")
        chain.until(lambda: background() != light)
        assert chain.colours("request", 0.03) == {"blocked"}, "the lanes are drawn again"
        chain.press("t")
        assert background() == light
    finally:
        emulate("")


def test_filters_narrow_the_page_but_not_the_path(page, sketch, tmp_path):
    filters = ["--comm", "request", "--time", "0.2,0.6"]
    page.open(sketch("chain"), tmp_path / "out.html", *filters, "--state", "blocked")
    assert page.lanes() == ["request"] and page.range_s() == [0.2, 0.6]
    assert page.totals() == reported_totals(sketch("chain"), *filters)
    assert "lookup" in page.labels() and "parse" not in page.labels()
    page.click_lane("request", 0.33)
    assert page.lanes() == BUSY
    assert steps_of_page(page) == steps_of_why(sketch("chain"), page)


def test_an_empty_selection_gives_a_page_that_works(page, sketch, tmp_path):
    page.open(sketch("chain"), tmp_path / "out.html", "--comm", "nobody")
    page.press("l", Keys.ENTER, Keys.DOWN, "+", "f", Keys.DOWN, "/", "x", Keys.ENTER)
    assert page.lanes() == [] and page.find("#flame-empty").is_displayed()


def test_thinning_says_so_and_keeps_every_total(page, sketch, tmp_path):
    crowd = sketch("crowd", 8, 8000)
    page.open(crowd, tmp_path / "whole.html")
    assert not page.texts("#thinned")
    whole = page.texts(".frame title")
    assert page.totals() == reported_totals(crowd)

    page.open(crowd, tmp_path / "thin.html", "--detail", 300)
    assert "The shortest 7,700 of 8,000 waits" in page.text("#thinned")
    assert page.totals() == reported_totals(crowd)
    assert page.texts(".frame title") == whole != []
    assert (tmp_path / "thin.html").stat().st_size < (tmp_path / "whole.html").stat().st_size / 2
    page.press("/", "level_0", Keys.ENTER)
    assert page.text("#search-result").startswith("300 waits")
    assert "come without their critical path" in page.text("#notices")
    page.press(Keys.ESCAPE, "/", "futex", Keys.ENTER, Keys.ESCAPE)
    page.step_until(Keys.LEFT, lambda: page.text(".critical-path p").startswith("Left out"))
    assert page.facts()["Woken by"].startswith("pool-") and steps_of_why(crowd, page)


def test_many_thread_names_are_merged_and_too_many_frames_are_owned_up_to(page, sketch, tmp_path):
    page.open(sketch("crowd", 300, 600), tmp_path / "out.html")
    assert page.texts(".frame title")[2].startswith("level_0")
    page.find("#by-thread").click()
    assert page.texts(".frame title")[1].startswith("pool-")
    assert "left out until you zoom in" in page.text("#flame-remark")


def test_a_waker_far_down_the_list_is_brought_into_sight(page, sketch, tmp_path):
    crowd = sketch("crowd", 40, 8000)
    page.open(crowd, tmp_path / "out.html")
    page.find("#thread-filter").send_keys("140")
    page.press(Keys.TAB, Keys.TAB, Keys.ENTER)
    page.step_until(Keys.LEFT, page.path_steps)
    page.settle()
    assert {str(tid) for tid, _, _ in page.path_steps()} <= set(page.texts("#names .tid"))
    assert len(page.texts("#names .tid")) > 1
    assert steps_of_page(page) <= steps_of_why(crowd, page)


def test_hostile_names_stay_text(page, sketch, tmp_path):
    page.open(sketch("hostile"), tmp_path / "out.html")
    assert page.lanes() == HOSTILE_NAMES
    assert set(HOSTILE_NAMES) <= page.labels()
    assert page.text("h1") == HOSTILE_NAMES[0]
    assert HOSTILE_NAMES[1] in page.texts("#notices li")
    page.press("l")
    for name in HOSTILE_NAMES:
        page.press(Keys.DOWN)
        facts = page.facts()
        assert facts["Object"] == name and facts["Woken by"].startswith(name)
        assert page.texts(".own-stack li") == [name]
    assert len(page.texts("script")) == 3 and not page.texts("img")
    assert page.browser.execute_script("return window.broken") is None


def test_damaged_data_is_reported_in_the_page(page, sketch, tmp_path):
    path = tmp_path / "out.html"
    sketch("chain").read("flame", "-o", path)
    path.write_text(path.read_text().replace('text/plain">', 'text/plain">AAAA'))
    page.visit(path)
    assert "may be damaged" in page.until(lambda: page.text("#failure"))
    assert page.find("#findings").is_displayed()


@needs_root
def test_a_real_recording_leads_to_the_slow_backend(page, tmp_path):
    recording = record(tmp_path / "chain.data", workload("known"), "chain")
    page.open(recording, tmp_path / "out.html")
    assert page.totals("all") == reported_totals(recording)
    page.press("/", "cache_lock", Keys.ENTER)
    assert page.facts()["Woken by"].startswith("holder")
    assert any("sleep in slow_backend" in step for step in page.texts(".path li"))
    assert set(BUSY) <= set(page.lanes())
    assert steps_of_page(page) <= steps_of_why(recording, page)
