/* Lanes reduced to one column a pixel. A column is filled by the share of each state, so a
 * thousand waits in a pixel read as honestly as one wait across a thousand pixels. */

import { BLOCKED, ON_CPU, RUNNABLE } from "../base/states.js";
import { countBelow } from "../model/lane.js";

/* What a column's time is sorted into, from the bottom up: each state, then the same faded. */
const FADED = 3;
export const SHADES = 6;
const SOLID = 0.9;

/**
 * Which time is drawn pale without a search, by cause and then state.
 * @param {import("../model/recording.js").Recording} recording
 */
export function idleShades({ idleCauses }) {
  return new Uint8Array(3 * idleCauses.length).map((_, at) => idleCauses[Math.floor(at / 3)]);
}

export class Columns {
  /** @param {number} width @param {number} from @param {number} to */
  constructor(width, from, to) {
    this.width = width;
    this.from = from;
    this.to = to;
    this.perNs = width / (to - from);
    /** In lanes: 1 fills a column. One spare column takes what ends on the right edge. */
    this.amounts = new Float32Array((width + 1) * SHADES);
  }

  /**
   * @param {number} start
   * @param {number} end
   * @param {number} shade
   * @param {number} share
   */
  spread(start, end, shade, share) {
    const left = Math.max((start - this.from) * this.perNs, 0);
    const right = Math.min((end - this.from) * this.perNs, this.width);
    for (let x = Math.floor(left); x < right; x++)
      this.amounts[x * SHADES + shade] += share * (Math.min(x + 1, right) - Math.max(x, left));
  }

  /**
   * @param {import("../model/lane.js").Lane} lane
   * @param {Uint8Array} faded by cause and then state; cause 0 is for stretches
   */
  add(lane, faded) {
    for (let i = lane.sliceNear(this.from); i < lane.count && lane.start[i] < this.to; i++) {
      const start = lane.start[i];
      const blocked = lane.blocked[i];
      const runnable = lane.runnable[i];
      const duration = blocked + runnable + lane.onCpu[i];
      const at = 3 * lane.cause[i];
      const onCpuShade = faded[at + ON_CPU] * FADED + ON_CPU;
      const runnableShade = faded[at + RUNNABLE] * FADED + RUNNABLE;
      const blockedShade = faded[at + BLOCKED] * FADED + BLOCKED;
      const x = Math.floor((start - this.from) * this.perNs);
      if (x === Math.floor((start + duration - this.from) * this.perNs) && x >= 0) {
        this.amounts[x * SHADES + onCpuShade] += lane.onCpu[i] * this.perNs;
        this.amounts[x * SHADES + runnableShade] += runnable * this.perNs;
        this.amounts[x * SHADES + blockedShade] += blocked * this.perNs;
      } else if (lane.cause[i]) {
        this.spread(start, start + blocked, blockedShade, 1);
        this.spread(start + blocked, start + duration, runnableShade, 1);
      } else {
        this.spread(start, start + duration, onCpuShade, lane.onCpu[i] / duration);
        this.spread(start, start + duration, runnableShade, runnable / duration);
        this.spread(start, start + duration, blockedShade, blocked / duration);
      }
    }
  }

  /**
   * Gives faded time its colour back around each sample that a search matches.
   * @param {import("../model/lane.js").Lane} lane
   * @param {Uint8Array} matched by cause and then state
   */
  restore({ samples }, matched) {
    const found = new Columns(this.width, this.from, this.to);
    const last = countBelow(samples.time, this.to + 1);
    for (let i = countBelow(samples.time, this.from); i < last; i++) {
      const [time, reach, state] = [samples.time[i], samples.weight[i] / 2, samples.state[i]];
      if (matched[3 * samples.cause[i] + state]) found.spread(time - reach, time + reach, state, 1);
    }
    for (let at = 0; at < found.amounts.length; at++) {
      if (!found.amounts[at]) continue;
      const amount = Math.min(found.amounts[at], this.amounts[at + FADED]);
      this.amounts[at] += amount;
      this.amounts[at + FADED] -= amount;
    }
  }

  /**
   * Of the shades that are not faded.
   * @param {number} x
   */
  vividAmount(x) {
    const at = x * SHADES;
    return this.amounts[at + ON_CPU] + this.amounts[at + RUNNABLE] + this.amounts[at + BLOCKED];
  }

  /**
   * The shade that nearly fills a column, or -1.
   * @param {number} x
   */
  solidShade(x) {
    for (let shade = 0; shade < SHADES; shade++)
      if (this.amounts[x * SHADES + shade] > SOLID) return shade;
    return -1;
  }

  /** Gives the column where two long slices meet to one of them. Shared, it looks like a slant. */
  sharpenEdges() {
    const { amounts } = this;
    for (let x = 1; x < this.width - 1; x++) {
      const left = this.solidShade(x - 1);
      const right = left < 0 ? -1 : this.solidShade(x + 1);
      if (right < 0 || right === left) continue;
      const [a, b] = [x * SHADES + left, x * SHADES + right];
      const both = amounts[a] + amounts[b];
      amounts[a] = amounts[a] >= amounts[b] ? both : 0;
      amounts[b] = both - amounts[a];
    }
  }

  /** What the columns reach without their faded shades, a few spikes aside. */
  usualPeak() {
    const amounts = Float32Array.from({ length: this.width }, (_, x) => this.vividAmount(x));
    return amounts.sort()[Math.floor(this.width * 0.95)];
  }

  /**
   * Stacks the shades into rows of an image of the same width.
   * @param {ImageData} image
   * @param {{top: number, height: number, full: number}} band `full` is the amount that fills it
   * @param {Uint32Array} palette pixels by shade
   */
  paint(image, { top, height, full }, palette) {
    const pixels = new Uint32Array(image.data.buffer);
    const { width, amounts } = this;
    const lowest = top + height - 1;
    const reach = Math.min(height, lowest + 1);
    const hidden = Math.max(lowest + 1 - image.height, 0);
    for (let x = 0; x < width; x++) {
      let filled = 0;
      let y = hidden;
      for (let shade = 0; shade < SHADES; shade++) {
        filled += amounts[x * SHADES + shade];
        const until = Math.min(Math.round((filled * height) / full), reach);
        for (; y < until; y++) pixels[(lowest - y) * width + x] = palette[shade];
      }
    }
  }
}
