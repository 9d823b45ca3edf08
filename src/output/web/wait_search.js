/* The search box: counts the waits that match, and visits them from the longest down. */

import { byId } from "./dom.js";
import { formatDuration, formatPlural } from "./format.js";

/** @typedef {import("./page_state.js").PageState} SearchedState */

/**
 * @param {SearchedState} state
 * @param {(lane: import("./lane.js").Lane, slice: number) => void} take
 */
function forEachMatch({ recording, matchedCauses }, take) {
  if (!matchedCauses) return;
  for (const lane of recording.lanes)
    for (let slice = 0; slice < lane.count; slice++)
      if (matchedCauses[lane.cause[slice]]) take(lane, slice);
}

/** @param {SearchedState} state */
function describeMatchedWaits(state) {
  let count = 0;
  let ns = 0;
  forEachMatch(state, (lane, slice) => {
    count++;
    ns += lane.duration(slice);
  });
  return count ? `${formatPlural(count, "wait")}, ${formatDuration(ns)}` : "No wait matches";
}

/**
 * The longest match after the picked one. Equals come in the order of the lanes.
 * @param {SearchedState} state
 */
function nextMatch(state) {
  const { picked, matchedCauses } = state;
  const onMatch = picked && matchedCauses?.[picked.lane.cause[picked.slice]];
  const ceiling = onMatch ? picked.lane.duration(picked.slice) : Infinity;
  /** @type {(import("./recording.js").Picked & {ns: number})[]} The next, and the longest of all. */
  const best = [];
  let passed = false;
  forEachMatch(state, (lane, slice) => {
    const ns = lane.duration(slice);
    const follows = ns < ceiling || (ns === ceiling && passed);
    if (follows && ns > (best[0]?.ns ?? -1)) best[0] = { lane, slice, ns };
    if (ns > (best[1]?.ns ?? -1)) best[1] = { lane, slice, ns };
    passed ||= lane === picked?.lane && slice === picked.slice;
  });
  return best.find(Boolean);
}

/** @param {SearchedState} state */
export function followSearch(state) {
  const box = byId("search", HTMLInputElement);
  const search = () => {
    state.search(box.value);
    byId("search-result", HTMLElement).textContent = state.matcher
      ? describeMatchedWaits(state)
      : "";
  };
  box.addEventListener("input", search);
  box.addEventListener("keydown", (event) => {
    if (event.key === "Enter") {
      visitNextMatch(state);
    } else if (event.key === "Escape") {
      box.value = "";
      search();
      byId("lanes", HTMLElement).focus({ preventScroll: true });
    }
  });
}

/** @param {SearchedState} state */
export function visitNextMatch(state) {
  const match = nextMatch(state);
  if (match) state.visit(match.lane, match.slice);
}
