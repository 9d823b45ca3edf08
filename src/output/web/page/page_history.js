/* Keeps the address and the view the same, so that a reload, Back and a link all work. */

import { byId } from "../base/dom.js";
import { readAddress, writeAddress } from "../model/address.js";
import { copyOnClick } from "./widgets.js";

/* Browsers refuse more changes of the address than about one in this time. */
const ADDRESS_PACE_MS = 100;

/** @param {string} address @param {string} name */
function withoutField(address, name) {
  const fields = new URLSearchParams(address);
  return fields.has(name) && (fields.delete(name), String(fields));
}

/**
 * Whether the two differ only in what was typed into a box, of which Back should not undo each letter.
 * @param {string} earlier
 * @param {string} later
 */
function isMoreTyping(earlier, later) {
  return ["search", "filter"].some((name) => {
    const rest = withoutField(earlier, name);
    return rest !== false && rest === withoutField(later, name);
  });
}

/** @param {import("../model/store.js").Store} store */
export function followAddress(store) {
  const back = byId("back", HTMLButtonElement);
  const warning = byId("bad-address", HTMLElement);
  let written = "";
  let pacing = false;
  /** How many views of this page Back can go through. */
  const depth = () => Number(history.state?.depth ?? 0);

  function write() {
    const address = writeAddress(store, store.rested);
    if (address === written) return;
    const url = Object.assign(new URL(location.href), { hash: address });
    if (isMoreTyping(written, address)) history.replaceState(history.state, "", url);
    else history.pushState({ depth: depth() + 1 }, "", url);
    written = address;
    warning.hidden = true;
    back.disabled = !depth();
  }

  function writeAtPace() {
    if (pacing || store.view !== store.rested || writeAddress(store, store.view) === written)
      return;
    write();
    pacing = true;
    setTimeout(() => ((pacing = false), writeAtPace()), ADDRESS_PACE_MS);
  }

  function read() {
    const { view, unknown } = readAddress(store, location.hash.slice(1));
    const wasPacing = pacing;
    pacing = true;
    store.change(view);
    pacing = wasPacing;
    written = writeAddress(store, store.view);
    warning.textContent = `This page does not have what the address asks for with ${unknown.join(", ")}. The link may be for another recording.`;
    warning.hidden = !unknown.length;
    back.disabled = !depth();
  }

  read();
  store.watch(writeAtPace);
  addEventListener("popstate", read);
  back.addEventListener("click", () => (write(), history.back()));
  copyOnClick(byId("copy-link", HTMLElement), () => (store.change({}), write(), location.href));
}
