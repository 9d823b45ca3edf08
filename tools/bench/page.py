"""Measures how the HTML page of a large recording opens and pans in Chromium. Prints Markdown."""

import argparse
import subprocess
import tempfile
import time
from pathlib import Path

from bench.figures import Figure, table
from bench.programs import BUILD, OFFCPU
from chromium import chromium
from selenium.webdriver.chrome.webdriver import WebDriver

# Milliseconds from the start of navigation until the page says that it has painted.
AWAIT_READY = """
const done = arguments[0];
const look = () => (document.body.dataset.ready ? done(performance.now()) : setTimeout(look, 5));
look();
"""

# Zooms in once, pans a little on each of 120 frames, and gives the times between the frames.
PAN = """
const done = arguments[0];
const bars = document.getElementById("bars");
document.getElementById("zoom-in").click();
(async () => {
  const gaps = [];
  let last = await new Promise(requestAnimationFrame);
  for (let frame = 0; frame < 120; frame++) {
    bars.dispatchEvent(new WheelEvent("wheel", { deltaX: frame < 60 ? 5 : -5, cancelable: true }));
    const now = await new Promise(requestAnimationFrame);
    gaps.push(now - last);
    last = now;
  }
  done(gaps);
})();
"""

# Milliseconds until the lanes and the flame graph have followed a zoom, and are painted.
FOLLOW_ZOOM = """
const done = arguments[0];
const rest = async () => {
  while (document.getElementById("flame").getAttribute("aria-busy") === "true")
    await new Promise(requestAnimationFrame);
  await new Promise(requestAnimationFrame);
  return performance.now();
};
rest().then(async (start) => {
  document.getElementById("zoom-out").click();
  done((await rest()) - start);
});
"""

SETTLE_S = 2
# Each figure of a round, with its format.
COLUMNS = {
    "Opens in (s)": ".2f",
    "CPU to open (s)": ".2f",
    "Frames/s in a pan": ".0f",
    "CPU a frame (ms)": ".1f",
    "Graph follows in (s)": ".2f",
}


def main_thread_cpu_s(browser: WebDriver) -> float:
    """Unlike the clock, this hardly depends on what else the machine does."""
    metrics = browser.execute_cdp_cmd("Performance.getMetrics", {})["metrics"]
    return float(next(metric["value"] for metric in metrics if metric["name"] == "ThreadTime"))


def measure(page: Path) -> list[float]:
    """In a new browser, so that nothing is compiled or cached yet."""
    with chromium() as browser:
        time.sleep(SETTLE_S)
        browser.set_script_timeout(120)
        browser.execute_cdp_cmd("Performance.enable", {})
        browser.get(page.as_uri())
        open_ms = browser.execute_async_script(AWAIT_READY)
        open_cpu_s = main_thread_cpu_s(browser)
        gaps_ms = browser.execute_async_script(PAN)
        pan_cpu_s = main_thread_cpu_s(browser) - open_cpu_s
        follow_ms = browser.execute_async_script(FOLLOW_ZOOM)
    frames = len(gaps_ms)
    pan = [1000 * frames / sum(gaps_ms), 1000 * pan_cpu_s / frames]
    return [open_ms / 1000, open_cpu_s, *pan, follow_ms / 1000]


def write_page(recording: Path, page: Path, options: list[str]) -> float:
    started_s = time.monotonic()
    subprocess.run([str(OFFCPU), "flame", f"-i{recording}", f"-o{page}", *options], check=True)
    return time.monotonic() - started_s


def record(folder: Path, threads: int, waits: int) -> Path:
    path = folder / f"{threads}-{waits}.data"
    writer = BUILD / "picture_recordings"
    subprocess.run([str(writer), str(path), "crowd", str(threads), str(waits)], check=True)
    return path


def cells(rounds: list[list[float]]) -> list[str]:
    figures = (Figure(dict(enumerate(values))) for values in zip(*rounds))
    return [format(figure, spec) for figure, spec in zip(figures, COLUMNS.values())]


def main() -> None:
    parser = argparse.ArgumentParser(prog="bench.page", description=__doc__)
    parser.add_argument("--threads", type=int, default=1000, help="default 1000")
    parser.add_argument("--waits", type=int, default=1_000_000, help="default 1000000")
    parser.add_argument("--rounds", type=int, default=5, help="default 5")
    arguments = parser.parse_args()
    threads, waits = arguments.threads, arguments.waits
    if min(threads, waits, arguments.rounds) < 1:
        parser.error("the numbers start at 1")

    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        large = record(folder, threads, waits)
        size = f"{threads:,} threads, {waits:,} waits"
        # The small page shows what the browser and the machine cost by themselves.
        cases: dict[str, tuple[Path, list[str]]] = {
            "30 threads, 1,000 waits": (record(folder, 30, 1000), []),
            size: (large, []),
            f"The same with `--detail {waits}`": (large, ["--detail", str(waits)]),
        }
        pages = {case: folder / f"{number}.html" for number, case in enumerate(cases)}
        write_s = {case: write_page(path, pages[case], how) for case, (path, how) in cases.items()}
        rounds = [{case: measure(pages[case]) for case in cases} for _ in range(arguments.rounds)]
        rows = [
            [case, f"{write_s[case]:.1f}", f"{pages[case].stat().st_size / 1e6:.1f}"]
            + cells([results[case] for results in rounds])
            for case in cases
        ]
    print(table(["Page", "Written in (s)", "MB", *COLUMNS], rows))


if __name__ == "__main__":
    main()
