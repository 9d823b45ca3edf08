"""The page's timeline and flame graph. picture_recordings.c says what the recordings hold."""

import pytest
from harness import MS
from picture_fixtures import HOSTILE_NAMES, reported_totals
from selenium.webdriver import Keys

BUSY = ["request", "holder", "backend"]


def test_findings_lead_to_their_wait_and_need_no_script(chain, sketch):
    titles = chain.texts("#findings h2")
    assert titles == [finding["title"] for finding in sketch("chain").report()["findings"]]
    at = ["Slow disk" in title for title in titles].index(True)
    assert titles[at] in chain.path.read_text().split("<script")[0]
    chain.click(f"#findings li:nth-child({at + 1}) > button")
    assert chain.facts()["Object"] == "pipe:[7]"
    start, end = chain.range_s()
    assert end - start < 0.1


@pytest.mark.parametrize(
    "scenario, cause", [("chain", "Slow disk"), ("goroutines", "main.reserve")]
)
def test_options_that_preset_the_graph_leave_the_findings_alone(sketch, scenario, cause, tmp_path):
    def findings(*options):
        sketch(scenario).read("flame", "-o", tmp_path / "out.html", *options)
        return (tmp_path / "out.html").read_text().split('id="findings">')[1].split("</ol>")[0]

    assert cause in findings()
    assert findings("--state", "on-cpu") == findings("--no-idle") == findings()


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

    chain.click("#fold")
    assert chain.colours("worker", 0.9) == {"blocked-faded"}
    assert chain.totals() == reported_totals(sketch("chain"))
    assert "worker" in chain.labels()
    chain.click("#show-idle")
    assert "worker" not in chain.labels()


def test_a_click_explains_the_wait(chain):
    chain.click_lane("request", 0.33)
    assert chain.text("#details h3") == "Blocked: lock 53.0 ms"
    assert chain.facts() == {
        "Thread": "request (101)",
        "In": "lookup",
        "Object": "cache_lock (0x4000)",
        "Released by": "holder (102)",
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

    chain.click("#details dd button")
    assert chain.facts()["Object"] == "pipe:[7]"
    chain.click_lane("backend", 0.33)
    assert chain.facts()["Woken by"] == "irq: block"
    chain.click_lane("backend", 0.38)
    assert chain.texts(".own-stack li") == ["compress", "serve"]


def test_the_path_is_drawn_and_is_the_one_that_why_prints(chain, sketch):
    def marks(name, time_s):
        return chain.colours(name, time_s, 2, 11) & {"path", "text"}

    assert not marks("backend", 0.32) and not marks("holder", 0.348)
    chain.click_lane("request", 0.33)
    assert marks("backend", 0.32) == {"path"}
    assert not marks("holder", 0.32) and not marks("backend", 0.42)
    assert "text" in marks("holder", 0.348), "the arrow from the waker"
    assert chain.path_steps().most_common(1) == [((103, "blocked"), 38 * MS)]
    assert chain.path_steps() == chain.steps_of_why()


def test_the_flame_graph_follows_the_range_and_the_threads(chain, sketch):
    chain.select_range("holder", 0.22, 0.47)
    assert chain.range_s() == pytest.approx([0.22, 0.47], abs=0.005)

    chain.name_button("request").click()
    chain.name_button("backend").click()
    filters = ["--time", chain.find("#range").get_attribute("value"), "--tid", "101,103"]
    assert chain.totals() == pytest.approx(reported_totals(sketch("chain"), *filters), abs=10)
    assert "holder" not in chain.labels()
    wanted_us = sketch("chain").width("slow_backend", *filters)
    assert chain.frame("slow_backend")["title"].startswith(f"slow_backend ({wanted_us / 1000:.3g}")

    chain.click("#show-blocked")
    assert "slow_backend" not in chain.labels()
    chain.click("#all-threads")
    chain.click("#by-thread")
    assert "refresh" in chain.labels() and "holder" not in chain.labels()
    chain.click("#by-thread")
    chain.click_frame("holder")
    assert "backend" not in chain.labels() and "rebuild" in chain.labels()


def test_the_mouse_zooms_and_pans(chain):
    # WebDriver's own wheel does not carry the keys that are held.
    wheel = """const [clientX, clientY] = arguments;
        const turn = { clientX, clientY, deltaY: -100, ctrlKey: true, cancelable: true };
        document.elementFromPoint(clientX, clientY).dispatchEvent(new WheelEvent("wheel", turn));"""
    chain.browser.execute_script(wheel, *chain.point("holder", 0.25))
    chain.until(lambda: chain.range_s() != [0, 1])
    start, end = chain.range_s()
    assert end - start < 0.8
    assert start + (end - start) / 4 == pytest.approx(0.25, abs=0.005)

    hands = chain.move_to(chain.hands(), chain.point("holder", 0.5)).click_and_hold()
    chain.move_to(hands, chain.point("holder", 0.4)).release().perform()
    assert chain.range_s() == pytest.approx([start + 0.1, end + 0.1], abs=0.005)
    assert not chain.facts(), "a drag picks nothing"

    chain.click("#zoom-reset")
    strip = chain.find("#overview")
    hands = chain.hands().move_to_element(strip).click_and_hold()
    hands.move_by_offset(int(strip.rect["width"] / 4), 0).release().perform()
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
    assert chain.search("/DATA/table") == "Matched 445 ms, 14.8%"
    assert chain.colours("backend", 0.039) == {"blocked"}
    assert chain.colours("holder", 0.039) == {"blocked-faded"}
    chain.press(Keys.ENTER, Keys.ENTER)
    assert chain.text("#details h3") == "Blocked: disk read 48.0 ms"

    chain.press(Keys.ESCAPE, "/", "slow_back", Keys.ENTER)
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


@pytest.mark.parametrize("page", ["chromium"], indirect=True)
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


def test_filters_narrow_the_page_but_not_the_path(page, sketch):
    filters = ["--comm", "request", "--time", "0.2,0.6"]
    page.open(sketch("chain"), *filters, "--state", "blocked")
    assert page.lanes() == ["request"] and page.range_s() == [0.2, 0.6]
    assert page.totals("all") == reported_totals(sketch("chain"), *filters)
    assert page.totals() == [0, 0, page.totals("all")[2]]
    assert "lookup" in page.labels() and "parse" not in page.labels()
    page.click_lane("request", 0.33)
    assert page.lanes() == BUSY
    assert page.path_steps() == page.steps_of_why()


def test_an_empty_selection_gives_a_page_that_works(page, sketch):
    page.open(sketch("chain"), "--comm", "nobody")
    page.press("l", Keys.ENTER, Keys.DOWN, "+", "f", Keys.DOWN, "/", "x", Keys.ENTER)
    assert page.lanes() == [] and page.find("#flame-empty").is_displayed()


def data_size(path):
    return len(path.read_text().split('id="packed"')[1].split("<script>")[0])


def test_thinning_says_so_and_keeps_every_total(page, sketch):
    crowd = sketch("crowd", 2, 8000)
    whole_size = data_size(page.open(crowd).path)
    assert not page.texts("#thinned")
    whole, whole_search = page.texts(".frame title"), page.search("level_0")
    page.press(Keys.ESCAPE)
    assert page.totals() == reported_totals(crowd)

    page.open(crowd, "--detail", 300)
    assert "The shortest 7,700 of 8,000 waits" in page.text("#thinned")
    assert page.totals() == reported_totals(crowd)
    assert page.texts(".frame title") == whole != []
    assert data_size(page.path) < whole_size / 2
    assert page.search("level_0") == whole_search
    assert "come without their critical path" in page.text("#notices")
    page.press(Keys.ESCAPE, Keys.DOWN * 2)
    page.step_until(Keys.RIGHT, lambda: "Left out" in page.text("#details"))
    assert page.facts()["Released by"].startswith("pool-") and page.steps_of_why()


def test_many_thread_names_are_merged_and_too_many_frames_are_owned_up_to(page, sketch):
    page.open(sketch("crowd", 300, 600))
    assert page.texts(".frame title")[2].startswith("level_0")
    page.click("#by-thread")
    assert page.texts(".frame title")[1].startswith("pool-")
    assert "left out until you zoom in" in page.text("#flame-remark")


def test_a_waker_far_down_the_list_is_brought_into_sight(page, sketch):
    crowd = sketch("crowd", 40, 8000)
    page.open(crowd)
    page.find("#thread-filter").send_keys("140")
    page.press(Keys.ENTER, Keys.ENTER)
    page.step_until(Keys.LEFT, page.path_steps)
    page.settle()
    assert {str(tid) for tid, _ in page.path_steps()} <= set(page.texts("#names .tid"))
    assert len(page.texts("#names .tid")) > 1
    assert page.path_steps() <= page.steps_of_why()


def test_hostile_names_stay_text(page, sketch):
    page.open(sketch("hostile"))
    assert page.lanes() == [*HOSTILE_NAMES, HOSTILE_NAMES[1]]
    assert set(HOSTILE_NAMES) <= page.labels()
    assert page.text("h1") == HOSTILE_NAMES[0]
    assert HOSTILE_NAMES[1] in page.texts("#notices li")
    page.press("l")
    for name in HOSTILE_NAMES:
        page.press(Keys.DOWN)
        facts = page.facts()
        assert facts["Object"] == name and facts["Woken by"].startswith(name)
        assert page.texts(".own-stack li") == [name]
    page.press("r")
    assert page.facts()["Served on"] == HOSTILE_NAMES[1]
    page.click("#bands .pause")
    assert HOSTILE_NAMES[1] in page.text("#details h3")
    assert len(page.texts("script")) == 3 and not page.texts("img")
    assert page.browser.execute_script("return window.broken") is None


def test_damaged_data_is_reported_in_the_page(chain, tmp_path):
    path = tmp_path / "damaged.html"
    path.write_text(chain.path.read_text().replace('text/plain">', 'text/plain">AAAA'))
    chain.visit(path)
    assert "may be damaged" in chain.until(lambda: chain.text("#failure"))
    assert chain.find("#findings").is_displayed()


def test_a_page_cut_short_anywhere_says_so(chain, tmp_path):
    assert not chain.find("#incomplete").is_displayed()
    whole = chain.path.read_bytes()
    for place in [b"</style>", b'id="totals"', b'id="facts"', b"startPage()"]:
        path = tmp_path / f"{whole.index(place)}.html"
        path.write_bytes(whole[: whole.index(place) - 50])
        chain.visit(path)
        assert chain.is_in_sight(chain.find("#incomplete")), place
