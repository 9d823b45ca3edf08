/* The keyboard. The help in page.html lists these. */

import { byId, isShortcut } from "../base/dom.js";
import { nextMatch } from "../model/search.js";
import { longestWaits } from "./details.js";
import { visitNextRequest } from "./request_details.js";

/** @typedef {import("../model/store.js").Store} KeyedStore */
/** @typedef {Record<string, (() => unknown) | undefined>} KeyActions */

const PAN_SHARE = 0.2;

/** @param {KeyedStore} store @param {number} step */
function stepAlongLane(store, step) {
  const { pick } = store.view;
  if (pick?.kind !== "wait") return store.pan(step * PAN_SHARE * store.span);
  const slice = pick.lane.nextWait(pick.slice, step);
  return slice >= 0 && store.visit(pick.lane.pick(slice));
}

/** @param {KeyedStore} store @param {number} step */
function stepAcrossLanes(store, step) {
  const { pick } = store.view;
  // Not by the rows, in which a pick moves the lanes of its path.
  const lanes = store.listing.listed.map(({ lane }) => lane).filter(({ count }) => count);
  const lane = lanes.at(Math.max(pick?.lane ? lanes.indexOf(pick.lane) + step : 0, 0));
  if (!lane || lane === pick?.lane) return;
  const from = Math.max(pick?.from ?? 0, store.view.from);
  const slice = lane.bestSlice(from, Math.min(pick?.to ?? Infinity, store.view.to));
  store.visit(lane.pick(slice < 0 ? lane.sliceNear(from) : slice));
}

/** @param {KeyedStore} store */
function clearLatest(store) {
  const { search, pick, zoom } = store.view;
  const inGraph = document.activeElement === byId("flame", SVGElement);
  if (search) store.change({ search: "" });
  else if (zoom.length && (inGraph || !pick)) store.change({ zoom: [] });
  else store.change(pick ? { pick: null } : { threads: [] });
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

/** @param {KeyedStore} store */
export function followKeys(store) {
  const lanes = byId("lanes", HTMLElement);
  const search = byId("search", HTMLInputElement);
  /** @param {string} id */
  const press = (id) => () => byId(id, HTMLElement).click();
  const frame = () => store.view.pick && store.change(store.framed(store.view.pick));
  const visitMatch = () => store.visit(nextMatch(store));
  const anywhere = keyHandler({
    "+": press("zoom-in"),
    "=": press("zoom-in"),
    w: press("zoom-in"),
    "-": press("zoom-out"),
    s: press("zoom-out"),
    0: press("zoom-reset"),
    a: () => store.pan(-PAN_SHARE * store.span),
    d: () => store.pan(PAN_SHARE * store.span),
    z: frame,
    j: () => store.visitWaker(),
    n: visitMatch,
    r: () => visitNextRequest(store, 1),
    i: () => store.change({ idleThreads: !store.view.idleThreads }),
    l: () => lanes.focus(),
    f: () => byId("flame", SVGElement).focus(),
    t: press("theme"),
    "/": () => (search.focus(), search.select()),
    "?": press("show-help"),
    Escape: () => clearLatest(store),
  });
  const onLanes = keyHandler({
    ArrowLeft: () => stepAlongLane(store, -1),
    ArrowRight: () => stepAlongLane(store, 1),
    ArrowUp: () => stepAcrossLanes(store, -1),
    ArrowDown: () => stepAcrossLanes(store, 1),
    Enter() {
      if (store.matcher) visitMatch();
      else if (store.view.pick) frame();
      else store.visit(longestWaits(store)[0]);
    },
    " ": () => store.view.pick?.lane?.count && store.toggleLane(store.view.pick.lane),
  });
  addEventListener("keydown", anywhere);
  lanes.addEventListener("keydown", onLanes);
  // Both leave the box, so that the keys work again.
  for (const [box, key] of /** @type {const} */ ([
    [search, "search"],
    [byId("thread-filter", HTMLInputElement), "filter"],
  ])) {
    box.addEventListener("keydown", (event) => {
      if (event.isComposing || !["Enter", "Escape"].includes(event.key)) return;
      event.preventDefault();
      lanes.focus({ preventScroll: true });
      store.change({ [key]: event.key === "Escape" ? "" : box.value });
      if (box === search) visitMatch();
    });
  }
}
