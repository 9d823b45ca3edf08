/* Sums a range of some lanes into stacks and totals. */

import { countBelow } from "./lane.js";
import { stateLabel } from "./recording.js";
import { STATE_NAMES } from "./states.js";

/** @typedef {import("./lane.js").Lane} SummedLane */
/** @typedef {import("./recording.js").Recording} SummedRecording */

export class RangeSum {
  /** @param {SummedRecording} recording @param {number} from @param {number} to */
  constructor(recording, from, to) {
    this.recording = recording;
    this.from = from;
    this.to = to;
    this.totals = [0, 0, 0];
    /** By cause and then state. */
    this.weights = new Float64Array(recording.causes.length * 3);
    /** @type {import("./flame_tree.js").FlameStack[]} */
    this.unsampled = [];
  }

  /** @param {SummedLane} lane */
  add(lane) {
    const parts = [0, 0, 0];
    const stretches = [0, 0, 0];
    for (let i = lane.sliceNear(this.from); i < lane.count && lane.start[i] < this.to; i++) {
      const cause = lane.cause[i];
      lane.clip(i, this.from, this.to, parts);
      for (let state = 0; state < 3; state++) {
        this.totals[state] += parts[state];
        if (cause) this.weights[3 * cause + state] += parts[state];
        else stretches[state] += parts[state];
      }
    }
    this.shareOut(lane, stretches);
  }

  /**
   * Scales the range's samples to the time that they stand for, so the graph adds up to the totals.
   * @param {SummedLane} lane
   * @param {number[]} stretches
   */
  shareOut({ samples, thread }, stretches) {
    const { sampleReachNs, unsampled } = this.recording.facts;
    const first = countBelow(samples.time, this.from - sampleReachNs);
    const last = countBelow(samples.time, this.to + 1);
    const sampled = [0, 0, 0];
    for (let i = first; i < last; i++) sampled[samples.state[i]] += samples.weight[i];
    const scales = stretches.map((ns, state) => (sampled[state] ? ns / sampled[state] : 0));
    for (let i = first; i < last; i++)
      this.weights[3 * samples.cause[i] + samples.state[i]] +=
        samples.weight[i] * scales[samples.state[i]];
    for (const [state, weight] of stretches.entries()) {
      const labels = [thread.name, unsampled, `[${STATE_NAMES[state]}]`];
      if (weight && !sampled[state]) this.unsampled.push({ labels, state, weight, before: 0 });
    }
  }

  /** @param {{states: boolean[], idleWaits: boolean, threadNames: boolean}} shown */
  stacks({ states, idleWaits, threadNames }) {
    const stacks = this.unsampled.filter(({ state }) => states[state]);
    for (const [id, cause] of this.recording.causes.entries()) {
      for (let state = 0; state < 3; state++) {
        const weight = this.weights[3 * id + state];
        if (!weight || !states[state] || (cause.idle && !idleWaits)) continue;
        const frames = this.recording.frames(cause.stack).reverse();
        stacks.push({
          labels: [cause.comm, ...frames, stateLabel(cause, state)],
          state,
          weight,
          before: 0,
        });
      }
    }
    if (threadNames) return stacks;
    return stacks.map((stack) => ({ ...stack, labels: stack.labels.slice(1) }));
  }
}
