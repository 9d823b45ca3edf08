/* One thread's time, in columns. Slices tile it: each is a wait (blocked, then runnable) or a
 * stretch of running and short waits. Samples say what the stretches were spent on. */

import { BLOCKED, ON_CPU, RUNNABLE } from "./states.js";

/**
 * @typedef {object} ThreadFacts
 * @property {string} name
 * @property {number} pid
 * @property {number} tid
 * @property {boolean} idle
 * @property {boolean} selected by the command line; else only its name is here
 * @property {number[]} totals by state
 */

const WAIT_DETAIL_NUMBERS = 6;

/**
 * The number of items, in ascending order, that are under the value.
 * @param {Float64Array} values
 * @param {number} value
 */
export function countBelow(values, value) {
  let low = 0;
  for (let high = values.length; low < high;) {
    const middle = (low + high) >>> 1;
    if (values[middle] < value) low = middle + 1;
    else high = middle;
  }
  return low;
}

/** @param {import("./packed.js").NumberReader} reader */
function readSamples(reader) {
  const count = reader.next();
  const time = new Float64Array(count);
  const weight = new Float64Array(count);
  const state = new Uint8Array(count);
  const cause = new Uint32Array(count);
  for (let i = 0, now = 0; i < count; i++) {
    time[i] = now += reader.next();
    weight[i] = reader.next();
    state[i] = reader.next();
    cause[i] = reader.next();
  }
  return { count, time, weight, state, cause };
}

export class Lane {
  /** @param {ThreadFacts} thread @param {import("./packed.js").NumberReader} reader */
  constructor(thread, reader) {
    const count = reader.next();
    this.thread = thread;
    this.count = count;
    this.start = new Float64Array(count);
    this.onCpu = new Float64Array(count);
    this.runnable = new Float64Array(count);
    this.blocked = new Float64Array(count);
    /** 0 for a stretch. */
    this.cause = new Uint32Array(count);
    /** Where the rest of a wait is packed; it is read on a click. */
    this.detailOffset = new Uint32Array(count);
    for (let i = 0, now = 0; i < count; i++) {
      this.start[i] = now + reader.next();
      this.runnable[i] = reader.next();
      this.blocked[i] = reader.next();
      this.cause[i] = reader.next();
      if (this.cause[i]) {
        this.detailOffset[i] = reader.offset;
        reader.skip(WAIT_DETAIL_NUMBERS);
      } else {
        this.onCpu[i] = reader.next();
      }
      now = this.end(i);
    }
    this.samples = readSamples(reader);
  }

  /** @param {number} slice */
  duration(slice) {
    return this.onCpu[slice] + this.runnable[slice] + this.blocked[slice];
  }

  /** @param {number} slice */
  end(slice) {
    return this.start[slice] + this.duration(slice);
  }

  /**
   * The last slice to start by then, else the first.
   * @param {number} ns
   */
  sliceNear(ns) {
    return Math.max(countBelow(this.start, Math.floor(ns) + 1) - 1, 0);
  }

  /**
   * Writes the time by state that a slice has in a range: exact for a wait, and in proportion
   * for a stretch that the range cuts.
   * @param {number} slice
   * @param {number} from
   * @param {number} to
   * @param {number[]} parts
   */
  clip(slice, from, to, parts) {
    const start = this.start[slice];
    const end = this.end(slice);
    const inside = Math.max(Math.min(end, to) - Math.max(start, from), 0);
    if (this.cause[slice]) {
      parts[ON_CPU] = 0;
      parts[BLOCKED] = Math.max(
        Math.min(start + this.blocked[slice], to) - Math.max(start, from),
        0,
      );
      parts[RUNNABLE] = inside - parts[BLOCKED];
    } else {
      const share = inside && inside / (end - start);
      parts[ON_CPU] = this.onCpu[slice] * share;
      parts[RUNNABLE] = this.runnable[slice] * share;
      parts[BLOCKED] = this.blocked[slice] * share;
    }
  }

  /**
   * The longest wait that touches a range, else the stretch at its middle, else -1.
   * @param {number} from
   * @param {number} to
   */
  bestSlice(from, to) {
    const middle = this.sliceNear((from + to) / 2);
    let best = -1;
    for (let i = this.sliceNear(from); i < this.count && this.start[i] <= to; i++)
      if (
        this.cause[i] &&
        this.end(i) > from &&
        (best < 0 || this.duration(i) > this.duration(best))
      )
        best = i;
    if (best >= 0) return best;
    return this.count && this.start[middle] <= to && this.end(middle) >= from ? middle : -1;
  }

  /**
   * The next wait in a direction, or -1.
   * @param {number} slice
   * @param {number} step
   */
  nextWait(slice, step) {
    for (let i = slice + step; i >= 0 && i < this.count; i += step) if (this.cause[i]) return i;
    return -1;
  }
}
