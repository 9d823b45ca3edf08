/* Brings the stand-alone SVG to life. Without it the file is a complete, still picture. */

import { byId, htmlElement, isShortcut, svgElement } from "../base/dom.js";
import { describeNoMatch, makeMatcher } from "../base/matcher.js";
import { FlameView } from "./flame_view.js";

/**
 * What svg.c embeds.
 * @typedef {object} SvgData
 * @property {string} unit
 * @property {boolean} differential
 * @property {boolean} inverted whether `nodes` is
 * @property {string[]} labels
 * @property {number[]} nodes parent and label of each; node 0 is the root
 * @property {number[]} stacks last node, state, weight and earlier weight of each
 */

/** @param {SvgData} data */
function unpackStacks({ labels, nodes, stacks, inverted }) {
  const unpacked = [];
  for (let at = 0; at < stacks.length; at += 4) {
    const [last, state, weight, before] = stacks.slice(at, at + 4);
    const names = [];
    for (let node = last; node; node = nodes[2 * node]) names.push(labels[nodes[2 * node + 1]]);
    unpacked.push({ labels: inverted ? names : names.reverse(), state, weight, before });
  }
  return unpacked;
}

/** The still picture's legend, in pieces that can wrap. */
function wrappingLegend() {
  const keys = [htmlElement("span", "")];
  for (const part of byId("legend", SVGElement).children) {
    if (part instanceof SVGRectElement) {
      const swatch = svgElement("rect", { class: part.classList[0], width: 12, height: 12, rx: 2 });
      keys[keys.length - 1].append(svgElement("svg", { width: 14, height: 12 }, swatch));
    } else {
      keys[keys.length - 1].append(" ", part.textContent ?? "");
      keys.push(htmlElement("span", ""));
    }
  }
  return keys.slice(0, -1);
}

/** Replaces the still picture with one that fills the window, and in which only frames scroll. */
function fillWindow() {
  const picture = document.documentElement;
  const [heading, details] = [...picture.querySelectorAll("#still > text")].map(
    ({ textContent }) => textContent ?? "",
  );
  const search = htmlElement("input", "");
  Object.assign(search, { id: "search", type: "search", placeholder: "Search: text or /regex/" });
  search.setAttribute("aria-label", "Search frames");
  const reset = Object.assign(htmlElement("button", "", "Reset zoom"), { id: "reset" });
  const invert = Object.assign(htmlElement("button", "", "Invert"), { id: "invert" });
  const matched = Object.assign(htmlElement("span", ""), { id: "matched" });
  const status = Object.assign(htmlElement("div", ""), { id: "status" });
  const frames = svgElement("g", {});
  const graph = svgElement("svg", { width: "100%" }, frames);
  const scroller = htmlElement("div", "scroller", graph);
  const controls = htmlElement("div", "controls", reset, invert, search);
  const layout = htmlElement(
    "div",
    "window",
    htmlElement("div", "bar", htmlElement("div", "heading", heading), controls),
    htmlElement("div", "note", details),
    htmlElement("div", "bar note", ...wrappingLegend(), matched),
    scroller,
    status,
  );
  const emptiness = byId("status", SVGElement).textContent;
  for (const id of ["still", "frames", "status"]) byId(id, SVGElement).remove();
  picture.removeAttribute("viewBox");
  picture.setAttribute("width", "100%");
  picture.setAttribute("height", "100%");
  picture.append(svgElement("foreignObject", { width: "100%", height: "100%" }, layout));
  return { search, reset, invert, matched, status, frames, graph, scroller, emptiness };
}

/**
 * In Firefox, scrollIntoView() does not reach into a foreignObject.
 * @param {HTMLElement} scroller
 * @param {Element | undefined} frame
 */
function scrollToFrame(scroller, frame) {
  if (!frame) return;
  const [inner, outer] = [frame, scroller].map((element) => element.getBoundingClientRect());
  scroller.scrollTop +=
    Math.floor(Math.min(inner.top - outer.top, 0)) +
    Math.ceil(Math.max(inner.bottom - outer.bottom, 0));
}

function startPicture() {
  /** @type {SvgData} */
  const data = JSON.parse(byId("data", SVGElement).textContent ?? "");
  const stacks = unpackStacks(data);
  const style = { unit: data.unit, sides: data.differential ? ["before", "after"] : [] };
  const { search, reset, invert, matched, status, frames, graph, scroller, emptiness } =
    fillWindow();
  const hint = emptiness || "Click a frame to zoom. Keys: arrows, Enter, Esc, / and i.";
  const chosen = { inverted: data.inverted, zoom: /** @type {string[]} */ ([]) };
  let tallest = 0;

  const view = new FlameView(frames, {
    width: () => scroller.clientWidth,
    mostFrames: Infinity,
    zoom: (zoom) => choose({ zoom }),
    reveal: (frame) => scrollToFrame(scroller, frame),
    describe: (text) => (status.textContent = text || hint),
    drawn(drawnView, height) {
      // Never shrinking keeps the clicked frame under the pointer.
      tallest = Math.max(tallest, height);
      graph.setAttribute("height", String(tallest));
      frames.setAttribute("transform", `translate(0 ${chosen.inverted ? 0 : tallest - height})`);
      matched.textContent = drawnView.choices.matcher
        ? drawnView.describeMatches() || describeNoMatch(search.value)
        : "";
      reset.disabled = !chosen.zoom.length;
      invert.setAttribute("aria-pressed", String(chosen.inverted));
    },
  });
  const revealZoomed = () => scrollToFrame(scroller, view.elements.get(view.zoomed));
  /** @param {Partial<typeof chosen>} part */
  function choose(part) {
    Object.assign(chosen, part);
    const matcher = makeMatcher(search.value);
    view.show({ stacks, style, ...chosen, rootOnTop: chosen.inverted, matcher });
    if (part.zoom) revealZoomed();
  }

  choose({ zoom: [] });
  view.describe(undefined);
  new ResizeObserver(() => requestAnimationFrame(() => (view.draw(), revealZoomed()))).observe(
    scroller,
  );
  reset.addEventListener("click", () => choose({ zoom: [] }));
  invert.addEventListener("click", () => choose({ inverted: !chosen.inverted, zoom: [] }));
  // After a click, Enter belongs to the frames again.
  for (const button of [reset, invert])
    button.addEventListener("click", (event) => event.detail && button.blur());
  search.addEventListener("input", () => choose({}));
  addEventListener("keydown", (event) => {
    const finds = (event.ctrlKey || event.metaKey) && event.key === "f";
    if (finds || (isShortcut(event) && event.key === "/")) {
      event.preventDefault();
      search.select();
      search.focus();
    } else if (event.key === "Escape") {
      const zoom = search.value || event.target === search ? undefined : [];
      search.value = "";
      search.blur();
      choose(zoom ? { zoom } : {});
    } else if (event.target === search) {
      if (event.key === "Enter") search.blur();
    } else if (isShortcut(event) && event.key === "i") {
      invert.click();
    } else if (!(event.target instanceof HTMLButtonElement && event.key === "Enter")) {
      if (event.target instanceof HTMLButtonElement && event.key.startsWith("Arrow"))
        event.target.blur();
      view.takeKey(event);
    }
  });
}

startPicture();
