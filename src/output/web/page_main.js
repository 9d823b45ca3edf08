/* Loads the recording and connects the parts of the page. */

import { showDetails } from "./details.js";
import { byId } from "./dom.js";
import { FlamePanel } from "./flame_panel.js";
import { formatDuration, formatSeconds } from "./format.js";
import { followPointer } from "./lanes_pointer.js";
import { LanesView } from "./lanes_view.js";
import { Overview } from "./overview.js";
import { inflate } from "./packed.js";
import { followKeys } from "./page_keys.js";
import { PageState } from "./page_state.js";
import { Recording } from "./recording.js";
import { Rows } from "./rows.js";
import { followSearch } from "./wait_search.js";

const ZOOM_STEP = 2;

/** @param {string} id @param {() => void} action */
function onClick(id, action) {
  byId(id, HTMLElement).addEventListener("click", action);
}

/** @param {PageState} state */
function followTheme(state) {
  const root = document.documentElement;
  const system = matchMedia("(prefers-color-scheme: dark)");
  /** @param {boolean} dark */
  const apply = (dark) => {
    root.dataset.theme = dark ? "dark" : "light";
    byId("theme", HTMLElement).textContent = dark ? "Light" : "Dark";
    state.announce("theme");
  };
  apply(system.matches);
  system.addEventListener("change", () => apply(system.matches));
  onClick("theme", () => apply(root.dataset.theme !== "dark"));
}

/** @param {PageState} state @param {Rows} rows */
function followToolbar(state, rows) {
  const filter = byId("thread-filter", HTMLInputElement);
  const order = byId("order", HTMLSelectElement);
  const range = byId("range", HTMLDataElement);
  const showRange = () => {
    const ends = [state.from, state.to].map((ns) => state.recording.facts.offsetNs + ns);
    const [from, to] = ends.map((ns) => formatSeconds(ns, state.span / 100));
    range.value = ends.map((ns) => formatSeconds(ns, 1)).join();
    range.textContent = `${from} to ${to} s (${formatDuration(state.span)})`;
  };
  showRange();
  state.listen(["range"], showRange);
  filter.addEventListener("input", () => rows.change({ filter: filter.value }));
  order.addEventListener("change", () => rows.change({ order: order.value }));
  onClick("zoom-in", () => state.zoomRange(1 / ZOOM_STEP));
  onClick("zoom-out", () => state.zoomRange(ZOOM_STEP));
  onClick("zoom-reset", () => state.setRange(0, state.whole));
  onClick("show-help", () => byId("help", HTMLDialogElement).showModal());
}

/** @param {PageState} state */
function followFindings(state) {
  for (const button of document.querySelectorAll("button[data-lane]")) {
    if (!(button instanceof HTMLElement)) continue;
    const lane = state.recording.lanes[Number(button.dataset.lane)];
    const [from, to] = [Number(button.dataset.from), Number(button.dataset.to)];
    button.addEventListener("click", () => {
      state.frame(from, to);
      state.visit(lane, lane.bestSlice(from, to - 1));
      byId("lanes", HTMLElement).focus({ preventScroll: true });
      byId("timeline", HTMLElement).scrollIntoView({ block: "nearest" });
    });
  }
}

async function startPage() {
  const facts = JSON.parse(byId("facts", HTMLElement).textContent ?? "");
  const bytes = await inflate(byId("packed", HTMLElement).textContent ?? "");
  const state = new PageState(new Recording(facts, bytes));
  const rows = new Rows(state);
  byId("interactive", HTMLElement).hidden = false;
  followTheme(state);
  new Overview(state);
  followPointer(new LanesView(state, rows));
  new FlamePanel(state, rows);
  showDetails(state);
  followSearch(state);
  followToolbar(state, rows);
  followFindings(state);
  followKeys(state, rows);
  // The first frame draws the canvases, and the second follows their paint.
  await new Promise(requestAnimationFrame);
  await new Promise(requestAnimationFrame);
  document.body.dataset.ready = "true";
}

startPage().catch((error) => {
  const failure = byId("failure", HTMLElement);
  failure.textContent = `The timeline cannot be shown: ${error.message}. The file may be damaged, or the browser too old.`;
  failure.hidden = false;
});
