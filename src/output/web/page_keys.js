/* The keyboard. The help in page.html lists these. */

import { byId, isShortcut } from "./dom.js";
import { visitNextMatch } from "./wait_search.js";

/** @typedef {import("./page_state.js").PageState} KeyedState */
/** @typedef {import("./rows.js").Rows} KeyedRows */
/** @typedef {Record<string, (() => void) | undefined>} KeyActions */

const PAN_SHARE = 0.2;

/** @param {KeyedState} state @param {KeyedRows} rows */
function pickLongestInSight(state, rows) {
  const waits = rows
    .listed()
    .map((lane) => ({ lane, slice: lane.bestSlice(state.from, state.to) }))
    .filter(({ slice }) => slice >= 0);
  waits.sort((a, b) => b.lane.duration(b.slice) - a.lane.duration(a.slice));
  state.pick(waits[0] ?? null);
}

/** @param {KeyedState} state @param {number} step */
function stepAlongLane(state, step) {
  if (state.picked)
    state.visit(state.picked.lane, state.picked.lane.nextWait(state.picked.slice, step));
  else state.pan(step * PAN_SHARE * state.span);
}

/** @param {KeyedState} state @param {KeyedRows} rows @param {number} step */
function stepAcrossLanes(state, rows, step) {
  const { picked } = state;
  const lane = picked ? rows.nextLane(picked.lane, step) : rows.listed().find(({ count }) => count);
  if (!lane || lane === picked?.lane) return;
  const from = Math.max(picked?.lane.start[picked.slice] ?? 0, state.from);
  const to = Math.min(picked?.lane.end(picked.slice) ?? Infinity, state.to);
  const slice = lane.bestSlice(from, to);
  state.visit(lane, slice < 0 ? lane.sliceNear(from) : slice);
}

/** @param {KeyActions} actions @returns {(event: KeyboardEvent) => void} */
function keyHandler(actions) {
  return (event) => {
    const action = actions[event.key.length === 1 ? event.key.toLowerCase() : event.key];
    // Enter and Space belong to the button that has the focus.
    const presses = event.target instanceof HTMLButtonElement && ["Enter", " "].includes(event.key);
    if (!action || presses || !isShortcut(event) || byId("help", HTMLDialogElement).open) return;
    event.preventDefault();
    action();
  };
}

/** @param {KeyedState} state @param {KeyedRows} rows */
export function followKeys(state, rows) {
  const lanes = byId("lanes", HTMLElement);
  /** @param {string} id */
  const press = (id) => () => byId(id, HTMLElement).click();
  const anywhere = keyHandler({
    "+": press("zoom-in"),
    "=": press("zoom-in"),
    w: press("zoom-in"),
    "-": press("zoom-out"),
    s: press("zoom-out"),
    0: press("zoom-reset"),
    a: () => state.pan(-PAN_SHARE * state.span),
    d: () => state.pan(PAN_SHARE * state.span),
    z: () => state.framePick(),
    j: () => state.visitWaker(),
    n: () => visitNextMatch(state),
    i: () => rows.change({ idleShown: !rows.idleShown }),
    l: () => lanes.focus(),
    f: () => byId("flame", SVGElement).focus(),
    t: press("theme"),
    "/": () => byId("search", HTMLInputElement).focus(),
    "?": press("show-help"),
    Escape: () => (state.picked ? state.pick(null) : state.chooseLanes([])),
  });
  const onLanes = keyHandler({
    ArrowLeft: () => stepAlongLane(state, -1),
    ArrowRight: () => stepAlongLane(state, 1),
    ArrowUp: () => stepAcrossLanes(state, rows, -1),
    ArrowDown: () => stepAcrossLanes(state, rows, 1),
    Enter: () => (state.picked ? state.framePick() : pickLongestInSight(state, rows)),
    " ": () => state.picked?.lane.count && state.toggleLane(state.picked.lane),
  });
  addEventListener("keydown", anywhere);
  lanes.addEventListener("keydown", onLanes);
}
