/* Lanes reduced to one column a pixel. A column is filled by the share of each state, so a
 * thousand waits in a pixel read as honestly as one wait across a thousand pixels. */

import { BLOCKED, ON_CPU, RUNNABLE } from "./states.js";

/* What a column's time is sorted into, from the bottom up: each state, then the same faded. */
const FADED = 3;
export const SHADES = 6;
const SOLID = 0.9;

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
   * @param {import("./lane.js").Lane} lane
   * @param {Uint8Array} faded by cause; the first entry is for stretches
   */
  add(lane, faded) {
    for (let i = lane.sliceNear(this.from); i < lane.count && lane.start[i] < this.to; i++) {
      const start = lane.start[i];
      const blocked = lane.blocked[i];
      const runnable = lane.runnable[i];
      const duration = blocked + runnable + lane.onCpu[i];
      const base = faded[lane.cause[i]] * FADED;
      const x = Math.floor((start - this.from) * this.perNs);
      if (x === Math.floor((start + duration - this.from) * this.perNs) && x >= 0) {
        const at = x * SHADES + base;
        this.amounts[at + ON_CPU] += lane.onCpu[i] * this.perNs;
        this.amounts[at + RUNNABLE] += runnable * this.perNs;
        this.amounts[at + BLOCKED] += blocked * this.perNs;
      } else if (lane.cause[i]) {
        this.spread(start, start + blocked, base + BLOCKED, 1);
        this.spread(start + blocked, start + duration, base + RUNNABLE, 1);
      } else {
        this.spread(start, start + duration, base + ON_CPU, lane.onCpu[i] / duration);
        this.spread(start, start + duration, base + RUNNABLE, runnable / duration);
        this.spread(start, start + duration, base + BLOCKED, blocked / duration);
      }
    }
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
    const amounts = Float32Array.from({ length: this.width }, (_, x) =>
      this.amounts.subarray(x * SHADES, x * SHADES + FADED).reduce((a, b) => a + b),
    );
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
