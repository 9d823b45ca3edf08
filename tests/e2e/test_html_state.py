"""The page has one state: its panels agree, and its address holds all of it."""

import pytest
from picture_fixtures import reported_totals
from selenium.webdriver import Keys

READ_VIEW = """
const all = (selector, read) => [...document.querySelectorAll(selector)].map(read);
return {
  texts: all("#range, #names, #details, #flame-scope, #search-result", (e) => e.textContent),
  boxes: all("input, select", (box) => (box.type === "checkbox" ? box.checked : box.value)),
  pressed: all("[aria-pressed=true]", (button) => button.textContent),
  frames: all(".frame title", (title) => title.textContent),
};
"""


@pytest.fixture
def build(page, sketch):
    return page.open(sketch("build"))


def view_of(page):
    page.settle()
    return page.browser.execute_script(READ_VIEW)


def copied_by(page, button):
    """What a user would paste after a click on that button."""
    page.click(button)
    # The browser writes the clipboard some time after the click.
    page.until(lambda: page.text(button) == "Copied")
    box = page.browser.execute_script(
        """const box = document.body.appendChild(document.createElement("textarea"));
           box.focus({ preventScroll: true });
           return box;"""
    )
    page.hands().key_down(Keys.CONTROL).send_keys("v").key_up(Keys.CONTROL).perform()
    return page.until(lambda: box.get_property("value"))


def change_everything(chain):
    chain.select_range("holder", 0.22, 0.47)
    chain.name_button("request").click()
    chain.name_button("holder").click()
    chain.click_lane("request", 0.33)
    chain.click("#show-runnable")
    chain.click("#show-idle")
    chain.click_frame("lookup")
    chain.press("i", "/", "cache_lock (")


def test_the_totals_are_those_of_what_is_drawn(chain, sketch):
    chain.click("#fold")
    assert chain.text("#flame-scope").startswith("33.0 s")
    chain.click("#show-idle")
    for states in ("on-cpu,off-cpu", "off-cpu"):
        drawn_us = sum(us for _, us in sketch("chain").flame("--no-idle", "--state", states))
        assert sum(chain.totals()) == pytest.approx(drawn_us * 1000, abs=1000)
        assert chain.frame("all")["title"].startswith(f"all ({drawn_us / 1e6:.2f} s")
        assert chain.text("#flame-scope").startswith(f"{drawn_us / 1e6:.2f} s")
        chain.click("#show-on-cpu")


def test_a_function_that_runs_is_marked_and_visited(build):
    assert build.search("checksum") == "Matched 50.0 ms, 3.6%"
    assert build.colours("gzip", 0.695, 0, 12) >= {"on-cpu", "accent"}
    assert build.colours("gzip", 0.63, 0, 12) == {"on-cpu-faded"}
    build.press(Keys.ENTER)
    assert build.facts()["Thread"] == "gzip (301)"
    assert "checksum" in build.texts(".own-stack li")


def test_lock_finds_the_waits_for_locks_and_no_others(chain):
    assert chain.search("lock") == "Matched 545 ms, 18.2%"
    assert chain.colours("request", 0.039) == {"blocked"}
    assert chain.colours("backend", 0.039) == {"blocked-faded"}
    assert "match" not in chain.frame("[blocked: pipe]")["classes"]


def test_a_reason_or_an_object_has_one_total(build):
    for query, total in [("preempted", "100 ms"), ("DISK read ", "320 ms"), ("pipe:[9]", "475 ms")]:
        assert build.search(query).startswith(f"Matched {total}")
        marked = [frame for frame in build.frames() if "match" in frame["classes"]]
        assert [frame["title"].rsplit(" (")[-1].split(",")[0] for frame in marked] == [total]
        build.press(Keys.ESCAPE)
    build.select_range("gzip", 0.65, 0.75)
    assert build.search("preempted").startswith("Matched 20.0 ms")
    build.press(Keys.ESCAPE)
    assert build.search("optimise") == "No match in this view; Enter goes to one"
    build.press(Keys.ENTER)
    assert build.facts()["Thread"].startswith("cc1")


def test_the_lanes_are_the_threads_that_matter_in_the_range(build):
    assert build.lanes()[:2] == ["tar", "gzip"]
    build.select_range("gzip", 0.6, 0.9)
    assert build.lanes() == ["tar", "gzip"]
    build.press("0")
    build.select_range("gzip", 0.105, 0.125)
    assert sorted(build.lanes() and build.texts("#names .tid")) == ["209", "210", "211"]


def test_a_wait_in_a_low_lane_stays_in_sight_and_takes_a_double_click(build):
    lowest = max(
        (int(tid) for tid in build.texts("#names .tid")[2:]),
        key=lambda tid: (build.is_in_sight(build.name_button(tid)), tid),
    )
    start_s = (lowest - 199) / 100
    x, y = build.point(lowest, start_s + 0.006)
    assert y > 600
    build.move_to(build.hands(), (x, y)).double_click().perform()
    assert build.facts()["Thread"] == f"cc1 ({lowest})"
    assert build.range_s() == pytest.approx([start_s + 0.0008, start_s + 0.0112])
    assert build.is_in_sight(build.name_button(lowest)) and build.is_in_sight(build.find("h3"))

    build.press("0", "/", "disk", Keys.ENTER, "n" * 30)
    assert build.facts()["Thread"] == "cc1 (230)"
    assert build.is_in_sight(build.name_button(230)) and build.is_in_sight(build.find("h3"))


def test_a_filter_and_a_selection_leave_the_timeline_and_the_graph_agreed(chain, sketch):
    chain.name_button("request").click()
    chain.find("#thread-filter").send_keys("holder")
    assert chain.lanes() == ["holder"]
    assert chain.totals() == reported_totals(sketch("chain"), "--comm", "holder")
    chain.press(Keys.ESCAPE)
    assert chain.totals() == reported_totals(sketch("chain"), "--comm", "request")


def test_n_and_escape_after_a_search_do_what_the_help_says(chain):
    chain.press("/", "slow_backend", Keys.ENTER, "nn")
    assert chain.find("#search").get_property("value") == "slow_backend"
    assert chain.text("#details h3") == "Blocked: disk read 47.0 ms"
    chain.click_lane("request", 0.33)
    chain.press(Keys.ESCAPE)
    assert not chain.find("#search").get_property("value") and not chain.text("#search-result")
    assert chain.facts()
    chain.press(Keys.ESCAPE)
    assert not chain.facts()


def test_by_thread_keeps_the_zoom(chain):
    chain.click_frame("slow_backend")
    for has_name in (False, True):
        chain.click("#by-thread")
        assert ("backend" in chain.labels()) == has_name
        assert chain.frame("slow_backend")["width"] == chain.frame("all")["width"]


def test_faded_labels_can_be_read_in_both_themes(chain):
    chain.click_frame("request")
    chain.press("/", "lookup", Keys.ENTER)
    for _ in ("light", "dark"):
        assert "faded" in chain.frame("main")["classes"]
        assert chain.lowest_contrast() > 4.5
        chain.press("t")


def test_a_link_a_reload_fit_and_back_all_give_the_whole_view(chain):
    opening = view_of(chain)
    assert not chain.find("#back").is_enabled()
    change_everything(chain)
    chosen = view_of(chain)
    assert all(chosen[part] != opening[part] for part in chosen)
    link = copied_by(chain, "#copy-link")
    assert link == chain.browser.current_url and "pick=wait:101@0.305,0.358" in link

    chain.browser.refresh()
    assert view_of(chain.await_start()) == chosen
    chain.click("#zoom-reset")
    assert view_of(chain) == opening
    chain.until(lambda: "=" not in chain.browser.current_url)
    chain.click("#back")
    chain.until(lambda: view_of(chain) == chosen)
    chain.browser.back()
    chain.until(lambda: not chain.find("#search").get_property("value"))

    chain.browser.get("about:blank")
    chain.browser.get(link)
    assert view_of(chain.await_start()) == chosen


def test_an_address_that_does_not_fit_the_recording_says_so(page, sketch):
    address = "#pick=wait:101@0.1,0.2&threads=101,999&time=5,6&order=<b>&__proto__=1&filter=back"
    page.open(sketch("chain"), address=address)
    warning = page.text("#bad-address")
    assert all(part in warning for part in address[1:].split("&")[:-1]) and "filter" not in warning
    assert page.lanes() == ["backend"] and page.range_s() == [0, 1] and not page.facts()


def test_stacks_and_commands_can_be_copied(chain):
    chain.click_lane("request", 0.33)
    assert copied_by(chain, ".own-stack .copy").split("\n") == chain.texts(".own-stack li")
    chain.browser.execute_script("document.querySelector('textarea').remove()")
    # As on a page that is served over plain HTTP.
    chain.browser.execute_script("delete Navigator.prototype.clipboard")
    command = copied_by(chain, "#findings li:first-child .copy")
    assert command == chain.recording.report()["findings"][0]["command"]
