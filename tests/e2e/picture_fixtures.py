"""Recordings to draw, and a user's hands on the SVG and the HTML page."""

import json
import subprocess

import pytest
from harness import BUILD, TIMEOUT_S, Recording
from selenium.webdriver import ActionChains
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

AWAIT_PAINT = "requestAnimationFrame(() => requestAnimationFrame(arguments[0]));"

# The colours of a rectangle of the lanes, once what is pending has been drawn.
READ_PIXELS = """
const [x, y, width, height, done] = arguments;
requestAnimationFrame(() => requestAnimationFrame(() => {
  const copy = new OffscreenCanvas(width, height).getContext("2d");
  copy.drawImage(document.getElementById("bars"), -x, -y);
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


class Picture:
    """What the SVG and the page have in common."""

    def __init__(self, browser):
        self.browser = browser
        self.opened = []

    def visit(self, path):
        self.opened.append(path.as_uri())
        self.browser.get(path.as_uri())
        self.await_paint()

    def await_paint(self):
        """Until then the frames may be drawn anew, for a width that a scroll bar changed."""
        self.browser.execute_async_script(AWAIT_PAINT)

    def until(self, condition):
        return WebDriverWait(self.browser, TIMEOUT_S, 0.02).until(lambda _: condition())

    def find(self, selector):
        return self.browser.find_element("css selector", selector)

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

    def click_frame(self, label):
        self.await_paint()
        at = [frame["label"] for frame in self.frames()].index(label)
        self.hands().click(self.find(f".frame:nth-child({at + 1})")).perform()

    def requests(self):
        events = (json.loads(entry["message"]) for entry in self.browser.get_log("performance"))
        return {
            event["message"]["params"]["request"]["url"]
            for event in events
            if event["message"]["method"] == "Network.requestWillBeSent"
        }


class Page(Picture):
    def open(self, recording, path, *options):
        recording.read("flame", "-o", path, *options)
        self.visit(path)
        self.until(lambda: self.texts("body[data-ready], #failure:not([hidden])"))
        assert not self.text("#failure")
        return self

    def settle(self):
        """Waits for the lanes and the flame graph to catch up."""
        self.await_paint()
        self.until(lambda: self.find("#flame").get_attribute("aria-busy") == "false")

    def range_s(self):
        return [float(end) for end in self.find("#range").get_attribute("value").split(",")]

    def totals(self, which="total"):
        self.settle()
        return [int(self.find(f"#{which}-{state}").get_attribute("value")) for state in STATES]

    def lanes(self):
        self.settle()
        return self.texts("#names .name")

    def name_button(self, name):
        at = self.lanes().index(name)
        return self.browser.find_elements("css selector", "#names .row:not(#fold)")[at]

    def point(self, name, time_s):
        """In the canvas of the lanes."""
        row, bars = self.name_button(name).rect, self.find("#bars").rect
        start, end = self.range_s()
        x = (time_s - start) / (end - start) * bars["width"]
        return int(x), int(row["y"] + row["height"] / 2 - bars["y"])

    def move_to(self, hands, name, time_s):
        bars = self.find("#bars")
        x, y = self.point(name, time_s)
        middle_x, middle_y = bars.rect["width"] // 2, bars.rect["height"] // 2
        return hands.move_to_element_with_offset(bars, x - middle_x, y - middle_y)

    def click_lane(self, name, time_s):
        self.move_to(self.hands(), name, time_s).click().perform()

    def colours(self, name, time_s, reach_x=0, reach_y=0):
        """The theme's names of the colours around a point of a lane."""
        x, y = self.point(name, time_s)
        box = x - reach_x, y - reach_y, 2 * reach_x + 1, 2 * reach_y + 1
        found = self.browser.execute_async_script(READ_PIXELS, *box)
        names = [*STATES, *(f"{state}-faded" for state in STATES), "path", "text"]
        script = """const style = getComputedStyle(document.documentElement);
                    return arguments[0].map((name) => style.getPropertyValue(`--${name}`));"""
        values = self.browser.execute_script(script, names)
        return {name for name, value in zip(names, values) if value in found}

    def facts(self):
        return dict(zip(self.texts("#details dt"), self.texts("#details dd")))

    def path_steps(self):
        """(tid, state, ns), as listed."""
        script = """return [...document.querySelectorAll(".path li")].map((item) =>
                    [+item.dataset.tid, item.className, +item.querySelector("data").value]);"""
        return [tuple(step) for step in self.browser.execute_script(script)]


def watched(picture):
    """Fails the test on any message in the console, and on any request but for the file itself."""
    picture.browser.get("about:blank")
    picture.browser.get_log("browser")
    picture.requests()
    yield picture
    assert picture.browser.get_log("browser") == []
    assert picture.requests() - {"data:,"} == set(picture.opened)


@pytest.fixture
def picture(browser):
    yield from watched(Picture(browser))


@pytest.fixture
def page(browser):
    yield from watched(Page(browser))
