/* The one state of the page. A View holds all that the user has chosen, and the address mirrors it.
 * Everything else is derived from it here, so no two panels can disagree. */

import { makeMatcher } from "../base/matcher.js";
import { stacksOfShares, stacksOfSteps } from "./graph.js";
import { sumLanes, sumTasks } from "./range_sum.js";
import { explainRequest } from "./requests.js";
import { arrangeRows, listLanes, measureLanes, ORDERS } from "./rows.js";
import { matchCauses } from "./search.js";

/** @typedef {import("./lane.js").Lane} ChosenLane */
/**
 * @typedef {import("./lane.js").PickedSlice | import("./requests.js").Request
 *   | import("./bands.js").Band} Pick
 */

/**
 * @typedef {object} View is never changed, only replaced
 * @property {number} from
 * @property {number} to
 * @property {Pick | null} pick
 * @property {ChosenLane[]} threads those selected
 * @property {string} filter on the threads' names
 * @property {string} order one of ORDERS
 * @property {boolean} idleThreads
 * @property {string} search
 * @property {string} graph one of GRAPHS
 * @property {boolean[]} states
 * @property {boolean} idleWaits
 * @property {boolean} byThread
 * @property {boolean} inverted
 * @property {string[]} zoom of the flame graph
 */

export const GRAPHS = ["threads", "tasks", "request", "typical"];
const SHORTEST_RANGE_NS = 1000;
/* Sums wait for a pan, a zoom or typing to come to rest, so that they never slow it. */
const REST_MS = 200;
/* With more names than this, each would be a sliver, so the flame graph starts without them. */
const MOST_THREAD_NAMES = 50;

/** Makes a function that does the work again only when one of the inputs is another. */
export function makeCache() {
  /** @type {Map<string, {inputs: unknown[], value: unknown}>} */
  const entries = new Map();
  /** @type {<Value>(name: string, inputs: unknown[], work: () => Value) => Value} */
  return (name, inputs, work) => {
    let entry = entries.get(name);
    if (!entry?.inputs.every((input, at) => input === inputs[at]))
      entries.set(name, (entry = { inputs, value: work() }));
    return /** @type {ReturnType<typeof work>} */ (entry.value);
  };
}

export class Store {
  /** @param {import("./recording.js").Recording} recording */
  constructor(recording) {
    const { durationNs, states, noIdle, inverted, tasks, taskTitle } = recording.facts;
    this.recording = recording;
    this.whole = Math.max(durationNs, 1);
    /** @type {View} */
    this.opening = {
      from: 0,
      to: this.whole,
      pick: null,
      threads: [],
      filter: "",
      order: ORDERS[0],
      idleThreads: false,
      search: "",
      graph: tasks && taskTitle ? "tasks" : "threads",
      states,
      idleWaits: !noIdle,
      byThread: true,
      inverted,
      zoom: [],
    };
    this.view = this.opening;
    /** The same, but without what is still moving or being typed. */
    this.rested = this.opening;
    this.timer = 0;
    this.cached = makeCache();
    /** @type {(() => void)[]} */
    this.listeners = [];
    const names = new Set(this.listing.listed.map(({ lane }) => lane.thread.name));
    this.opening.byThread = names.size <= MOST_THREAD_NAMES;
  }

  /** @param {() => void} listener is called now, and after each change */
  watch(listener) {
    this.listeners.push(listener);
    listener();
  }

  /** @param {Partial<View>} part */
  change(part) {
    const view = { ...this.view, ...part };
    const { pick } = view;
    const explained = pick?.kind === "request" && pick.offset > 0;
    const possible = {
      threads: true,
      tasks: this.recording.facts.taskTitle,
      request: explained,
      typical: explained && pick.endpoint.typical.count,
    };
    if (!possible[/** @type {keyof typeof possible} */ (view.graph)])
      view.graph = this.opening.graph;
    const reshaped = view.graph !== this.view.graph || view.inverted !== this.view.inverted;
    if (reshaped && !part.zoom) view.zoom = [];
    clearTimeout(this.timer);
    this.view = this.rested = view;
    for (const listener of this.listeners) listener();
  }

  /**
   * For a gesture or for typing, whose steps come in a run.
   * @param {Partial<View>} part
   */
  move(part) {
    this.view = { ...this.view, ...part };
    clearTimeout(this.timer);
    this.timer = setTimeout(() => this.change({}), REST_MS);
    for (const listener of this.listeners) listener();
  }

  get span() {
    return this.view.to - this.view.from;
  }

  /**
   * The nearest range that the recording has.
   * @param {number} from
   * @param {number} to
   */
  range(from, to) {
    const span = Math.round(Math.min(Math.max(to - from, SHORTEST_RANGE_NS), this.whole));
    const start = Math.round(Math.min(Math.max(from, 0), this.whole - span));
    return { from: start, to: start + span };
  }

  /** @param {{from: number, to: number}} range */
  framed({ from, to }) {
    const margin = (to - from) * 0.15;
    return this.range(from - margin, to + margin);
  }

  /** @param {number} factor under 1 to come closer @param {number} aroundNs */
  zoomRange(factor, aroundNs = (this.view.from + this.view.to) / 2) {
    const span = Math.max(this.span * factor, SHORTEST_RANGE_NS);
    const from = aroundNs - ((aroundNs - this.view.from) * span) / this.span;
    this.move(this.range(from, from + span));
  }

  /** @param {number} ns */
  pan(ns) {
    this.move(this.range(this.view.from + ns, this.view.to + ns));
  }

  /** @param {ChosenLane} lane */
  toggleLane(lane) {
    const others = this.view.threads.filter((chosen) => chosen !== lane);
    this.change({ threads: others.length < this.view.threads.length ? others : [...others, lane] });
  }

  /**
   * Picks it, and pans to it if it is out of sight. A request fills the range.
   * @param {Pick | null | undefined} pick nothing happens without one
   * @param {Partial<View>} [more]
   */
  visit(pick, more) {
    if (!pick) return;
    const { from, to } = this.view;
    const shift = pick.to > from && pick.from < to ? 0 : (pick.from + pick.to - from - to) / 2;
    const range = this.range(from + shift, to + shift);
    if (pick.kind === "request")
      this.change({ pick, ...this.framed(pick), graph: "request", zoom: [], ...more });
    else this.change({ pick, ...range, ...(pick.kind === "tasks" && { graph: "tasks" }), ...more });
  }

  /** Goes to the waker's own last wait before it woke the picked one, if they overlap. */
  visitWaker() {
    const { pick } = this.view;
    const lane = this.wait?.waker?.lane;
    if (pick?.kind !== "wait" || !lane?.count) return;
    const slice = lane.sliceNear(pick.to - pick.lane.runnable[pick.slice] - 1);
    const wait = lane.cause[slice] ? slice : lane.nextWait(slice, -1);
    this.visit(lane.pick(wait >= 0 && lane.end(wait) > pick.from ? wait : slice));
  }

  get matcher() {
    const { search } = this.rested;
    return this.cached("matcher", [search], () => makeMatcher(search));
  }

  /** By cause and then state; null without a search. */
  get matched() {
    const { matcher, recording } = this;
    return this.cached("matched", [matcher], () => matcher && matchCauses(recording, matcher));
  }

  get listing() {
    const { recording, rested } = this;
    const { from, to, filter, order, threads, idleThreads } = rested;
    const activities = this.cached("activities", [from, to], () => measureLanes(recording, rested));
    return this.cached("listing", [activities, filter, order, threads, idleThreads], () =>
      listLanes(activities, rested),
    );
  }

  /** What is known of the pick, if that is a wait. */
  get wait() {
    const { pick } = this.view;
    return this.cached("wait", [pick], () =>
      pick?.kind === "wait" && pick.lane.cause[pick.slice] ? this.recording.wait(pick) : null,
    );
  }

  /** Likewise, if it is a request with a path. */
  get request() {
    const { pick } = this.view;
    return this.cached("request", [pick], () =>
      pick?.kind === "request" ? explainRequest(this.recording, pick) : null,
    );
  }

  /** The pick's critical path, from thread to thread. */
  get stays() {
    return (this.wait ?? this.request)?.stays ?? [];
  }

  /** The lanes that explain the pick, its own first. */
  get related() {
    const { pick } = this.view;
    return this.cached("related", [pick], () => {
      const onPath = this.stays.map(({ lane }) => lane).reverse();
      const lanes = [pick?.lane, this.wait?.waker?.lane, ...onPath];
      return [...new Set(lanes.filter((lane) => lane !== undefined))];
    });
  }

  get rows() {
    const { listing, related } = this;
    return this.cached("rows", [listing, related], () => arrangeRows(listing, related));
  }

  /** The lanes whose time the flame graph has. Thread time and task time never mix. */
  get graphLanes() {
    const { listing, view } = this;
    return this.cached("graphLanes", [listing, view.graph], () =>
      listing.scope
        .map(({ lane }) => lane)
        .filter(({ thread }) => (thread.goroutine !== undefined) === (view.graph === "tasks")),
    );
  }

  get shares() {
    const { recording, listing, graphLanes, rested } = this;
    return this.cached("shares", [graphLanes], () => {
      if (rested.graph !== "tasks") return sumLanes(recording, graphLanes, rested);
      const processes = new Set(listing.scope.map(({ lane }) => lane.thread.processKey));
      return sumTasks(recording, graphLanes, listing.isNarrowed ? processes : null, rested);
    });
  }

  /** @param {boolean} byThread */
  stacksOfRange(byThread) {
    const { recording, shares, matcher, rested } = this;
    return this.cached("stacks", [shares, rested.states, rested.idleWaits, byThread, matcher], () =>
      stacksOfShares(recording, shares, { ...rested, byThread }, matcher),
    );
  }

  /** Of the flame graph. Its totals and the search's are sums of these. */
  get stacks() {
    const { recording, matcher, request, rested } = this;
    const { graph, states, byThread } = rested;
    if (request && (graph === "request" || graph === "typical")) {
      const { steps, typical } = request;
      const sides =
        graph === "request" ? { before: typical, weight: steps } : { before: [], weight: typical };
      return this.cached("steps", [request, graph, states, matcher], () =>
        stacksOfSteps(recording, sides, rested, matcher),
      );
    }
    return this.stacksOfRange(byThread);
  }
}
