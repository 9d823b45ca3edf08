/* The flame graph of the view, with its options, its totals and the total of the search. */

import { byId } from "../base/dom.js";
import { formatDuration, formatPlural } from "../base/format.js";
import { describeNoMatch } from "../base/matcher.js";
import { STATE_NAMES } from "../base/states.js";
import { FlameView } from "../flame/flame_view.js";
import { GRAPHS, makeCache } from "../model/store.js";

const MOST_FRAMES = 4000;
const SWITCHES = /** @type {const} */ ([
  ["show-idle", "idleWaits"],
  ["by-thread", "byThread"],
  ["invert", "inverted"],
]);

export class FlamePanel {
  /** @param {import("../model/store.js").Store} store */
  constructor(store) {
    const status = byId("flame-status", HTMLElement);
    this.store = store;
    this.height = 0;
    this.drawnWidth = 0;
    this.cached = makeCache();
    this.picture = byId("flame", SVGElement);
    this.stateBoxes = STATE_NAMES.map((name) => byId(`show-${name}`, HTMLInputElement));
    this.flame = new FlameView(byId("frames", SVGElement), {
      width: () => (this.drawnWidth = this.picture.clientWidth),
      mostFrames: MOST_FRAMES,
      zoom: (zoom) => store.change({ zoom }),
      reveal: (frame) => frame.scrollIntoView({ block: "nearest" }),
      describe: (text) => (status.textContent = text),
      drawn: (_, height) => this.showRemarks(height),
    });
    this.followControls();
    this.picture.addEventListener("keydown", (event) => this.flame.takeKey(event));
    new ResizeObserver(() => requestAnimationFrame(() => this.fitWidth())).observe(this.picture);
    store.watch(() => {
      this.picture.setAttribute("aria-busy", String(store.view !== store.rested));
      this.cached("view", [store.rested], () => this.update());
    });
  }

  followControls() {
    const { store, stateBoxes } = this;
    for (const box of stateBoxes)
      box.addEventListener("change", () =>
        store.change({ states: stateBoxes.map(({ checked }) => checked) }),
      );
    for (const [id, key] of SWITCHES) {
      const box = byId(id, HTMLInputElement);
      box.addEventListener("change", () =>
        store.change({
          [key]: box.checked,
          ...(key === "byThread" && { zoom: this.zoomAfterToggle(box.checked) }),
        }),
      );
    }
    for (const graph of GRAPHS)
      byId(`graph-${graph}`, HTMLElement).addEventListener("click", () => store.change({ graph }));
    byId("graph-tasks", HTMLElement).textContent = store.recording.facts.taskTitle;
    byId("all-threads", HTMLElement).addEventListener("click", () => store.change({ threads: [] }));
    byId("flame-reset", HTMLElement).addEventListener("click", () => store.change({ zoom: [] }));
  }

  /**
   * The same frame once thread names come or go: under the name that has most of it.
   * @param {boolean} byThread
   */
  zoomAfterToggle(byThread) {
    const { store, flame } = this;
    const path = flame.zoomed.path();
    if (store.view.inverted || !path.length) return path;
    if (!byThread) return path.slice(1);
    /** @type {Map<string, number>} */
    const sizes = new Map();
    for (const { labels, weight } of store.stacksOfRange(true))
      if (path.every((label, at) => labels[at + 1] === label))
        sizes.set(labels[0], weight + (sizes.get(labels[0]) ?? 0));
    return [[...sizes].sort((a, b) => b[1] - a[1])[0][0], ...path];
  }

  fitWidth() {
    if (this.drawnWidth !== this.picture.clientWidth) this.flame.draw();
  }

  update() {
    const { stacks, matcher, recording, view, request } = this.store;
    const { graph, inverted, zoom } = view;
    const typicalCount = view.pick?.kind === "request" && view.pick.endpoint.typical.count;
    const compares = graph === "request" && Boolean(typicalCount);
    const style = {
      unit: "",
      sides: compares ? ["typical", "this one"] : [],
      managed: recording.managed,
    };
    this.cached("frames", [stacks, inverted, zoom], () =>
      this.flame.show({ stacks, style, inverted, rootOnTop: true, zoom, matcher }),
    );

    const offered = [true, recording.facts.taskTitle, request, request && typicalCount];
    for (const [at, name] of GRAPHS.entries()) {
      const tab = byId(`graph-${name}`, HTMLElement);
      tab.hidden = !offered[at] || offered.filter(Boolean).length < 2;
      tab.setAttribute("aria-pressed", String(name === graph));
    }
    for (const [id, key] of SWITCHES) byId(id, HTMLInputElement).checked = view[key];
    byId("graph", HTMLElement).dataset.graph = graph;
    byId("change-legend", HTMLElement).hidden = !compares;
    this.showTotals();
  }

  /** @param {number} height */
  showRemarks(height) {
    const { flame, store } = this;
    // Never shrinking keeps the page from jumping under the pointer.
    this.picture.style.minHeight = `${(this.height = Math.max(height, this.height))}px`;
    byId("flame-empty", HTMLElement).hidden = flame.root.size > 0;
    byId("flame-reset", HTMLElement).hidden = flame.zoomed === flame.root;
    const leftOut =
      flame.leftOut && `${formatPlural(flame.leftOut, "frame")} left out until you zoom in`;
    const nothing = store.matched?.includes(1)
      ? "No match in this view; Enter goes to one"
      : describeNoMatch(store.view.search);
    const matches = store.matcher ? flame.describeMatches() || nothing : "";
    byId("search-result", HTMLElement).textContent = matches;
    byId("flame-remark", HTMLElement).textContent = [leftOut, matches].filter(Boolean).join(" · ");
  }

  /** @param {string} total */
  describeScope(total) {
    const { view, listing, graphLanes, span, whole, recording } = this.store;
    if (view.graph === "request") return `${total} on this request's critical path`;
    if (view.graph === "typical") return `${total} on a typical request's critical path`;
    if (view.graph === "tasks") {
      const sampled = recording.taskSamples.length ? "; sampled, in sums of a second or more" : "";
      return `${total} of waiting, in their own time${sampled}`;
    }
    const threads = formatPlural(
      graphLanes.length,
      listing.isSelection ? "selected thread" : "thread",
    );
    const folded = listing.isSelection || view.idleThreads ? 0 : listing.idleCount;
    const without = folded ? `, without ${formatPlural(folded, "idle thread")}` : "";
    const estimated =
      span < whole && recording.blurs(span) ? "; stacks are estimates at this zoom" : "";
    return `${total} of thread time in ${threads}${without}${estimated}`;
  }

  showTotals() {
    const { stacks, view } = this.store;
    const totals = [0, 0, 0, 0];
    for (const { state, weight } of stacks) totals[state] += weight;
    byId("flame-scope", HTMLElement).textContent = this.describeScope(
      formatDuration(totals.reduce((a, b) => a + b)),
    );
    byId("all-threads", HTMLElement).hidden = !view.threads.length;
    for (const [state, name] of STATE_NAMES.entries()) {
      const total = byId(`total-${name}`, HTMLDataElement);
      this.stateBoxes[state].checked = view.states[state];
      total.value = String(Math.round(totals[state]));
      total.textContent = view.states[state] ? formatDuration(totals[state]) : "";
    }
  }
}
