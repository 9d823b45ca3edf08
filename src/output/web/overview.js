/* The whole recording in a strip, with the range in sight marked; and the time axis below it. */

import { Columns } from "./columns.js";
import { byId } from "./dom.js";
import { formatSeconds } from "./format.js";
import { onDrag, onWheel } from "./gestures.js";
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
  /** @param {import("./page_state.js").PageState} state */
  constructor(state) {
    this.state = state;
    this.surface = new Surface(byId("overview", HTMLCanvasElement), () => this.draw());
    /** @type {Columns | null} */
    this.columns = null;
    state.listen(["range", "theme"], () => this.surface.redraw());
    onWheel(this.surface, state, () => (state.from + state.to) / 2);
    onDrag(
      this.surface,
      (origin) => this.beginDrag(origin),
      (event) =>
        state.pan(this.timeAt(this.surface.pointOf(event).x) - (state.from + state.to) / 2),
    );
  }

  /** @param {number} x */
  timeAt(x) {
    return Math.min(Math.max(x / this.surface.width, 0), 1) * this.state.whole;
  }

  /** @param {number} origin @returns {import("./gestures.js").Drag} */
  beginDrag(origin) {
    const { state } = this;
    const { from, to } = state;
    const start = this.timeAt(origin);
    if (state.span < state.whole && start > from && start < to)
      return {
        move: (x) => state.setRange(from + this.timeAt(x) - start, to + this.timeAt(x) - start),
      };
    return {
      move: (x) => state.setRange(Math.min(start, this.timeAt(x)), Math.max(start, this.timeAt(x))),
    };
  }

  summedColumns() {
    const { recording, whole } = this.state;
    if (this.columns?.width === this.surface.width) return this.columns;
    const idle = Uint8Array.from(recording.causes, (cause) => Number(cause.idle));
    this.columns = new Columns(this.surface.width, 0, whole);
    for (const lane of recording.lanes) this.columns.add(lane, idle);
    return this.columns;
  }

  draw() {
    const { context, width } = this.surface;
    const { from, to, whole } = this.state;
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
    const { from, to, span, recording } = this.state;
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
