/* One thread's time, in columns. Slices tile it: each is a wait (blocked, then runnable) or a
 * stretch of running and short waits. Samples say what the stretches were spent on. */

import { BLOCKED, ON_CPU, RUNNABLE } from "../base/states.js";

/**
 * @typedef {object} ThreadFacts
 * @property {string} name its process's title or script, for a main thread that has one
 * @property {string} comm
 * @property {string} process its title or script, if any
 * @property {number} pid
 * @property {number} tid
 * @property {number} processKey unlike the pid, differs between recordings
 * @property {number} [goroutine] its number, if it is one and no thread
 * @property {boolean} inFindings
 * @property {boolean} selected by the command line; else only its name is here
 */

/** @typedef {{kind: "wait", lane: Lane, slice: number, from: number, to: number}} PickedSlice */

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
    /** Names it in the address: the tid, with a suffix where that was used again. */
    this.key = "";
    /** @type {import("./bands.js").Band[][]} Its stalls, and its process's pauses. */
    this.bands = [];
    this.count = count;
    this.start = new Float64Array(count);
    this.onCpu = new Float64Array(count);
    this.runnable = new Float64Array(count);
    this.blocked = new Float64Array(count);
    /** 0 for a stretch. */
    this.cause = new Uint32Array(count);
    /** Where the rest of a wait is packed; it is read on a click. */
    this.detailOffset = new Uint32Array(count);
    /** Where timeouts or signals split a wait, each part has the index of the last. Else its own. */
    this.lastPart = new Uint32Array(count);
    /** @type {Map<number, number>} When such a wait began, by its last part. */
    this.splitStarts = new Map();
    for (let i = 0, now = 0; i < count; i++) {
      this.lastPart[i] = i;
      this.start[i] = now + reader.next();
      this.runnable[i] = reader.next();
      this.blocked[i] = reader.next();
      this.cause[i] = reader.next();
      if (this.cause[i]) {
        const earlierNs = reader.next();
        if (earlierNs) this.joinParts(i, this.start[i] - earlierNs);
        this.detailOffset[i] = reader.offset;
        reader.skip(WAIT_DETAIL_NUMBERS);
      } else {
        this.onCpu[i] = reader.next();
      }
      now = this.end(i);
    }
    this.samples = readSamples(reader);
  }

  /** @param {number} last @param {number} from */
  joinParts(last, from) {
    this.splitStarts.set(last, from);
    for (let i = last - 1; i >= 0 && this.start[i] >= from; i--)
      if (this.cause[i] && this.blocked[i]) this.lastPart[i] = last;
  }

  /**
   * A stretch, or the whole wait that the slice is a part of.
   * @param {number} part
   * @returns {PickedSlice}
   */
  pick(part) {
    const slice = this.lastPart[part];
    return { kind: "wait", lane: this, slice, from: this.wholeStart(slice), to: this.end(slice) };
  }

  /** @param {number} last */
  wholeStart(last) {
    return this.splitStarts.get(last) ?? this.start[last];
  }

  /** @param {number} slice */
  wholeDuration(slice) {
    return this.end(this.lastPart[slice]) - this.wholeStart(this.lastPart[slice]);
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
        (best < 0 || this.wholeDuration(i) > this.wholeDuration(best))
      )
        best = i;
    if (best >= 0) return best;
    return this.count && this.start[middle] <= to && this.end(middle) >= from ? middle : -1;
  }

  /**
   * The next wait in a direction that is no part of the same one, or -1.
   * @param {number} slice
   * @param {number} step
   */
  nextWait(slice, step) {
    for (let i = slice + step; i >= 0 && i < this.count; i += step)
      if (this.cause[i] && this.lastPart[i] !== this.lastPart[slice]) return i;
    return -1;
  }
}
