/* A view as the part of an address after "#". It has only what differs from the opening view, and
 * names threads and times as the command line does. */

import { formatSeconds } from "../base/format.js";
import { STATE_NAMES } from "../base/states.js";
import { ORDERS } from "./rows.js";
import { GRAPHS } from "./store.js";

/** @typedef {import("./store.js").Store} AddressedStore */
/** @typedef {import("./store.js").View} AddressedView */

/**
 * @typedef {object} AddressField
 * @property {(view: AddressedView) => string} write
 * @property {(text: string) => Partial<AddressedView> | undefined} read undefined if it cannot
 */

/** @param {AddressedStore} store @param {{from: number, to: number}} range */
export function formatRange({ recording }, { from, to }) {
  const seconds = [from, to].map((ns) => formatSeconds(recording.facts.offsetNs + ns, 1));
  return seconds.map((text) => text.replace(/\.?0+$/, "")).join();
}

/** @param {AddressedStore} store @param {string} text */
function parseRange({ recording, whole }, text) {
  const ends = text.split(",").map((end) => Math.round(Number(end) * 1e9));
  const [from, to] = ends.map((ns) => ns - recording.facts.offsetNs);
  return ends.length === 2 && from <= to && from < whole && to > 0 ? { from, to } : undefined;
}

/** @param {AddressedStore} store @param {string} text such as "wait:101@0.305,0.358" */
function parsePick(store, text) {
  const { lanes, endpoints, bands } = store.recording;
  const [kind, key, times] = text.split(/[:@]/);
  const range = parseRange(store, times ?? "");
  const lane = lanes.find((each) => each.key === key);
  if (!range) return undefined;
  const slices = lane?.count ? [lane.pick(lane.sliceNear(range.to - 1))] : [];
  return [...slices, ...endpoints.flatMap(({ requests }) => requests), ...bands].find(
    (pick) =>
      pick.kind === kind && pick.lane === lane && pick.from === range.from && pick.to === range.to,
  );
}

/**
 * @param {"filter" | "search" | "order" | "graph"} key
 * @param {string[]} [choices]
 * @returns {AddressField}
 */
function textField(key, choices) {
  return {
    write: (view) => view[key],
    read: (text) => (!choices || choices.includes(text) ? { [key]: text } : undefined),
  };
}

/**
 * @param {"idleThreads" | "idleWaits" | "byThread" | "inverted"} key
 * @returns {AddressField}
 */
function switchField(key) {
  return {
    write: (view) => (view[key] ? "on" : "off"),
    read: (text) => (["on", "off"].includes(text) ? { [key]: text === "on" } : undefined),
  };
}

/** @param {AddressedStore} store @returns {Map<string, AddressField>} */
function addressFields(store) {
  /** @type {Record<string, AddressField>} */
  const fields = {
    time: {
      write: (view) => formatRange(store, view),
      read(text) {
        const range = parseRange(store, text);
        return range && store.range(range.from, range.to);
      },
    },
    pick: {
      write: ({ pick }) =>
        pick ? `${pick.kind}:${pick.lane?.key ?? ""}@${formatRange(store, pick)}` : "",
      read(text) {
        const pick = parsePick(store, text);
        return pick && { pick };
      },
    },
    threads: {
      write: ({ threads }) => threads.map(({ key }) => key).join(),
      read(text) {
        const lanes = new Map(store.recording.lanes.map((lane) => [lane.key, lane]));
        const keys = [...new Set(text.split(",").map((key) => key.trim()))];
        const threads = keys.flatMap((key) => lanes.get(key) ?? []);
        return threads.length === keys.length ? { threads } : undefined;
      },
    },
    filter: textField("filter"),
    order: textField("order", ORDERS),
    "idle-threads": switchField("idleThreads"),
    search: textField("search"),
    graph: textField("graph", GRAPHS),
    states: {
      write: ({ states }) => STATE_NAMES.filter((_, state) => states[state]).join(),
      read(text) {
        const names = text.split(",").filter(Boolean);
        if (!names.every((name) => STATE_NAMES.includes(name))) return undefined;
        return { states: STATE_NAMES.map((name) => names.includes(name)) };
      },
    },
    "idle-waits": switchField("idleWaits"),
    "by-thread": switchField("byThread"),
    inverted: switchField("inverted"),
    // No label has a line break.
    zoom: { write: ({ zoom }) => zoom.join("\n"), read: (text) => ({ zoom: text.split("\n") }) },
  };
  return new Map(Object.entries(fields));
}

/** @param {AddressedStore} store @param {AddressedView} view */
export function writeAddress(store, view) {
  const changed = [...addressFields(store)]
    .filter(([, field]) => field.write(view) !== field.write(store.opening))
    .map(([name, field]) => [name, field.write(view)]);
  return String(new URLSearchParams(changed)).replace(/%(2C|3A|40)/g, decodeURIComponent);
}

/**
 * Also lists the parts that mean nothing on this page.
 * @param {AddressedStore} store
 * @param {string} address
 */
export function readAddress(store, address) {
  const fields = addressFields(store);
  const view = { ...store.opening };
  const unknown = [];
  for (const [name, text] of new URLSearchParams(address)) {
    const part = fields.get(name)?.read(text);
    if (part) Object.assign(view, part);
    else unknown.push(`${name}=${text}`);
  }
  return { view, unknown };
}
