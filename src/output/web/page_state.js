/* What the user has chosen. Views listen to it and never talk to each other. */

import { makeMatcher } from "./matcher.js";

/** @typedef {"range" | "threads" | "rows" | "pick" | "search" | "theme"} Topic */
/** @typedef {import("./lane.js").Lane} ChosenLane */

const SHORTEST_RANGE_NS = 1000;

export class PageState {
  /** @param {import("./recording.js").Recording} recording */
  constructor(recording) {
    this.recording = recording;
    this.from = 0;
    this.to = Math.max(recording.facts.durationNs, 1);
    this.whole = this.to;
    /** @type {Set<ChosenLane>} */
    this.chosenLanes = new Set();
    /** @type {import("./recording.js").Picked | null} */
    this.picked = null;
    /** @type {ReturnType<typeof recording.wait> | null} */
    this.wait = null;
    /** @type {import("./matcher.js").Matcher | null} */
    this.matcher = null;
    /** @type {Uint8Array | null} */
    this.matchedCauses = null;
    /** @type {[Topic[], () => void][]} */
    this.listeners = [];
  }

  /** @param {Topic[]} topics @param {() => void} listener */
  listen(topics, listener) {
    this.listeners.push([topics, listener]);
  }

  /** @param {Topic} topic */
  announce(topic) {
    for (const [topics, listener] of this.listeners) if (topics.includes(topic)) listener();
  }

  get span() {
    return this.to - this.from;
  }

  /** @param {number} from @param {number} to */
  setRange(from, to) {
    const span = Math.round(Math.min(Math.max(to - from, SHORTEST_RANGE_NS), this.whole));
    const start = Math.round(Math.min(Math.max(from, 0), this.whole - span));
    if (start === this.from && span === this.span) return;
    this.from = start;
    this.to = start + span;
    this.announce("range");
  }

  /** @param {number} factor under 1 to come closer @param {number} aroundNs */
  zoomRange(factor, aroundNs = (this.from + this.to) / 2) {
    const span = Math.max(this.span * factor, SHORTEST_RANGE_NS);
    const from = aroundNs - ((aroundNs - this.from) * span) / this.span;
    this.setRange(from, from + span);
  }

  /** @param {number} ns */
  pan(ns) {
    this.setRange(this.from + ns, this.to + ns);
  }

  /** @param {number} from @param {number} to */
  frame(from, to) {
    const margin = (to - from) * 0.15;
    this.setRange(from - margin, to + margin);
  }

  /** @param {Iterable<ChosenLane>} lanes */
  chooseLanes(lanes) {
    this.chosenLanes = new Set(lanes);
    this.announce("threads");
  }

  /** @param {ChosenLane} lane */
  toggleLane(lane) {
    if (!this.chosenLanes.delete(lane)) this.chosenLanes.add(lane);
    this.announce("threads");
  }

  /** @param {import("./recording.js").Picked | null} picked */
  pick(picked) {
    this.picked = picked;
    this.wait = picked?.lane.cause[picked.slice] ? this.recording.wait(picked) : null;
    this.announce("pick");
  }

  /**
   * Picks a slice, and pans to it if it is out of sight.
   * @param {ChosenLane} lane
   * @param {number} slice -1 does nothing
   */
  visit(lane, slice) {
    if (slice < 0) return;
    if (lane.end(slice) <= this.from || lane.start[slice] >= this.to)
      this.pan((lane.start[slice] + lane.end(slice) - this.from - this.to) / 2);
    this.pick({ lane, slice });
  }

  framePick() {
    if (!this.picked) return;
    const { lane, slice } = this.picked;
    this.frame(lane.start[slice], lane.end(slice));
  }

  /** Goes to the waker's own last wait before it woke the picked one, if they overlap. */
  visitWaker() {
    const lane = this.wait?.waker?.lane;
    if (!this.picked || !lane?.count) return;
    const start = this.picked.lane.start[this.picked.slice];
    const slice = lane.sliceNear(start + this.picked.lane.blocked[this.picked.slice] - 1);
    const wait = lane.nextWait(slice + 1, -1);
    this.visit(lane, wait >= 0 && lane.end(wait) > start ? wait : slice);
  }

  /** @param {string} query */
  search(query) {
    this.matcher = makeMatcher(query);
    this.matchedCauses = this.matcher && this.recording.matchCauses(this.matcher);
    this.announce("search");
  }
}
