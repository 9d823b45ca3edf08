/* Brings the stand-alone SVG to life. Without it the file is a complete, still picture. */

import { byId, htmlElement, isShortcut, svgElement } from "./dom.js";
import { FlameView } from "./flame_view.js";
import { makeMatcher } from "./matcher.js";

/**
 * What svg.c embeds.
 * @typedef {object} SvgData
 * @property {string} unit
 * @property {boolean} differential
 * @property {boolean} inverted whether `nodes` is
 * @property {number} top the height above the frames
 * @property {number} bottom the height below them
 * @property {number} margin
 * @property {string[]} labels
 * @property {number[]} nodes parent and label of each; node 0 is the root
 * @property {number[]} stacks last node, state, weight and earlier weight of each
 */

const NARROWEST_PICTURE = 900;
const CONTROLS_WIDTH = 420;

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

function addControls() {
  const search = htmlElement("input", "");
  Object.assign(search, { id: "search", type: "search", placeholder: "Search: text or /regex/" });
  search.setAttribute("aria-label", "Search frames");
  const reset = Object.assign(htmlElement("button", "", "Reset zoom"), { id: "reset" });
  const invert = Object.assign(htmlElement("button", "", "Invert"), { id: "invert" });
  const box = svgElement(
    "foreignObject",
    { y: 10, width: CONTROLS_WIDTH, height: 34 },
    htmlElement("div", "controls", reset, invert, search),
  );
  const matched = svgElement("text", { id: "matched", class: "note", y: 64, "text-anchor": "end" });
  document.documentElement.append(box, matched);
  return { search, reset, invert, box, matched };
}

function startPicture() {
  const picture = document.documentElement;
  /** @type {SvgData} */
  const data = JSON.parse(byId("data", SVGElement).textContent ?? "");
  const stacks = unpackStacks(data);
  const status = byId("status", SVGElement);
  const { search, reset, invert, box, matched } = addControls();
  const pictureWidth = () => Math.max(NARROWEST_PICTURE, picture.getBoundingClientRect().width);
  const hint = status.textContent || "Click a frame to zoom. Keys: arrows, Enter, Esc, / and i.";

  const view = new FlameView(byId("frames", SVGElement), data, {
    width: () => pictureWidth() - 2 * data.margin,
    mostFrames: Infinity,
    describe: (text) => (status.textContent = text || hint),
    drawn(drawnView, height) {
      const right = pictureWidth() - data.margin;
      // Never shrinking keeps the clicked frame from jumping out of the window.
      const bottom = Math.max(
        data.top + height,
        Number(picture.getAttribute("height")) - data.bottom,
      );
      const top = drawnView.rootOnTop ? data.top : bottom - height;
      drawnView.group.setAttribute("transform", `translate(${data.margin} ${top})`);
      picture.setAttribute("height", String(bottom + data.bottom));
      status.setAttribute("y", String(bottom + 20));
      box.setAttribute("x", String(right - CONTROLS_WIDTH));
      matched.setAttribute("x", String(right));
      matched.textContent = drawnView.describeMatches();
      reset.disabled = drawnView.zoomed === drawnView.root;
      invert.setAttribute("aria-pressed", String(drawnView.root.inverted));
    },
  });
  /** @param {boolean} inverted */
  const show = (inverted) => view.show(stacks, { inverted, rootOnTop: inverted });

  picture.removeAttribute("viewBox");
  picture.setAttribute("width", "100%");
  picture.style.minWidth = `${NARROWEST_PICTURE}px`;
  const firstWidth = pictureWidth();
  show(data.inverted);
  view.describe(undefined);
  // A scroll bar that appears changes the width without a resize event.
  requestAnimationFrame(() => pictureWidth() !== firstWidth && view.draw());

  addEventListener("resize", () => view.draw());
  reset.addEventListener("click", () => view.zoom(view.root));
  invert.addEventListener("click", () => show(!view.root.inverted));
  search.addEventListener("input", () => view.search(makeMatcher(search.value)));
  addEventListener("keydown", (event) => {
    const finds = (event.ctrlKey || event.metaKey) && event.key === "f";
    if (finds || (isShortcut(event) && event.key === "/")) {
      event.preventDefault();
      search.focus();
    } else if (event.target === search) {
      if (event.key === "Escape") {
        search.value = "";
        view.search(null);
      }
      if (event.key === "Escape" || event.key === "Enter") search.blur();
    } else if (isShortcut(event) && event.key === "i") {
      invert.click();
    } else if (!(event.target instanceof HTMLButtonElement && event.key === "Enter")) {
      view.takeKey(event);
    }
  });
}

startPicture();
