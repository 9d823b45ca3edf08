/* The pieces that the side panel is built from. */

import { actionButton, byId, htmlElement } from "../base/dom.js";
import { formatSeconds } from "../base/format.js";
import { formatRange } from "../model/address.js";

const COPIED_MS = 1500;

/** @param {string} text */
async function copyText(text) {
  try {
    await navigator.clipboard.writeText(text);
    return true;
  } catch {
    // A page that is served over plain HTTP has no clipboard object.
    const focused = document.activeElement;
    const box = Object.assign(htmlElement("textarea", "offstage"), { value: text });
    document.body.append(box);
    box.select();
    const copied = document.execCommand("copy");
    box.remove();
    if (focused instanceof HTMLElement) focused.focus();
    return copied;
  }
}

/** @param {HTMLElement} button @param {() => string} text */
export function copyOnClick(button, text) {
  const caption = button.textContent;
  button.addEventListener("click", async () => {
    button.textContent = (await copyText(text())) ? "Copied" : "Not allowed";
    setTimeout(() => (button.textContent = caption), COPIED_MS);
  });
}

/** @param {string} text */
export function copyButton(text) {
  const button = htmlElement("button", "copy", "Copy");
  copyOnClick(button, () => text);
  return button;
}

/** @param {string} text @param {() => void} action */
export function linkButton(text, action) {
  return actionButton(text, "link", () => {
    action();
    byId("lanes", HTMLElement).focus({ preventScroll: true });
  });
}

/** @param {[string, Node | string | false | undefined][]} facts those without a value are left out */
export function factList(facts) {
  const rows = facts.flatMap(([name, value]) =>
    value ? [htmlElement("dt", "", name), htmlElement("dd", "", value)] : [],
  );
  return htmlElement("dl", "", ...rows);
}

/** @param {string} title @param {string} className @param {...(Node | string)} content */
export function section(title, className, ...content) {
  return htmlElement("section", className, htmlElement("h4", "", title), ...content);
}

/**
 * The kernel's frames are folded, as they are much the same for every wait of a kind.
 * @param {import("../model/recording.js").Recording} recording
 * @param {string} title
 * @param {string} className
 * @param {{stack: number, place?: string}} cause its place is stressed
 */
export function stackSection(recording, title, className, { stack, place }) {
  const frames = stack ? recording.frames(stack) : [recording.facts.unsampled];
  /** @param {string} name */
  const item = (name) => {
    const element = htmlElement("li", name === place ? "place" : "", name);
    element.classList.toggle("managed", recording.managed.has(name));
    return element;
  };
  /** @param {string[]} names */
  const list = (names) => htmlElement("ol", "stack", ...names.map(item));
  const firstUser = frames.findIndex((frame) => !frame.endsWith("_[k]"));
  const folded = firstUser < 2 ? 0 : firstUser;
  const summary = htmlElement("summary", "", `${folded} kernel frames`);
  return section(
    title,
    className,
    copyButton(frames.join("\n")),
    folded ? htmlElement("details", "", summary, list(frames.slice(0, folded))) : "",
    list(frames.slice(folded)),
  );
}

/**
 * @param {import("../model/store.js").Store} store
 * @param {import("../model/store.js").Pick} pick
 */
export function whyCommand(store, pick) {
  if (!pick.lane) return "";
  const { tid, goroutine } = pick.lane.thread;
  const whose = goroutine === undefined ? `--tid ${tid}` : `--goroutine ${goroutine}`;
  const command = `${store.recording.facts.why} ${whose} --time ${formatRange(store, pick)}`;
  return htmlElement("div", "command", htmlElement("code", "", command), copyButton(command));
}

/** @param {import("../model/recording.js").Recording} recording @param {{from: number}} pick */
export function startOf({ facts }, { from }) {
  return `${formatSeconds(facts.offsetNs + from, 1000)} s`;
}
