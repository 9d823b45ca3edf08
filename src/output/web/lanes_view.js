/* Draws the lanes that are in sight, and keeps the picked wait's lanes among them. */

import { Columns } from "./columns.js";
import { nameWait } from "./details.js";
import { byId } from "./dom.js";
import { fitText, formatDuration } from "./format.js";
import { LaneNames } from "./lane_names.js";
import { drawPickMarks } from "./pick_marks.js";
import { FOLD } from "./rows.js";
import { shadePalette, Surface, themeColour } from "./surface.js";

/** @typedef {import("./lane.js").Lane} DrawnLane */

/* A few lanes get taller rows, which leaves room for the arrows between them. */
const LOWEST_ROW = 24;
const TALLEST_ROW = 40;
const ROOM_FOR_TALL_ROWS = 240;
/* In pixels: from these widths up a wait gets a visible edge, and a label. */
const EDGED_WAIT = 8;
const LABELLED_WAIT = 48;
/* Lines end this far out of sight, since a canvas cannot draw to a billion pixels. */
const OVERSHOOT = 20;

export class LanesView {
  /** @param {import("./page_state.js").PageState} state @param {import("./rows.js").Rows} rows */
  constructor(state, rows) {
    this.state = state;
    this.rows = rows;
    this.scroller = byId("lanes", HTMLElement);
    this.names = new LaneNames(state, rows);
    this.surface = new Surface(byId("bars", HTMLCanvasElement), () => this.draw());
    this.idleCauses = Uint8Array.from(state.recording.causes, (cause) => Number(cause.idle));
    this.faded = this.idleCauses;
    /** @type {[number, number] | null} A range being dragged out, in pixels. */
    this.band = null;
    this.rowHeight = LOWEST_ROW;

    state.listen(
      ["search"],
      () => (this.faded = state.matchedCauses?.map((found) => 1 - found) ?? this.idleCauses),
    );
    state.listen(["pick", "rows"], () => this.bringPickIntoSight());
    state.listen(["range", "threads", "rows", "pick", "search", "theme"], () =>
      this.surface.redraw(),
    );
    this.scroller.addEventListener("scroll", () => this.surface.redraw());
    new ResizeObserver(() => this.fitHeight()).observe(this.scroller);
    this.fitHeight();
  }

  get barMargin() {
    return Math.floor(this.rowHeight / 4) - 3;
  }

  get barHeight() {
    return this.rowHeight - 2 * this.barMargin;
  }

  fitHeight() {
    const { style } = this.scroller;
    const fitting = Math.floor(ROOM_FOR_TALL_ROWS / (this.rows.listed().length + 1));
    this.rowHeight = Math.min(Math.max(fitting, LOWEST_ROW), TALLEST_ROW);
    style.setProperty("--row", `${this.rowHeight}px`);
    style.setProperty("--all-rows", `${this.rows.items.length * this.rowHeight}px`);
    this.surface.canvas.style.height = `${this.scroller.clientHeight}px`;
  }

  /** @param {number} x */
  timeAt(x) {
    return this.state.from + (x / this.surface.width) * this.state.span;
  }

  /** @param {number} ns */
  xOf(ns) {
    const x = ((ns - this.state.from) / this.state.span) * this.surface.width;
    return Math.min(Math.max(x, -OVERSHOOT), this.surface.width + OVERSHOOT);
  }

  /** @param {number} row */
  topOfRow(row) {
    return row * this.rowHeight - Math.round(this.scroller.scrollTop);
  }

  /** @param {number} y */
  itemAt(y) {
    return this.rows.items.at(
      Math.max(Math.floor((y + this.scroller.scrollTop) / this.rowHeight), 0),
    );
  }

  /** @param {DrawnLane} lane */
  isInSight(lane) {
    const row = this.rows.items.indexOf(lane);
    const top = this.topOfRow(row);
    return row >= 0 && top >= 0 && top + this.rowHeight <= this.scroller.clientHeight;
  }

  /** @param {DrawnLane} lane */
  scrollTo(lane) {
    const top = this.topOfRow(this.rows.items.indexOf(lane));
    this.scroller.scrollTop +=
      Math.min(top, 0) + Math.max(top + this.rowHeight - this.scroller.clientHeight, 0);
  }

  bringPickIntoSight() {
    const { picked, wait } = this.state;
    if (!picked) {
      this.rows.arrange();
      this.fitHeight();
      return;
    }
    const related = new Set([
      wait?.waker?.lane ?? picked.lane,
      ...(wait?.stays ?? []).map(({ lane }) => lane).reverse(),
    ]);
    related.delete(picked.lane);
    if (!this.rows.items.includes(picked.lane)) this.rows.gather([], picked.lane);
    this.fitHeight();
    this.scrollTo(picked.lane);
    if ([...related].every((lane) => this.isInSight(lane))) return;

    const rowBefore = this.rows.items.indexOf(picked.lane);
    this.rows.gather([...related], picked.lane);
    this.fitHeight();
    this.scroller.scrollTop += (this.rows.items.indexOf(picked.lane) - rowBefore) * this.rowHeight;
    this.scrollTo([...related][related.size - 1]);
    this.scrollTo(picked.lane);
  }

  draw() {
    const { context, width, height } = this.surface;
    const first = Math.max(Math.floor(this.scroller.scrollTop / this.rowHeight), 0);
    const items = this.rows.items.slice(first, first + Math.ceil(height / this.rowHeight) + 1);
    const image = new ImageData(width, height);
    const palette = shadePalette();
    // One row more on each side lets Tab walk on to rows out of sight.
    this.names.show(Math.max(first - 1, 0), first + items.length + 1);
    for (const [at, item] of items.entries()) {
      if (item === FOLD) continue;
      const columns = new Columns(width, this.state.from, this.state.to);
      columns.add(item, this.faded);
      columns.sharpenEdges();
      columns.paint(
        image,
        { top: this.topOfRow(first + at) + this.barMargin, height: this.barHeight, full: 1 },
        palette,
      );
    }
    this.surface.putImage(image);

    const ink = {
      edge: themeColour("panel"),
      label: themeColour("bar-text"),
      faded: themeColour("muted"),
    };
    for (const [at, item] of items.entries()) {
      const top = this.topOfRow(first + at) + this.barMargin;
      const remark = this.remarkOn(item);
      context.fillStyle = ink.faded;
      context.fillText(remark, 6, top + this.barHeight / 2);
      if (item !== FOLD) this.labelWaits(item, top, ink);
    }
    this.drawMarks();
  }

  /** @param {DrawnLane | typeof FOLD} item */
  remarkOn(item) {
    if (item !== FOLD) return item.thread.selected ? "" : "left out by the command line's filters";
    return this.rows.idleShown ? "" : "parked for work or on a timer: click to show";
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
      const slice = lane.sliceNear(this.timeAt(x));
      const left = Math.max(this.xOf(lane.start[slice]), 0);
      const right = this.xOf(lane.end(slice));
      if (!lane.cause[slice] || right - left < EDGED_WAIT || right < x) continue;
      x = Math.max(x, right + 1 - EDGED_WAIT);
      context.fillStyle = ink.edge;
      // Between two waits there is some running, however brief; wider, it shows by itself.
      const next = lane.nextWait(slice, 1);
      if (next >= 0 && this.xOf(lane.start[next]) - right < 0.5)
        context.fillRect(Math.floor(right) - 1, top, 1, this.barHeight);
      const room = Math.min(right, width) - left;
      if (room < LABELLED_WAIT) continue;
      context.fillStyle = this.faded[lane.cause[slice]] ? ink.faded : ink.label;
      const text = fitText(
        this.labelOf(lane, slice, room / letterWidth),
        Math.floor((room - 8) / letterWidth),
      );
      context.fillText(text, left + 4, top + this.barHeight / 2 + 0.5);
    }
  }

  /** @param {DrawnLane} lane @param {number} slice @param {number} letters */
  labelOf(lane, slice, letters) {
    const { reason, queueReason, object } = this.state.recording.causes[lane.cause[slice]];
    const blocked = lane.blocked[slice] >= lane.runnable[slice];
    const name = blocked ? nameWait(reason, object) : queueReason;
    const timed = `${name} · ${formatDuration(lane.duration(slice))}`;
    return timed.length + 2 < letters ? timed : name;
  }

  drawMarks() {
    const { context, height } = this.surface;
    const rowOf = new Map(this.state.picked ? this.rows.items.map((item, row) => [item, row]) : []);
    drawPickMarks(context, this.state, {
      xOf: (ns) => this.xOf(ns),
      topOf: (lane) => this.topOfRow(rowOf.get(lane) ?? -1) + this.barMargin,
      barHeight: this.barHeight,
    });
    if (!this.band) return;
    const [left, right] = this.band;
    context.fillStyle = themeColour("veil");
    context.fillRect(0, 0, left, height);
    context.fillRect(right, 0, this.surface.width - right, height);
  }
}
