/* Draws the lanes that are in sight, and keeps the pick's lanes among them. */

import { byId } from "../base/dom.js";
import { fitText, formatDuration, formatPlural } from "../base/format.js";
import { BLOCKED, RUNNABLE } from "../base/states.js";
import { FEWEST_ROWS, FOLD } from "../model/rows.js";
import { makeCache } from "../model/store.js";
import { nameWait } from "../model/wording.js";
import { eachBandInSight } from "./band_tracks.js";
import { Columns, idleShades } from "./columns.js";
import { LaneNames } from "./lane_names.js";
import { drawPickMarks } from "./pick_marks.js";
import { shadePalette, Surface, themeColour } from "./surface.js";

/** @typedef {import("../model/lane.js").Lane} DrawnLane */

const ROW_HEIGHT = 26;
const BAR_MARGIN = 4;
const BAR_HEIGHT = ROW_HEIGHT - 2 * BAR_MARGIN;
const MARK_HEIGHT = 3;
/* In pixels: from these widths up a wait gets a visible edge, and a label. */
const EDGED_WAIT = 8;
const LABELLED_WAIT = 48;
/* Lines end this far out of sight, since a canvas cannot draw to a billion pixels. */
const OVERSHOOT = 20;

export class LanesView {
  /** @param {import("../model/store.js").Store} store */
  constructor(store) {
    this.store = store;
    this.scroller = byId("lanes", HTMLElement);
    this.names = new LaneNames(store);
    this.surface = new Surface(byId("bars", HTMLCanvasElement), () => this.draw());
    this.cached = makeCache();
    /** @type {[number, number] | null} A range being dragged out, in pixels. */
    this.dragged = null;
    this.mostRows = 0;

    this.scroller.style.setProperty("--row", `${ROW_HEIGHT}px`);
    this.scroller.style.setProperty("--fewest-rows", String(FEWEST_ROWS));
    this.scroller.addEventListener("scroll", () => this.surface.redraw());
    new ResizeObserver(() => this.fitHeight()).observe(this.scroller);
    store.watch(() => {
      const { rows, view } = store;
      this.cached("order", [view.filter, view.order], () => (this.scroller.scrollTop = 0));
      this.cached("rows", [rows], () => this.followRows());
      // A request is picked in the panel above, which has to stay under the pointer.
      this.cached("pick", [view.pick], () => view.pick?.kind === "wait" && this.scrollWindow());
      this.surface.redraw();
    });
  }

  /** By cause and then state. */
  get faded() {
    const { matched, recording } = this.store;
    return this.cached(
      "faded",
      [matched],
      () => matched?.map((found) => 1 - found) ?? idleShades(recording),
    );
  }

  fitHeight() {
    const { style, clientHeight } = this.scroller;
    style.setProperty("--bars", `${clientHeight}px`);
  }

  followRows() {
    const { rows, related } = this.store;
    // Never shrinking keeps the page from jumping as the range changes.
    this.mostRows = Math.max(this.mostRows, rows.length);
    this.scroller.style.setProperty("--rows", String(rows.length));
    this.scroller.style.setProperty("--most-rows", String(this.mostRows));
    this.fitHeight();
    for (const lane of related.slice(0, FEWEST_ROWS).reverse()) {
      const top = this.topOfRow(rows.indexOf(lane));
      this.scroller.scrollTop +=
        Math.min(top, 0) + Math.max(top + ROW_HEIGHT - this.scroller.clientHeight, 0);
    }
  }

  scrollWindow() {
    const { rows, related } = this.store;
    const top = this.scroller.getBoundingClientRect().top + this.topOfRow(rows.indexOf(related[0]));
    const highest = Math.max(byId("header", HTMLElement).getBoundingClientRect().bottom, 0);
    const lowest = document.documentElement.clientHeight - ROW_HEIGHT;
    scrollBy(0, Math.min(top - highest, 0) + Math.max(top - lowest, 0));
  }

  /** @param {number} x */
  timeAt(x) {
    return this.store.view.from + (x / this.surface.width) * this.store.span;
  }

  /** @param {number} ns */
  xOf(ns) {
    const x = ((ns - this.store.view.from) / this.store.span) * this.surface.width;
    return Math.min(Math.max(x, -OVERSHOOT), this.surface.width + OVERSHOOT);
  }

  /** @param {number} row */
  topOfRow(row) {
    return row * ROW_HEIGHT - Math.round(this.scroller.scrollTop);
  }

  /** @param {number} y */
  rowAt(y) {
    return this.store.rows.at(Math.max(Math.floor((y + this.scroller.scrollTop) / ROW_HEIGHT), 0));
  }

  draw() {
    const { context, width, height } = this.surface;
    const { view, matched } = this.store;
    const first = Math.max(Math.floor(this.scroller.scrollTop / ROW_HEIGHT), 0);
    const rows = this.store.rows.slice(first, first + Math.ceil(height / ROW_HEIGHT) + 1);
    const tops = rows.map((_, at) => this.topOfRow(first + at) + BAR_MARGIN);
    const image = new ImageData(width, height);
    const palette = shadePalette();
    const found = new Path2D();
    // One row more on each side lets Tab walk on to rows out of sight.
    this.names.show(Math.max(first - 1, 0), first + rows.length + 1);
    for (const [at, row] of rows.entries()) {
      if (row === FOLD) continue;
      const columns = new Columns(width, view.from, view.to);
      columns.add(row, this.faded);
      if (matched) columns.restore(row, matched);
      // However brief a match is, it gets a mark that can be seen.
      for (let x = 0; matched && x < width; x++)
        if (columns.vividAmount(x)) found.rect(x++, tops[at] - MARK_HEIGHT, 2, MARK_HEIGHT);
      columns.sharpenEdges();
      columns.paint(image, { top: tops[at], height: BAR_HEIGHT, full: 1 }, palette);
    }
    this.surface.putImage(image);

    const [edge, label, faded, stall, pause] = ["panel", "bar-text", "muted", "stall", "pause"].map(
      themeColour,
    );
    for (const [at, row] of rows.entries()) {
      context.fillStyle = faded;
      context.fillText(this.remarkOn(row), 6, tops[at] + BAR_HEIGHT / 2);
      if (row === FOLD) continue;
      this.frameBands(row, tops[at], { stall, pause });
      this.labelWaits(row, tops[at], { edge, label, faded });
    }
    context.fillStyle = themeColour("accent");
    context.fill(found);
    this.drawMarks();
  }

  /** @param {DrawnLane | typeof FOLD} row */
  remarkOn(row) {
    if (row !== FOLD) return row.thread.selected ? "" : "left out by the command line's filters";
    const { idleCount, absentCount } = this.store.listing;
    if (!idleCount) return "lived outside this range";
    return [
      !this.store.view.idleThreads && "parked for work or on a timer: click to show",
      absentCount && `${formatPlural(absentCount, "other thread")} lived outside this range`,
    ]
      .filter(Boolean)
      .join(" · ");
  }

  /**
   * Bands fill the margins around the bar, which keeps its own colours.
   * @param {DrawnLane} lane
   * @param {number} top
   * @param {Record<string, string>} colours by kind
   */
  frameBands(lane, top, colours) {
    const { context, width } = this.surface;
    for (const bands of lane.bands) {
      eachBandInSight(bands, this.store.view, width, (band, x, length) => {
        context.fillStyle = colours[band.kind];
        context.fillRect(x, top - BAR_MARGIN, length, BAR_MARGIN);
        context.fillRect(x, top + BAR_HEIGHT, length, BAR_MARGIN);
      });
    }
  }

  /**
   * Probes the lane at intervals, so the cost is by pixels and not by waits.
   * @param {DrawnLane} lane
   * @param {number} top
   * @param {{edge: string, label: string, faded: string}} ink
   */
  labelWaits(lane, top, ink) {
    const { context, width } = this.surface;
    const letterWidth = context.measureText("m").width;
    for (let x = 0; lane.count && x < width; x += EDGED_WAIT) {
      const { slice, from, to } = lane.pick(lane.sliceNear(this.timeAt(x)));
      const right = this.xOf(to);
      if (!lane.cause[slice] || right - Math.max(this.xOf(from), 0) < EDGED_WAIT || right < x)
        continue;
      x = Math.max(x, right + 1 - EDGED_WAIT);
      context.fillStyle = ink.edge;
      // Between two waits there is some running, however brief; wider, it shows by itself.
      const next = lane.nextWait(slice, 1);
      if (next >= 0 && this.xOf(lane.start[next]) - right < 0.5)
        context.fillRect(Math.floor(right) - 1, top, 1, BAR_HEIGHT);

      // The label keeps to the wider of the two states, whose colour it has to read on.
      const edges = [from, to - lane.runnable[slice], to].map((ns) =>
        Math.min(Math.max(this.xOf(ns), 0), width),
      );
      const blocked = edges[1] - edges[0] >= edges[2] - edges[1];
      const [left, end] = blocked ? edges : edges.slice(1);
      if (end - left < LABELLED_WAIT) continue;
      const cause = this.store.recording.causes[lane.cause[slice]];
      const letters = Math.floor((end - left - 8) / letterWidth);
      const name = blocked ? nameWait(cause) : cause.queueReason;
      const timed = `${name} · ${formatDuration(blocked ? to - from : lane.runnable[slice])}`;
      const pale = this.faded[3 * lane.cause[slice] + (blocked ? BLOCKED : RUNNABLE)];
      context.fillStyle = pale ? ink.faded : ink.label;
      const text = timed.length <= letters ? timed : fitText(name, letters);
      context.fillText(text, left + 4, top + BAR_HEIGHT / 2 + 0.5);
    }
  }

  drawMarks() {
    const { context, width, height } = this.surface;
    const { rows } = this.store;
    const places = this.cached("places", [rows], () => new Map(rows.map((row, at) => [row, at])));
    drawPickMarks(context, this.store, {
      xOf: (ns) => this.xOf(ns),
      topOf: (lane) => this.topOfRow(places.get(lane) ?? -1) + BAR_MARGIN,
      barHeight: BAR_HEIGHT,
    });
    if (!this.dragged) return;
    const [left, right] = this.dragged;
    context.fillStyle = themeColour("veil");
    context.fillRect(0, 0, left, height);
    context.fillRect(right, 0, width - right, height);
  }
}
