/* Which lanes the timeline lists for a range, and in what order. */

import { makeMatcher } from "../base/matcher.js";
import { STATE_NAMES, sumOfStates } from "../base/states.js";
import { eachShare } from "./range_sum.js";

/** @typedef {import("./lane.js").Lane} ListedLane */

/**
 * @typedef {object} Activity of one lane in a range
 * @property {ListedLane} lane
 * @property {number} aliveNs
 * @property {number[]} busy by state, without idle waits
 * @property {number} longest the slice of its longest wait that is not idle, or -1
 * @property {number} longestNs what the range has of that
 */

/** The row that stands for the threads that are not listed. */
export const FOLD = "fold";
export const ORDERS = ["activity", "start", ...STATE_NAMES];

/* A thread is folded if it is idle but for this share of its time, and no other wait of it is long
 * enough for anyone to notice. */
const MOST_BUSY_SHARE = 0.02;
const NOTICED_WAIT_NS = 10e6;
/* So many rows are in sight at the least. */
export const FEWEST_ROWS = 12;

/**
 * @param {import("./recording.js").Recording} recording
 * @param {{from: number, to: number}} range
 * @returns {Activity[]}
 */
export function measureLanes(recording, range) {
  return recording.lanes
    .filter(({ thread }) => thread.selected)
    .map((lane) => {
      const activity = { lane, aliveNs: 0, busy: [0, 0, 0], longest: -1, longestNs: 0 };
      eachShare(recording, lane, range, (cause, state, ns, slice) => {
        activity.aliveNs += ns;
        if (recording.idleCauses[cause]) return;
        // Between its waits a goroutine runs on some thread, which has that time.
        if (slice >= 0 || lane.thread.goroutine === undefined) activity.busy[state] += ns;
        if (slice >= 0 && ns > activity.longestNs) {
          activity.longest = slice;
          activity.longestNs = ns;
        }
      });
      return activity;
    });
}

/** @param {Activity} activity */
function isIdle({ lane, aliveNs, busy, longestNs }) {
  const rests = sumOfStates(busy) < MOST_BUSY_SHARE * aliveNs && longestNs < NOTICED_WAIT_NS;
  return rests && !lane.thread.inFindings;
}

/**
 * Lower comes first. Activity counts in powers of two, so that a pan hardly reorders the lanes.
 * @param {Activity} activity
 * @param {string} order
 * @param {number} spanNs
 */
function rankOf({ busy }, order, spanNs) {
  if (order === "start") return 0;
  if (order !== "activity") return -busy[STATE_NAMES.indexOf(order)];
  return Math.max(Math.floor(Math.log2(spanNs / (sumOfStates(busy) + 1))), 0);
}

/**
 * @param {Activity[]} activities
 * @param {import("./store.js").View} view
 */
export function listLanes(activities, { from, to, filter, order, threads, idleThreads }) {
  const matcher = makeMatcher(filter);
  const chosen = new Set(threads);
  const wanted = activities.filter(
    ({ lane: { key, thread } }) =>
      !matcher || [thread.name, thread.comm, thread.process, key].some(matcher),
  );
  const alive = wanted
    .filter(({ lane, aliveNs }) => aliveNs || chosen.has(lane))
    .sort((a, b) => rankOf(a, order, to - from) - rankOf(b, order, to - from));
  // To ask for a thread is to ask for it even if it is idle.
  const resting = alive.filter((each) => !matcher && !chosen.has(each.lane) && isIdle(each));
  const folded = new Set(resting.length < alive.length ? resting : []);
  const busy = alive.filter((each) => !folded.has(each));
  const listed = idleThreads ? [...busy, ...folded] : busy;
  const selected = listed.filter(({ lane }) => chosen.has(lane));
  return {
    listed,
    busyCount: busy.length,
    idleCount: folded.size,
    absentCount: wanted.length - alive.length,
    /** What the flame graph, its totals and the search cover. */
    scope: selected.length ? selected : listed,
    isSelection: selected.length > 0,
    isNarrowed: selected.length > 0 || Boolean(matcher),
  };
}

/**
 * The listed lanes, with those that explain the pick beside it if they would be out of sight.
 * @param {ReturnType<typeof listLanes>} listing
 * @param {ListedLane[]} related the pick's own lane first
 */
export function arrangeRows({ listed, busyCount, idleCount, absentCount }, related) {
  /** @type {(ListedLane | typeof FOLD)[]} */
  let rows = listed.map(({ lane }) => lane);
  if (idleCount || absentCount) rows.splice(busyCount, 0, FOLD);
  if (!related.length) return rows;
  const [anchor, ...others] = related;
  if (!rows.includes(anchor)) rows.unshift(anchor);
  const places = new Map(rows.map((row, at) => [row, at]));
  const taken = related.map((lane) => places.get(lane) ?? Infinity).sort((a, b) => a - b);
  if (taken[taken.length - 1] - taken[0] < FEWEST_ROWS) return rows;
  const moved = new Set(others);
  rows = rows.filter((row) => row === FOLD || !moved.has(row));
  const after = rows.indexOf(anchor) + 1;
  return [...rows.slice(0, after), ...others, ...rows.slice(after)];
}
