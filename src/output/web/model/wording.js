/* Threads, waits, requests and bands in a few words, for labels, tooltips and headings. */

import { formatDuration } from "../base/format.js";
import { OUTCOMES } from "./requests.js";

/** @typedef {import("./recording.js").Recording} WordedRecording */

/** @param {import("./lane.js").Lane} lane @param {string} name */
export function nameThread({ thread }, name = thread.name) {
  const id = thread.goroutine === undefined ? thread.tid : `goroutine ${thread.goroutine}`;
  return `${name} (${id})`;
}

/**
 * "lock cache_lock", but just "pipe:[7]".
 * @param {import("./recording.js").Cause} cause
 */
export function nameWait({ lock, reason, object }) {
  const kind = lock && !/lock|mutex/.test(reason) ? "lock" : reason;
  return object.startsWith(kind) ? object : `${kind} ${object}`.trim();
}

/** @param {import("./requests.js").EndpointFacts} endpoint */
export function nameEndpoint({ role, name }) {
  return `${role === "served" ? "Served on" : "Made to"} ${name}`;
}

/** @param {import("./lane.js").PickedSlice} pick */
function isMostlyBlocked({ lane, slice, from, to }) {
  return to - from >= 2 * lane.runnable[slice];
}

/** @param {WordedRecording} recording @param {import("./lane.js").PickedSlice} pick */
function titleOfSlice({ causes }, pick) {
  const { lane, slice } = pick;
  if (!lane.cause[slice])
    return lane.onCpu[slice] === lane.duration(slice) ? "On CPU" : "Running and short waits";
  const { queueReason } = causes[lane.cause[slice]];
  const reason = nameWait({ ...causes[lane.cause[slice]], object: "" });
  if (isMostlyBlocked(pick)) return reason ? `Blocked: ${reason}` : "Blocked";
  const title = queueReason ? `Runnable: ${queueReason}` : "Runnable";
  return lane.blocked[slice] && reason ? `${title}, after ${reason}` : title;
}

/** @param {WordedRecording} recording @param {import("./store.js").Pick} pick */
export function titleOf(recording, pick) {
  if (pick.kind === "wait") return titleOfSlice(recording, pick);
  if (pick.kind === "request")
    return pick.outcome ? `Request, ${OUTCOMES[pick.outcome]}` : "Request";
  if (pick.kind === "tasks") return `${recording.facts.taskTitle} waiting`;
  return pick.kind === "stall" ? "Event loop stalled" : `Pause: ${pick.name}`;
}

/**
 * Its length; of tasks, how many wait on average.
 * @param {import("./store.js").Pick} pick
 */
export function sizeOf(pick) {
  if (pick.kind === "tasks") return (pick.ns / (pick.to - pick.from)).toFixed(1);
  return formatDuration(pick.kind === "wait" ? pick.to - pick.from : pick.ns);
}

/** @param {WordedRecording} recording @param {import("./store.js").Pick} pick */
export function describePick(recording, pick) {
  const title = `${titleOf(recording, pick)} · ${sizeOf(pick)}`;
  if (pick.kind === "request") return title;
  const { object, place } =
    recording.causes[pick.kind === "wait" ? pick.lane.cause[pick.slice] : pick.cause];
  return [title, object, place && `in ${place}`].filter(Boolean).join("\n");
}
