/* Where on the timeline a search matches. Its total is the flame graph's, which goes by the same
 * names: see stackOf() in graph.js. */

import { BLOCKED, RUNNABLE } from "../base/states.js";
import { stateLabel, termsOf } from "./recording.js";

/** @typedef {import("./recording.js").Recording} SearchedRecording */
/** @typedef {import("./store.js").Pick} Match */

/**
 * @param {SearchedRecording} recording
 * @param {import("../base/matcher.js").Matcher} matcher
 * @returns {Uint8Array} by cause and then state
 */
export function matchCauses({ stacks, causes }, matcher) {
  const inStack = new Uint8Array(stacks.length);
  for (const [id, { caller, label }] of stacks.entries())
    if (id) inStack[id] = inStack[caller] || Number(matcher(label));
  return new Uint8Array(causes.length * 3).map((_, at) => {
    const [cause, state] = [causes[Math.floor(at / 3)], at % 3];
    if (at < 3) return 0;
    const names = [stateLabel(cause, state), ...termsOf(cause, state)];
    return inStack[cause.stack] || Number(names.some(matcher));
  });
}

/**
 * The matched time of each whole wait and of each stretch.
 * @param {import("./lane.js").Lane} lane
 * @param {Uint8Array} matched
 */
function matchSlices(lane, matched) {
  const { samples } = lane;
  const times = new Float64Array(lane.count);
  for (let i = 0; i < lane.count; i++)
    times[lane.lastPart[i]] +=
      matched[3 * lane.cause[i] + BLOCKED] * lane.blocked[i] +
      matched[3 * lane.cause[i] + RUNNABLE] * lane.runnable[i];
  for (let i = 0; i < samples.count; i++) {
    if (!matched[3 * samples.cause[i] + samples.state[i]]) continue;
    // A sample on the very edge of its stretch is not the next wait's.
    const near = lane.sliceNear(samples.time[i]);
    const slice = [near, near - 1, near + 1].find((at) => lane.cause[at] === 0);
    if (slice !== undefined) times[slice] += samples.weight[i];
  }
  return times;
}

/**
 * The one with the most matched time after `current`, or else of all.
 * @param {import("./lane.js").Lane[]} lanes
 * @param {Uint8Array} matched
 * @param {Match | null} current
 */
function nextSlice(lanes, matched, current) {
  const picked = current?.kind === "wait" && lanes.includes(current.lane) ? current : null;
  const ceiling = (picked && matchSlices(picked.lane, matched)[picked.slice]) || Infinity;
  /** @type {{lane?: import("./lane.js").Lane, slice: number, ns: number}[]} */
  let [next, longest] = [0, 0].map(() => ({ slice: 0, ns: 0 }));
  let passed = false;
  for (const lane of lanes) {
    matchSlices(lane, matched).forEach((ns, slice) => {
      if (ns > next.ns && (ns < ceiling || (ns === ceiling && passed))) next = { lane, slice, ns };
      if (ns > longest.ns) longest = { lane, slice, ns };
      passed ||= lane === picked?.lane && slice === picked.slice;
    });
  }
  return next.lane?.pick(next.slice) ?? longest.lane?.pick(longest.slice);
}

/**
 * The periods of sampled tasks come in time order.
 * @param {SearchedRecording} recording
 * @param {Uint8Array} matched
 * @param {Match | null} current
 */
function nextTaskBand({ bands, taskSamples }, matched, current) {
  const samples = taskSamples.filter(({ cause }) => matched[3 * cause + BLOCKED]);
  /** @param {Match} band */
  const matches = (band) =>
    band.kind === "tasks" && samples.some(({ from, to }) => from < band.to && to > band.from);
  const after = current?.kind === "tasks" ? current.from : -1;
  return bands.find((band) => band.from > after && matches(band)) ?? bands.find(matches);
}

/**
 * In the threads that the user has asked for; if they have none, anywhere.
 * @param {import("./store.js").Store} store
 * @returns {Match | undefined}
 */
export function nextMatch({ recording, matched, listing, view }) {
  if (!matched) return undefined;
  // In their first order, which a visit cannot change.
  const inScope = new Set(listing.scope.map(({ lane }) => lane));
  const lanes = recording.lanes.filter((lane) => !listing.isNarrowed || inScope.has(lane));
  const inTasks = () => nextTaskBand(recording, matched, view.pick);
  return (
    (view.graph === "tasks" ? inTasks() : undefined) ??
    nextSlice(lanes, matched, view.pick) ??
    nextSlice(recording.lanes, matched, view.pick) ??
    inTasks()
  );
}
