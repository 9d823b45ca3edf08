/* The whole recording in a strip, with the range in sight marked; and the time axis below it. */

import { byId } from "../base/dom.js";
import { formatSeconds } from "../base/format.js";
import { Columns, idleShades } from "./columns.js";
import { dragInWhole, onDrag, onWheel } from "./gestures.js";
import { shadePalette, Surface, themeColour } from "./surface.js";

const STRIP_HEIGHT = 34;
const HEADROOM = 1.3;
const TICK_SPACING = 110;

/** @param {number} least */
function roundStep(least) {
  const power = 10 ** Math.floor(Math.log10(least));
  return power * ([1, 2, 5].find((factor) => factor * power >= least) ?? 10);
}

export class Overview {
  /** @param {import("../model/store.js").Store} store */
  constructor(store) {
    const surface = new Surface(byId("overview", HTMLCanvasElement), () => this.draw());
    const middle = () => (store.view.from + store.view.to) / 2;
    this.store = store;
    this.surface = surface;
    /** @type {Columns | null} */
    this.columns = null;
    store.watch(() => surface.redraw());
    onWheel(surface, store, middle);
    onDrag(
      surface,
      (origin) => dragInWhole(surface, store, origin),
      (event) => store.pan((surface.pointOf(event).x / surface.width) * store.whole - middle()),
    );
  }

  summedColumns() {
    const { recording, whole } = this.store;
    if (this.columns?.width === this.surface.width) return this.columns;
    const idle = idleShades(recording);
    this.columns = new Columns(this.surface.width, 0, whole);
    for (const lane of recording.lanes)
      if (lane.thread.goroutine === undefined) this.columns.add(lane, idle);
    return this.columns;
  }

  draw() {
    const { context, width } = this.surface;
    const { view, whole } = this.store;
    const { from, to } = view;
    const columns = this.summedColumns();
    const image = new ImageData(width, STRIP_HEIGHT);
    // Scaled to the time that is not idle, which idle threads would otherwise flatten.
    const full = Math.max(columns.usualPeak() * HEADROOM, 1);
    columns.paint(image, { top: 0, height: STRIP_HEIGHT, full }, shadePalette());
    this.surface.putImage(image);

    const left = (from / whole) * width;
    const right = Math.max((to / whole) * width, left + 2);
    context.fillStyle = themeColour("veil");
    context.fillRect(0, 0, left, STRIP_HEIGHT);
    context.fillRect(right, 0, width - right, STRIP_HEIGHT);
    context.strokeStyle = themeColour("text");
    context.lineWidth = 1.5;
    if (to - from < whole) context.strokeRect(left, 0.75, right - left, STRIP_HEIGHT - 1.5);
    this.drawAxis();
  }

  drawAxis() {
    const { context, width, height } = this.surface;
    const { view, span, recording } = this.store;
    const { from, to } = view;
    const { offsetNs } = recording.facts;
    const step = roundStep((span * TICK_SPACING) / width);
    context.fillStyle = themeColour("muted");
    for (let tick = Math.ceil((offsetNs + from) / step); tick * step < offsetNs + to; tick++) {
      const x = Math.floor(((tick * step - offsetNs - from) / span) * width);
      const text = `${formatSeconds(tick * step, step)} s`;
      context.fillRect(x, height - 14, 1, 14);
      if (x + 5 + context.measureText(text).width < width)
        context.fillText(text, x + 5, height - 8);
    }
  }
}
