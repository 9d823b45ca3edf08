/* Divides the time of a range among its causes. Every total on the page comes from here. */

import { BLOCKED } from "../base/states.js";
import { taskShare } from "./bands.js";
import { countBelow } from "./lane.js";

/** @typedef {import("./lane.js").Lane} SummedLane */
/** @typedef {import("./recording.js").Recording} SummedRecording */
/** @typedef {{cause: import("./recording.js").Cause, state: number, ns: number}} Share */

/**
 * Waits are cut exactly. The samples are scaled to the time between them, so all adds up.
 * @param {SummedRecording} recording
 * @param {SummedLane} lane
 * @param {{from: number, to: number}} range
 * @param {(cause: number, state: number, ns: number, slice: number) => void} take the cause is 0
 *   for time without a sample, and the slice -1 for time between waits
 */
export function eachShare(recording, lane, { from, to }, take) {
  const parts = [0, 0, 0];
  const stretches = [0, 0, 0];
  for (let i = lane.sliceNear(from); i < lane.count && lane.start[i] < to; i++) {
    lane.clip(i, from, to, parts);
    for (let state = 0; state < 3; state++) {
      if (!lane.cause[i]) stretches[state] += parts[state];
      else if (parts[state]) take(lane.cause[i], state, parts[state], i);
    }
  }
  const { samples } = lane;
  const first = countBelow(samples.time, from - recording.facts.sampleReachNs);
  const last = countBelow(samples.time, to + 1);
  const sampled = [0, 0, 0];
  for (let i = first; i < last; i++) sampled[samples.state[i]] += samples.weight[i];
  for (let i = first; i < last; i++) {
    const state = samples.state[i];
    take(samples.cause[i], state, (samples.weight[i] * stretches[state]) / sampled[state], -1);
  }
  for (const [state, ns] of stretches.entries()) if (ns && !sampled[state]) take(0, state, ns, -1);
}

/**
 * @param {SummedRecording} recording
 * @param {Float64Array} weights by cause and then state
 * @returns {Share[]}
 */
function sharesOf({ causes }, weights) {
  const shares = [];
  for (let at = 0; at < weights.length; at++)
    if (weights[at])
      shares.push({ cause: causes[Math.floor(at / 3)], state: at % 3, ns: weights[at] });
  return shares;
}

/**
 * @param {SummedRecording} recording
 * @param {SummedLane[]} lanes
 * @param {{from: number, to: number}} range
 */
export function sumLanes(recording, lanes, range) {
  const weights = new Float64Array(recording.causes.length * 3);
  /** @type {Share[]} */
  const unsampled = [];
  for (const lane of lanes) {
    const { name, comm } = lane.thread;
    eachShare(recording, lane, range, (cause, state, ns) => {
      if (cause) weights[3 * cause + state] += ns;
      else unsampled.push({ cause: { ...recording.causes[0], name, comm }, state, ns });
    });
  }
  return [...sharesOf(recording, weights), ...unsampled];
}

/**
 * Task time: the waits of the goroutines that have lanes, and those that were sampled.
 * @param {SummedRecording} recording
 * @param {SummedLane[]} lanes
 * @param {Set<number> | null} processes whose samples count; null for all
 * @param {{from: number, to: number}} range
 */
export function sumTasks(recording, lanes, processes, range) {
  const weights = new Float64Array(recording.causes.length * 3);
  for (const sample of recording.taskSamples)
    if (!processes || processes.has(sample.processKey))
      weights[3 * sample.cause + BLOCKED] += taskShare(sample, range.from, range.to);
  for (const lane of lanes)
    eachShare(recording, lane, range, (cause, state, ns, slice) => {
      if (slice >= 0 && state === BLOCKED) weights[3 * cause + state] += ns;
    });
  return sharesOf(recording, weights);
}
