/* Which lanes the timeline lists, and in what order. */

import { makeMatcher } from "./matcher.js";
import { BLOCKED, ON_CPU, RUNNABLE } from "./states.js";

/** @typedef {import("./lane.js").Lane} ListedLane */

/** The row that stands for the idle threads. */
export const FOLD = "fold";

/** @type {Record<string, number | undefined>} */
const STATE_OF_ORDER = { "on-cpu": ON_CPU, runnable: RUNNABLE, blocked: BLOCKED };

export class Rows {
  /** @param {import("./page_state.js").PageState} state */
  constructor(state) {
    this.state = state;
    this.lanes = state.recording.lanes.filter(({ thread }) => thread.selected);
    this.idleShown = this.lanes.every(({ thread }) => thread.idle);
    this.order = "";
    this.filter = "";
    /** @type {ListedLane[]} */
    this.busy = [];
    /** @type {ListedLane[]} */
    this.idle = [];
    /** @type {(ListedLane | typeof FOLD)[]} */
    this.items = [];
    this.arrange();
  }

  arrange() {
    const matcher = makeMatcher(this.filter);
    const state = STATE_OF_ORDER[this.order];
    const lanes = this.lanes.filter(
      ({ thread }) => !matcher || matcher(thread.name) || matcher(String(thread.tid)),
    );
    if (state !== undefined) lanes.sort((a, b) => b.thread.totals[state] - a.thread.totals[state]);
    // To ask for a thread by name is to ask for it even if it is idle.
    this.busy = lanes.filter(({ thread }) => matcher || !thread.idle);
    this.idle = lanes.filter(({ thread }) => !matcher && thread.idle);
    this.items = [...this.busy];
    if (this.idle.length) this.items = [...this.items, FOLD, ...(this.idleShown ? this.idle : [])];
  }

  /** @param {{idleShown?: boolean, order?: string, filter?: string}} choices */
  change(choices) {
    Object.assign(this, choices);
    this.arrange();
    this.state.announce("rows");
  }

  listed() {
    return this.idleShown ? [...this.busy, ...this.idle] : this.busy;
  }

  /**
   * Moves lanes right below a row, so that arrows between them fit in the window.
   * @param {ListedLane[]} lanes
   * @param {ListedLane} anchor
   */
  gather(lanes, anchor) {
    const moved = new Set(lanes);
    this.items = this.items.filter((item) => item === FOLD || !moved.has(item));
    if (!this.items.includes(anchor)) this.items.unshift(anchor);
    this.items.splice(this.items.indexOf(anchor) + 1, 0, ...lanes);
  }

  /**
   * The next listed lane with something in it.
   * @param {ListedLane} lane
   * @param {number} step
   */
  nextLane(lane, step) {
    const lanes = this.items.filter((item) => item !== FOLD).filter(({ count }) => count);
    return lanes.at(Math.max(lanes.indexOf(lane) + step, 0));
  }
}
