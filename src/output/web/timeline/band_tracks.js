/* The rows above the lanes: one each for stalls, pauses, and sampled goroutines or async tasks. */

import { byId, htmlElement } from "../base/dom.js";
import { fitText } from "../base/format.js";
import { describePick, nameWait, sizeOf } from "../model/wording.js";
import { onDrag, onHover, onWheel } from "./gestures.js";
import { Surface, themeColour } from "./surface.js";

/** @typedef {import("../model/bands.js").Band} TrackedBand */

const NARROWEST_BAND = 2;
const CLICK_REACH = 4;

/**
 * Leaves out those that an earlier one hides.
 * @param {TrackedBand[]} bands by their start
 * @param {{from: number, to: number}} range
 * @param {number} width
 * @param {(band: TrackedBand, x: number, length: number) => void} take
 */
export function eachBandInSight(bands, { from, to }, width, take) {
  const perNs = width / (to - from);
  let reached = -1;
  for (const band of bands) {
    if (band.from >= to) break;
    if (band.to <= from) continue;
    const x = Math.max(Math.round((band.from - from) * perNs), 0);
    const end = Math.max(Math.min(Math.round((band.to - from) * perNs), width), x + NARROWEST_BAND);
    if (end > reached) take(band, x, end - x);
    reached = Math.max(reached, end);
  }
}

class BandTrack {
  /**
   * @param {import("../model/store.js").Store} store
   * @param {HTMLCanvasElement} canvas
   * @param {TrackedBand[]} bands of one kind
   */
  constructor(store, canvas, bands) {
    const surface = new Surface(canvas, () => this.draw());
    this.store = store;
    this.bands = bands;
    this.surface = surface;
    /** The most tasks that wait at once, which fill the row. */
    this.peak = bands.reduce((most, { ns, from, to }) => Math.max(most, ns / (to - from)), 0);
    store.watch(() => surface.redraw());
    onWheel(surface, store, (x) => this.timeAt(x));
    onHover(surface, (event) => {
      const band = this.bandAt(event);
      return band && describePick(store.recording, band);
    });
    onDrag(
      surface,
      (origin) => {
        const grabbed = this.timeAt(origin);
        return { move: (x) => store.pan(grabbed - this.timeAt(x)) };
      },
      (event) => store.visit(this.bandAt(event)),
    );
    canvas.addEventListener("dblclick", (event) => {
      const band = this.bandAt(event);
      if (band) store.change(store.framed(band));
    });
  }

  /** @param {number} x */
  timeAt(x) {
    return this.store.view.from + (x / this.surface.width) * this.store.span;
  }

  /**
   * The longest under the pointer, or else near it.
   * @param {MouseEvent} event
   */
  bandAt(event) {
    const { x } = this.surface.pointOf(event);
    for (const reach of [0, CLICK_REACH]) {
      const [from, to] = [this.timeAt(x - reach), this.timeAt(x + reach)];
      const near = this.bands.filter((band) => band.from <= to && band.to >= from);
      if (near.length) return near.reduce((a, b) => (b.ns > a.ns ? b : a));
    }
    return undefined;
  }

  /** @param {TrackedBand} band */
  labelOf(band) {
    const { causes } = this.store.recording;
    if (band.kind === "tasks")
      return `${sizeOf(band)} wait, most for ${nameWait(causes[band.cause])}`;
    return `${sizeOf(band)} · ${band.name || band.lane?.thread.name}`;
  }

  draw() {
    const { context, width, height } = this.surface;
    const { view } = this.store;
    const { kind } = this.bands[0];
    const [fill, pale, ink, rim] = [kind, "blocked-faded", "bar-text", "text"].map(themeColour);
    const letterWidth = context.measureText("m").width;
    eachBandInSight(this.bands, view, width, (band, x, length) => {
      const drawn = length > 8 ? length - 1 : length;
      context.fillStyle = kind === "tasks" ? pale : fill;
      context.fillRect(x, 2, drawn, height - 4);
      if (kind === "tasks") {
        const filled = Math.ceil(((height - 4) * band.ns) / (band.to - band.from) / this.peak);
        context.fillStyle = fill;
        context.fillRect(x, height - 2 - filled, drawn, filled);
      }
      context.fillStyle = kind === "tasks" ? rim : ink;
      const letters = Math.floor((length - 8) / letterWidth);
      if (letters > 5) context.fillText(fitText(this.labelOf(band), letters), x + 4, height / 2);
    });
    context.strokeStyle = rim;
    context.lineWidth = 2;
    if (view.pick?.kind === kind)
      eachBandInSight([view.pick], view, width, (_, x, length) =>
        context.strokeRect(x, 1, length, height - 2),
      );
  }
}

/** @param {import("../model/store.js").Store} store */
export function addBandTracks(store) {
  const { bands, facts } = store.recording;
  const titles = { stall: "Event-loop stalls", pause: "Runtime pauses", tasks: facts.taskTitle };
  for (const [kind, title] of Object.entries(titles)) {
    const own = bands.filter((band) => band.kind === kind);
    if (!own.length) continue;
    const name = htmlElement("button", `row key ${kind}`, title);
    const canvas = Object.assign(htmlElement("canvas", ""), { id: `${kind}-track` });
    const largestFirst = [...own].sort((a, b) => b.ns - a.ns);
    name.title = "Visit them, the largest first";
    name.addEventListener("click", () => {
      const at = largestFirst.findIndex((band) => band === store.view.pick);
      store.visit(largestFirst[(at + 1) % own.length]);
    });
    byId("bands", HTMLElement).append(name, canvas);
    new BandTrack(store, canvas, own);
  }
}
