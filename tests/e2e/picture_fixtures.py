"""Recordings to draw, and a user's hands on the SVG and the HTML page."""

import json
import shlex
import subprocess
from collections import Counter

import pytest
from firefox import GECKODRIVER, firefox
from harness import BUILD, TIMEOUT_S, Recording
from selenium.webdriver import ActionChains, Keys
from selenium.webdriver.support.wait import WebDriverWait

STATES = ("on-cpu", "runnable", "blocked")
# As picture_recordings.c has them, once made printable.
HOSTILE_NAMES = [
    "</script><script>window.broken=1</script>",
    '<img src=x onerror="window.broken=1">',
    "]]></style></title><!--",
    "'\"&amp&#0 {{script}} \\",
    r"line\x0abreak\x0d\x1b[31m",
    r"bad\xff\xc0\xaf\xed\xa0\x80\xef\xbf\xbf",
    "__proto__",
    "日本語の関数名",
]

READ_FRAMES = """
return [...document.querySelectorAll(".frame")].map((frame) => ({
  title: frame.querySelector("title").textContent,
  text: frame.querySelector("text")?.textContent ?? "",
  classes: [...frame.classList],
  fills: [...frame.querySelectorAll("rect")].map((rect) => rect.getAttribute("class")),
  ...Object.fromEntries(["x", "y", "width"].map((key) =>
    [key, Number(frame.querySelector("rect").getAttribute(key))])),
}));
"""

# The lowest contrast of any frame's label with what lies under it, as WCAG 2 defines it.
READ_CONTRAST = """
const rgb = (colour) => colour.match(/[\\d.]+/g).slice(0, 3).map(Number);
const linear = (v) => (v / 255 <= 0.04045 ? v / 255 / 12.92 : ((v / 255 + 0.055) / 1.055) ** 2.4);
const light = (c) => 0.05 + 0.2126 * linear(c[0]) + 0.7152 * linear(c[1]) + 0.0722 * linear(c[2]);
const over = (top, alpha, under) => top.map((v, i) => alpha * v + (1 - alpha) * under[i]);
const page = rgb(getComputedStyle(document.querySelector(".panel, svg")).backgroundColor);
return Math.min(...[...document.querySelectorAll(".frame:has(text)")].flatMap((frame) => {
  const style = (selector) => [...frame.querySelectorAll(selector)].map((e) => getComputedStyle(e));
  const seen = (colour) => light(over(colour, Number(getComputedStyle(frame).opacity), page));
  const text = seen(rgb(style("text")[0].fill));
  return style("rect:not(.veil, .outline)").map(({ fill }) => {
    const veiled = (under, veil) => over(rgb(veil.fill), Number(veil.fillOpacity), under);
    const ground = seen(style(".veil").reduce(veiled, rgb(fill)));
    return Math.max(text / ground, ground / text);
  });
}));
"""

# Whether all of an element's box is in the window, with nothing over its middle.
IS_IN_SIGHT = """
const [element] = arguments;
const { left, right, top, bottom } = element.getBoundingClientRect();
const found = document.elementFromPoint((left + right) / 2, (top + bottom) / 2);
return left >= 0 && top >= 0 && right <= innerWidth && bottom <= innerHeight
  && element.contains(found);
"""

# Where in the window a time is, in a canvas that shows a range and in the row of an element.
FIND_POINT = """
const [canvas, row, share] = arguments;
const [box, band] = [canvas, row].map((element) => element.getBoundingClientRect());
return [Math.floor(box.left + share * box.width), Math.floor((band.top + band.bottom) / 2)];
"""

AWAIT_PAINT = "requestAnimationFrame(() => requestAnimationFrame(arguments[0]));"

# The colours of a rectangle of the lanes, once what is pending has been drawn.
READ_PIXELS = """
const [x, y, width, height, done] = arguments;
requestAnimationFrame(() => requestAnimationFrame(() => {
  const copy = new OffscreenCanvas(width, height).getContext("2d");
  const bars = document.getElementById("bars");
  const { left, top } = bars.getBoundingClientRect();
  copy.drawImage(bars, Math.round(left) - x, Math.round(top) - y);
  const { data } = copy.getImageData(0, 0, width, height);
  const hex = (at) => data[at].toString(16).padStart(2, "0");
  const colours = new Set();
  for (let i = 0; i < data.length; i += 4)
    if (data[i + 3] === 255) colours.add(`#${hex(i)}${hex(i + 1)}${hex(i + 2)}`);
  done([...colours]);
}));
"""


@pytest.fixture(scope="session")
def sketch(tmp_path_factory):
    """Gives a recording of picture_recordings.c by its arguments."""
    folder = tmp_path_factory.mktemp("sketches")

    def recording(*scenario):
        path = folder / f"{'-'.join(map(str, scenario))}.data"
        if not path.exists():
            subprocess.run([BUILD / "picture_recordings", path, *map(str, scenario)], check=True)
        return Recording(path)

    return recording


def reported_totals(recording, *filters):
    threads = recording.report(*filters)["threads"]
    return [sum(thread[f"{state.replace('-', '_')}_ns"] for thread in threads) for state in STATES]


class Picture:
    """What the SVG and the page have in common."""

    def __init__(self, browser):
        self.browser = browser
        self.opened = []

    def visit(self, path, address=""):
        self.opened.append(path.as_uri())
        self.browser.get(path.as_uri() + address)
        self.await_paint()

    def resize(self, width, height):
        """Gives the window that much room inside."""
        inner = self.browser.execute_script("return [innerWidth, innerHeight]")
        if inner != [width, height]:
            outer = self.browser.get_window_size()
            self.browser.set_window_size(
                outer["width"] + width - inner[0], outer["height"] + height - inner[1]
            )
            self.until(lambda: self.browser.execute_script("return innerWidth") == width)

    def await_paint(self):
        """Until then the frames may be drawn anew, for a width that a scroll bar changed."""
        self.browser.execute_async_script(AWAIT_PAINT)

    def until(self, condition):
        return WebDriverWait(self.browser, TIMEOUT_S, 0.02).until(lambda _: condition())

    def find(self, selector):
        return self.browser.find_element("css selector", selector)

    def click(self, selector):
        element = self.find(selector)
        self.browser.execute_script("arguments[0].scrollIntoView({block: 'nearest'})", element)
        element.click()

    def is_in_sight(self, element):
        return self.browser.execute_script(IS_IN_SIGHT, element)

    def lowest_contrast(self):
        return self.browser.execute_script(READ_CONTRAST)

    def texts(self, selector):
        script = "return [...document.querySelectorAll(arguments[0])].map((e) => e.textContent)"
        return self.browser.execute_script(script, selector)

    def text(self, selector):
        (text,) = self.texts(selector)
        return text

    def hands(self):
        return ActionChains(self.browser, duration=0)

    def press(self, *keys):
        self.hands().send_keys(*keys).perform()
        self.await_paint()

    def step_until(self, key, condition):
        for _ in range(20):
            if condition():
                return
            self.press(key)
        pytest.fail("no step led there")

    def frames(self):
        frames = self.browser.execute_script(READ_FRAMES)
        return [{**frame, "label": frame["title"].rsplit(" (", 1)[0]} for frame in frames]

    def frame(self, label):
        (frame,) = [frame for frame in self.frames() if frame["label"] == label]
        return frame

    def labels(self):
        return {frame["label"] for frame in self.frames()}

    def frame_element(self, label):
        self.await_paint()
        at = [frame["label"] for frame in self.frames()].index(label)
        return self.find(f".frame:nth-child({at + 1})")

    def click_frame(self, label):
        frame = self.frame_element(label)
        self.browser.execute_script("arguments[0].scrollIntoView({block: 'center'})", frame)
        self.hands().click(frame).perform()


class Page(Picture):
    def open(self, recording, *options, address=""):
        """A recording's page is written once, beside it."""
        name = "".join(filter(str.isalnum, f"{options}"))
        self.recording, self.path = recording, recording.path.with_suffix(f".{name}.html")
        if not self.path.exists():
            recording.read("flame", "-o", self.path, *options)
        self.visit(self.path, address)
        return self.await_start()

    def await_start(self):
        self.until(lambda: self.texts("body[data-ready], #failure:not([hidden])"))
        assert not self.text("#failure")
        return self

    def settle(self):
        """Waits for the lanes and the flame graph to catch up."""
        self.until(lambda: self.texts("#flame[aria-busy=false]"))
        self.await_paint()

    def range_s(self):
        return [float(end) for end in self.find("#range").get_attribute("value").split(",")]

    def totals(self, which="total"):
        self.settle()
        return [int(self.find(f"#{which}-{state}").get_attribute("value")) for state in STATES]

    def lanes(self):
        self.settle()
        return self.texts("#names .name")

    def name_button(self, name):
        """By its name, or by its tid as a number."""
        self.settle()
        at = self.texts("#names .tid" if isinstance(name, int) else "#names .name").index(str(name))
        return self.browser.find_elements("css selector", "#names .row:not(#fold)")[at]

    def point(self, name, time_s):
        """In the window, on a lane or on the canvas with that "#id"."""
        on_track = str(name).startswith("#")
        row = self.find(name) if on_track else self.name_button(name)
        start, end = self.range_s()
        canvas = row if on_track else self.find("#bars")
        return self.browser.execute_script(
            FIND_POINT, canvas, row, (time_s - start) / (end - start)
        )

    def move_to(self, hands, point):
        hands.w3c_actions.pointer_action.move_to_location(*point)
        hands.w3c_actions.key_action.pause()
        return hands

    def click_lane(self, name, time_s):
        self.move_to(self.hands(), self.point(name, time_s)).click().perform()

    def select_range(self, name, start_s, end_s):
        hands = self.move_to(self.hands().key_down(Keys.SHIFT), self.point(name, start_s))
        self.move_to(hands.click_and_hold(), self.point(name, end_s))
        hands.release().key_up(Keys.SHIFT).perform()

    def colours(self, name, time_s, reach_x=0, reach_y=0):
        """The theme's names of the colours around a point of a lane."""
        x, y = self.point(name, time_s)
        box = x - reach_x, y - reach_y, 2 * reach_x + 1, 2 * reach_y + 1
        found = self.browser.execute_async_script(READ_PIXELS, *box)
        faded = (f"{state}-faded" for state in STATES)
        names = [*STATES, *faded, "path", "text", "accent", "stall", "pause"]
        script = """const style = getComputedStyle(document.documentElement);
                    return arguments[0].map((name) => style.getPropertyValue(`--${name}`));"""
        values = self.browser.execute_script(script, names)
        return {name for name, value in zip(names, values) if value in found}

    def search(self, query):
        """Returns what the box says, which is also what the flame graph says."""
        self.press("/", query)
        self.settle()
        result = self.text("#search-result")
        assert self.text("#flame-remark").endswith(result)
        return result

    def facts(self):
        return dict(zip(self.texts("#details dt"), self.texts("#details dd")))

    def path_steps(self):
        """The time by tid and state, as listed."""
        script = """return [...document.querySelectorAll(".path li")].map((item) =>
                    [+item.dataset.tid, item.className, +item.querySelector("data").value]);"""
        steps = Counter()
        for tid, state, ns in self.browser.execute_script(script):
            steps[tid, state] += ns
        return steps

    def steps_of_why(self):
        """Runs the command that the page shows, and sums its path in the same way."""
        words = shlex.split(self.text(".critical-path code"))
        assert words[:4] == ["offcpu", "why", "-i", str(self.recording.path)]
        steps = Counter()
        for part in self.recording.why(*words[4:]):
            steps[part["tid"], part["state"]] += part["duration_ns"]
        assert steps
        return steps

    def comparison(self):
        """The time of the picked request and of a typical one, by how it was spent."""
        script = """return [...document.querySelectorAll(".comparison .kind")].map((row) =>
          [row.cells[0].textContent, [...row.querySelectorAll("data")].map((d) => +d.value)]);"""
        return dict(self.browser.execute_script(script))


def in_chromium(kind, browser):
    """Fails the test on any message in the console, and on any request but for the file itself."""

    def requests():
        events = (json.loads(entry["message"]) for entry in browser.get_log("performance"))
        return {
            event["message"]["params"]["request"]["url"]
            for event in events
            if event["message"]["method"] == "Network.requestWillBeSent"
        }

    picture = kind(browser)
    browser.get("about:blank")
    picture.resize(1280, 800)
    browser.get_log("browser")
    requests()
    yield picture
    assert browser.get_log("browser") == []
    assert requests() - {"data:,"} == set(picture.opened)


def in_firefox(kind, browser, log):
    """Fails the test on any error in a script."""
    picture = kind(browser)
    browser.get("about:blank")
    picture.resize(1280, 800)
    earlier = log.stat().st_size
    yield picture
    assert b"JavaScript error: file:" not in log.read_bytes()[earlier:]


@pytest.fixture(scope="session")
def firefox_and_log(tmp_path_factory):
    """One headless Firefox for the whole run."""
    if not GECKODRIVER.exists():
        pytest.skip("needs micromamba, and then `tools/setup.sh test`")
    log = tmp_path_factory.mktemp("firefox") / "log"
    with firefox(log) as driver:
        yield driver, log


def watched(kind, request):
    if request.param == "chromium":
        return in_chromium(kind, request.getfixturevalue("browser"))
    return in_firefox(kind, *request.getfixturevalue("firefox_and_log"))


@pytest.fixture(params=["chromium", "firefox"])
def picture(request):
    yield from watched(Picture, request)


@pytest.fixture(params=["chromium", "firefox"])
def page(request):
    yield from watched(Page, request)


@pytest.fixture
def chain(page, sketch):
    return page.open(sketch("chain"))
