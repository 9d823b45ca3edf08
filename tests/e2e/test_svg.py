"""`flame -o FILE.svg` and `diff -o FILE.svg`: as plain XML, and in a browser."""

import itertools
import math
import re
import xml.etree.ElementTree as ElementTree
from collections import Counter

import pytest
from harness import needs_root, offcpu, record, workload
from picture_fixtures import HOSTILE_NAMES, STATES
from selenium.webdriver import Keys

SVG = {"": "http://www.w3.org/2000/svg"}
GRAPH_WIDTH = 1176
# Machado, Oliveira and Fernandes (2009), at full severity, on linear RGB.
VISIONS = {
    "normal": [(1, 0, 0), (0, 1, 0), (0, 0, 1)],
    "protanopia": [(0.152, 1.053, -0.205), (0.115, 0.786, 0.099), (-0.004, -0.048, 1.052)],
    "deuteranopia": [(0.367, 0.861, -0.228), (0.280, 0.673, 0.047), (-0.012, 0.043, 0.969)],
    "tritanopia": [(1.256, -0.077, -0.179), (-0.078, 0.931, 0.148), (0.005, 0.691, 0.304)],
}


@pytest.fixture
def draw(sketch, tmp_path):
    def drawn(scenario, *options):
        path = tmp_path / "out.svg"
        sketch(scenario).read("flame", "-o", path, *options)
        return path

    return drawn


@pytest.fixture
def differential(sketch, tmp_path):
    offcpu("diff", "-o", tmp_path / "diff.svg", sketch("chain").path, sketch("slower").path)
    return tmp_path / "diff.svg"


def still_frames(path):
    return [
        {
            "title": frame.findtext("title", namespaces=SVG),
            "label": frame.findtext("title", namespaces=SVG).rsplit(" (", 1)[0],
            "text": frame.findtext("text", "", SVG),
            "fills": [rect.get("class") for rect in frame.findall("rect", SVG)],
            **{key: float(frame.find("rect", SVG).get(key)) for key in ("x", "y", "width")},
        }
        for frame in ElementTree.parse(path).findall("g[@id='frames']/g", SVG)
    ]


def by_label(frames):
    return {frame["label"]: frame for frame in frames}


def all_text(path):
    return [text.text for text in ElementTree.parse(path).iterfind(".//text", SVG)]


def test_widths_are_those_of_the_folded_stacks(draw, sketch):
    folded, drawn = Counter(), Counter()
    for stack, weight in sketch("chain").flame("--no-idle"):
        for label in ["all", *stack]:
            folded[label] += weight
    for frame in still_frames(draw("chain", "--no-idle")):
        drawn[frame["label"]] += frame["width"]
    assert "slow_backend" in drawn and "worker" not in drawn
    for label, weight in folded.items():
        assert drawn[label] == pytest.approx(weight / folded["all"] * GRAPH_WIDTH, abs=7), label


def test_frames_have_the_colours_of_their_states_and_a_legend(draw):
    path = draw("chain", "--no-idle")
    frames = by_label(still_frames(path))
    assert frames["compress"]["fills"] == ["on-cpu"]
    assert frames["slow_backend"]["fills"] == ["blocked"]
    assert frames["lookup"]["fills"] == ["runnable", "blocked", "outline"]
    assert frames["lookup"]["title"] == "lookup (545 ms, 18.2%: runnable 100 ms, blocked 445 ms)"
    assert "on-cpu 1.55 s, 51.7%" in all_text(path)
    assert any("without idle waits" in (text or "") for text in all_text(path))


def lab_as_seen(colour, vision):
    srgb = [int(colour[at : at + 2], 16) / 255 for at in (0, 2, 4)]
    linear = [v / 12.92 if v <= 0.04045 else ((v + 0.055) / 1.055) ** 2.4 for v in srgb]
    seen = [min(max(sum(a * b for a, b in zip(row, linear)), 0), 1) for row in vision]
    to_xyz = [(0.4339, 0.3762, 0.1899), (0.2126, 0.7152, 0.0722), (0.0178, 0.1095, 0.8728)]
    x, y, z = (sum(a * b for a, b in zip(row, seen)) ** (1 / 3) for row in to_xyz)
    return 116 * y - 16, 500 * (x - y), 200 * (y - z)


@pytest.mark.parametrize("vision", VISIONS)
def test_colours_stay_apart_for_the_colour_blind(draw, vision):
    style = ElementTree.parse(draw("chain")).findtext("style", namespaces=SVG)
    fills = re.findall(r"rect\.([a-z-]+?)(?:-[23])? \{\s*fill: #(\w{6})", style)
    assert {name for name, _ in fills} >= {*STATES, "grew", "shrank"}
    for (one, a), (other, b) in itertools.permutations(fills, 2):
        if one != other and ({one, other} <= set(STATES) or {one, other} == {"grew", "shrank"}):
            apart = math.dist(lab_as_seen(a, VISIONS[vision]), lab_as_seen(b, VISIONS[vision]))
            assert apart > 15, (one, a, other, b)


def test_inverted_hangs_from_the_states(draw):
    frames = still_frames(draw("chain", "--inverted", "--comm", "backend"))
    assert by_label(frames)["all"]["y"] == 0
    assert {f["label"] for f in frames if f["y"] == 18} == {"[on-cpu]", "[blocked: disk read]"}


def test_wakers_and_critical_paths_are_drawn(draw):
    assert "[woken by]" in by_label(still_frames(draw("chain", "--wakers", "--comm", "request")))
    path = draw("chain", "--critical-path", "--comm", "request")
    assert "slow_backend" in by_label(still_frames(path))


def test_a_diff_shows_what_grew_shrank_came_and_went(differential):
    frames = by_label(still_frames(differential))
    assert frames["slow_backend"]["title"] == "slow_backend (445 ms before, 745 ms after, +67.4%)"
    fills = {label: frame["fills"] for label, frame in frames.items()}
    assert fills["slow_backend"] == ["grew-2"] and fills["compress"] == ["shrank-2"]
    assert fills["worker"] == ["same"]
    assert fills["render"] == ["shrank-3"] and frames["render"]["title"].endswith("gone)")
    assert fills["render_anew"] == ["grew-3"] and frames["render_anew"]["title"].endswith("new)")


def test_nothing_selected_still_gives_a_picture_that_says_so(draw, picture):
    path = draw("chain", "--comm", "backend", "--state", "runnable")
    picture.visit(path)
    assert not still_frames(path) and not picture.frames()
    assert picture.text("#status").startswith("Nothing to draw")


@pytest.mark.parametrize("kind", ["plain", "inverted", "diff"])
def test_the_script_draws_what_the_still_picture_shows(draw, differential, picture, kind):
    options = ["--no-idle", "--inverted"] if kind == "inverted" else ["--no-idle"]
    path = differential if kind == "diff" else draw("chain", *options)
    picture.visit(path)

    def wide(frames):
        whole = by_label(frames)["all"]["width"]
        kept = [frame for frame in frames if frame["width"] > whole / 50]
        return [(f["title"], f["fills"]) for f in sorted(kept, key=lambda f: (f["y"], f["x"]))]

    assert picture.find("#search").is_displayed()
    assert len(wide(picture.frames())) > 10
    assert wide(picture.frames()) == wide(still_frames(path))


def test_a_click_zooms_in_on_frames_too_narrow_to_draw_before(draw, picture):
    picture.visit(draw("chain", "--no-idle"))
    whole = picture.frame("all")["width"]
    picture.click_frame("render")
    assert picture.frame("render")["width"] == pytest.approx(whole, abs=20)
    assert "backend" not in picture.labels()
    picture.find("#reset").click()
    assert "backend" in picture.labels()

    picture.visit(draw("chain"))
    assert "log" not in picture.labels()
    picture.click_frame("request")
    assert "log" in picture.labels()


def test_search_marks_frames_and_counts_each_stack_once(draw, picture):
    picture.visit(draw("chain", "--no-idle"))
    picture.press("/", " FUTEX")
    marked = {frame["label"] for frame in picture.frames() if "match" in frame["classes"]}
    assert marked == {"do_futex_[k]", "futex_wait_[k]", "[blocked: futex]"}
    assert picture.text("#matched") == "Matched 545 ms, 18.2%"
    for query, result in [
        ("/^(parse|rebuild)$/", "Matched 90.0 ms, 3.0%"),
        ("rarely_seen", "Matched 10.0 us, 0.0%"),
        ("/(/", "No match"),
        ("lock", "Matched 545 ms, 18.2%"),
        ("locked", "No match; /locked/ also looks inside words"),
    ]:
        picture.press(Keys.ESCAPE, "/", query)
        assert picture.text("#matched") == result


def test_the_keyboard_moves_zooms_and_inverts(draw, picture):
    picture.visit(draw("chain", "--no-idle"))
    picture.press(Keys.UP, Keys.RIGHT)
    assert picture.text("#status").startswith("holder (1.00 s")
    picture.press(Keys.ENTER)
    assert "backend" not in picture.labels()
    picture.press(Keys.ESCAPE, "i")
    assert "backend" in picture.labels()
    assert picture.frame("all")["y"] == 0 and picture.frame("[on-cpu]")["y"] == 18


def test_after_a_click_on_a_button_the_keys_do_what_the_hint_says(draw, picture):
    picture.visit(draw("chain", "--no-idle"))
    picture.click("#invert")
    picture.press(Keys.ENTER, Keys.DOWN, Keys.ENTER)
    assert picture.find("#invert").get_attribute("aria-pressed") == "true"
    assert picture.frame("[on-cpu]")["width"] == picture.frame("all")["width"]
    picture.press("/", "compress", Keys.ENTER, Keys.ESCAPE)
    assert not picture.text("#matched") and picture.find("#reset").is_enabled()
    picture.press(Keys.ESCAPE)
    assert not picture.find("#reset").is_enabled()


def test_a_search_in_a_diff_gives_both_sides(differential, picture):
    picture.visit(differential)
    picture.press("/", "slow_backend")
    assert picture.text("#matched") == "Matched 445 ms before, 745 ms after, +67.4%"
    assert picture.lowest_contrast() > 4.5


def test_a_tall_graph_in_a_small_window_has_its_controls_and_its_root_in_sight(
    sketch, picture, tmp_path
):
    sketch("crowd", 2, 8).read("flame", "-o", tmp_path / "tall.svg")
    picture.resize(500, 400)
    picture.visit(tmp_path / "tall.svg")
    for _ in ("upright", "inverted"):
        assert max(frame["y"] for frame in picture.frames()) > 400
        assert picture.is_in_sight(picture.frame_element("all"))
        for control in ["#search", "#invert", "#reset", "#status"]:
            assert picture.is_in_sight(picture.find(control)), control
        picture.press("i")


@pytest.fixture(scope="module")
def two_runs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("runs")
    runs = [record(folder / f"{run}.data", workload("known"), "chain") for run in range(2)]
    offcpu("diff", "--absolute", "-o", folder / "diff.svg", *(run.path for run in runs))
    return runs, folder / "diff.svg"


@needs_root
def test_two_runs_of_one_program_share_their_frames(two_runs, picture):
    runs, path = two_runs
    picture.visit(path)
    picture.click_frame("backend")
    picture.press("/", "slow_backend")
    title = picture.frame("slow_backend")["title"]
    assert title == picture.text("#matched").replace("Matched ", "slow_backend (") + ")"
    times = re.search(r"([\d.]+) (m?s) before, ([\d.]+) (m?s) after", title).groups()
    for run, value, unit in zip(runs, times[::2], times[1::2]):
        drawn_us = float(value) * {"ms": 1e3, "s": 1e6}[unit]
        assert drawn_us == pytest.approx(run.width("slow_backend"), rel=0.006)


def test_hostile_names_stay_text(draw, picture):
    path = draw("hostile", "--title", "<b>\x1b&")
    assert set(HOSTILE_NAMES) <= set(by_label(still_frames(path)))
    assert "<b>\\x1b&" in all_text(path)
    picture.visit(path)
    assert set(HOSTILE_NAMES) <= picture.labels()
    assert len(picture.texts("script")) == 1 and not picture.texts("img")
    assert picture.browser.execute_script("return window.broken") is None


@pytest.mark.parametrize(
    "name, options, complaint",
    [
        ("out.folded", ["--title", "x"], "--title is for pictures"),
        ("out.svg", ["--detail", "5"], "--detail is for the timeline"),
        ("out.html", ["--detail", "0"], "not a whole number from 1"),
        ("out.html", ["--wakers"], "leave out --wakers"),
        ("OUT.HTM", ["--counter", "cycles"], "write an .svg"),
    ],
)
def test_an_option_of_another_format_is_refused(sketch, tmp_path, name, options, complaint):
    done = offcpu("flame", "-i", sketch("chain").path, "-o", tmp_path / name, *options, status=2)
    assert complaint in done.stderr
    assert not list(tmp_path.iterdir())
