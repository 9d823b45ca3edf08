/* The side panel: it explains the pick, or offers the slowest requests and the longest waits. */

import { actionButton, byId, htmlElement } from "../base/dom.js";
import { makeCache } from "../model/store.js";
import { nameThread, sizeOf, titleOf } from "../model/wording.js";
import { explainRequestPick } from "./request_details.js";
import { explainPause, explainTasks, explainTime, explainWait } from "./wait_details.js";
import { linkButton, section, startOf } from "./widgets.js";

/** @typedef {import("../model/store.js").Store} DetailedStore */
/** @typedef {import("../model/store.js").Pick} DetailedPick */

const MOST_OFFERS = 6;

/** @param {DetailedStore} store @param {DetailedPick} pick */
function explainPick(store, pick) {
  if (pick.kind === "request") return explainRequestPick(store, pick);
  if (pick.kind === "wait" && store.wait) return explainWait(store, pick, store.wait);
  if (pick.kind === "pause") return explainPause(store, pick);
  if (pick.kind === "tasks") return explainTasks(store, pick);
  return pick.lane ? explainTime(store, pick, pick.lane) : [];
}

/** @param {DetailedStore} store @param {DetailedPick} pick */
function pickSections(store, pick) {
  const close = actionButton("×", "close", () => store.change({ pick: null }));
  const size = htmlElement("span", "", sizeOf(pick));
  const title = htmlElement("h3", "", titleOf(store.recording, pick), " ", size);
  const [facts, ...rest] = explainPick(store, pick);
  close.setAttribute("aria-label", "Close");
  return [htmlElement("section", "facts", title, close, facts), ...rest];
}

/**
 * The longest wait that is not idle of each thread in the graph, the longest first.
 * @param {DetailedStore} store
 */
export function longestWaits({ listing }) {
  return listing.scope
    .filter(({ longest }) => longest >= 0)
    .map(({ lane, longest }) => lane.pick(longest))
    .sort((a, b) => b.to - b.from - (a.to - a.from));
}

/**
 * @param {DetailedStore} store
 * @param {string} title
 * @param {DetailedPick[]} picks
 */
function offerSection(store, title, picks) {
  const { recording } = store;
  const items = picks.slice(0, MOST_OFFERS).map((pick) => {
    const what =
      pick.kind === "request" ? `at ${startOf(recording, pick)}` : titleOf(recording, pick);
    const who = linkButton(pick.lane ? nameThread(pick.lane) : "Unread", () => store.visit(pick));
    const text = htmlElement("span", "", who, ` · ${what}`);
    return htmlElement("li", "", htmlElement("b", "", sizeOf(pick)), text);
  });
  return items.length ? section(title, "offers", htmlElement("ol", "", ...items)) : "";
}

/** @param {DetailedStore} store */
function offerSections(store) {
  const { from, to } = store.rested;
  const { endpoints } = store.recording;
  const served = endpoints.filter(({ facts }) => facts.role === "served");
  const requests = (served.length ? served : endpoints)
    .flatMap((each) =>
      each.requests.filter((r) => r.from < to && r.to > from).slice(0, MOST_OFFERS),
    )
    .sort((a, b) => b.ns - a.ns);
  return [
    offerSection(store, "Slowest drawn requests in the range", requests),
    offerSection(store, "Longest wait of each thread in the range", longestWaits(store)),
  ];
}

/** @param {DetailedStore} store */
export function showDetails(store) {
  const panel = byId("details", HTMLElement);
  const hint = [...panel.childNodes];
  const cached = makeCache();
  store.watch(() => {
    const { pick } = store.view;
    cached("content", [pick ?? store.listing], () => {
      panel.replaceChildren(
        ...(pick ? pickSections(store, pick) : [...hint, ...offerSections(store)]),
      );
      panel.scrollTop = 0;
    });
  });
}
