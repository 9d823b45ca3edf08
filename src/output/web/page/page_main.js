/* Loads the recording and connects the parts of the page. */

import { byId } from "../base/dom.js";
import { formatDuration, formatSeconds } from "../base/format.js";
import { formatRange } from "../model/address.js";
import { inflate } from "../model/packed.js";
import { Recording } from "../model/recording.js";
import { Store } from "../model/store.js";
import { addBandTracks } from "../timeline/band_tracks.js";
import { followPointer } from "../timeline/lanes_pointer.js";
import { LanesView } from "../timeline/lanes_view.js";
import { Overview } from "../timeline/overview.js";
import { addRequestCharts } from "../timeline/request_charts.js";
import { showDetails } from "./details.js";
import { FlamePanel } from "./flame_panel.js";
import { followAddress } from "./page_history.js";
import { followKeys } from "./page_keys.js";
import { copyButton } from "./widgets.js";

const ZOOM_STEP = 2;

/** @param {string} id @param {() => void} action */
function onClick(id, action) {
  byId(id, HTMLElement).addEventListener("click", action);
}

function followTheme() {
  const root = document.documentElement;
  const system = matchMedia("(prefers-color-scheme: dark)");
  /** @param {boolean} dark */
  const apply = (dark) => {
    root.dataset.theme = dark ? "dark" : "light";
    byId("theme", HTMLElement).textContent = dark ? "Light" : "Dark";
  };
  apply(system.matches);
  system.addEventListener("change", () => apply(system.matches));
  onClick("theme", () => apply(root.dataset.theme !== "dark"));
}

/** @param {Store} store */
function followControls(store) {
  const range = byId("range", HTMLDataElement);
  const boxes = /** @type {const} */ ([
    [byId("search", HTMLInputElement), "search"],
    [byId("thread-filter", HTMLInputElement), "filter"],
    [byId("order", HTMLSelectElement), "order"],
  ]);
  store.watch(() => {
    const { view, span, recording } = store;
    const [from, to] = [view.from, view.to].map((ns) =>
      formatSeconds(recording.facts.offsetNs + ns, span / 100),
    );
    range.value = formatRange(store, view);
    range.textContent = `${from} to ${to} s (${formatDuration(span)})`;
    for (const [box, key] of boxes) if (box.value !== view[key]) box.value = view[key];
  });
  for (const [box, key] of boxes)
    box.addEventListener("input", () => store.move({ [key]: box.value }));
  onClick("zoom-in", () => store.zoomRange(1 / ZOOM_STEP));
  onClick("zoom-out", () => store.zoomRange(ZOOM_STEP));
  onClick("zoom-reset", () => store.change(store.opening));
  onClick("show-help", () => byId("help", HTMLDialogElement).showModal());
}

/**
 * A wait for another thread, if that takes most of the time; else the request or the stall that the
 * finding is about; else its longest wait.
 * @param {Recording} recording
 * @param {import("../model/lane.js").Lane} lane
 * @param {number} from
 * @param {number} to
 */
function evidenceOf(recording, lane, from, to) {
  const slice = lane.bestSlice(from, to - 1);
  const pick = slice < 0 ? undefined : lane.pick(slice);
  if (pick && lane.cause[slice] && 2 * (pick.to - pick.from) > to - from) {
    const { cause, stays } = recording.wait(pick);
    if (stays.length && !cause.idle) return pick;
  }
  return (
    [...recording.endpoints.flatMap(({ requests }) => requests), ...recording.bands].find(
      (each) => each.lane === lane && each.from === from && each.to === to,
    ) ?? pick
  );
}

/** @param {Store} store */
function followFindings(store) {
  for (const code of document.querySelectorAll("#findings code"))
    code.after(copyButton(code.textContent ?? ""));
  for (const button of document.querySelectorAll("button[data-lane]")) {
    if (!(button instanceof HTMLElement)) continue;
    const lane = store.recording.lanes[Number(button.dataset.lane)];
    const [from, to] = [Number(button.dataset.from), Number(button.dataset.to)];
    button.addEventListener("click", () => {
      store.visit(evidenceOf(store.recording, lane, from, to), store.framed({ from, to }));
      byId("lanes", HTMLElement).focus({ preventScroll: true });
      byId("timeline", HTMLElement).scrollIntoView({ block: "nearest" });
    });
  }
}

async function startPage() {
  const facts = JSON.parse(byId("facts", HTMLElement).textContent ?? "");
  const bytes = await inflate(byId("packed", HTMLElement).textContent ?? "");
  const store = new Store(new Recording(facts, bytes));
  document.body.classList.add("started");
  followTheme();
  followAddress(store);
  followFindings(store);
  addRequestCharts(store);
  new Overview(store);
  addBandTracks(store);
  new FlamePanel(store);
  followPointer(new LanesView(store));
  showDetails(store);
  followControls(store);
  followKeys(store);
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
