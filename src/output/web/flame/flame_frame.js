/* How one frame of a flame graph looks. svg_frame.c draws the same for viewers without scripts. */

import { svgElement } from "../base/dom.js";
import { fitText, formatCount, formatDuration, formatShare } from "../base/format.js";
import { STATE_NAMES } from "../base/states.js";

/** @typedef {import("./flame_tree.js").FlameNode} FlameNode */

/**
 * @typedef {object} FlameStyle
 * @property {string} unit of the weights; empty for nanoseconds
 * @property {string[]} sides what a diff calls its earlier and its later weights; else empty
 * @property {Set<string>} [managed] the labels of managed frames
 */

export const FRAME_HEIGHT = 18;
/* By state, and grey for none. */
const FILLS = [...STATE_NAMES, "same"];
const LETTER_WIDTH = 6.7;
const TEXT_MARGIN = 4;
/* Narrower frames take the colour of their main state, which saves most of the elements. */
const NARROWEST_SPLIT = 8;
const NARROWEST_FILL = 1;

/** @param {number} weight @param {FlameStyle} style */
export function formatWeight(weight, style) {
  return style.unit ? `${formatCount(weight)} ${style.unit}` : formatDuration(weight);
}

/** @param {FlameNode} node @param {FlameStyle} style */
export function describeChange({ before, weight }, style) {
  const both = [before, weight]
    .map((side, at) => `${formatWeight(side, style)} ${style.sides[at]}`)
    .join(", ");
  if (!before) return `${both}, new`;
  if (!weight) return `${both}, gone`;
  return `${both}, ${weight < before ? "-" : "+"}${formatShare(Math.abs(weight - before), before)}`;
}

/** @param {FlameNode} node @param {number} total @param {FlameStyle} style */
export function describeFrame(node, total, style) {
  if (style.sides.length) return `${node.label} (${describeChange(node, style)})`;
  const parts = STATE_NAMES.flatMap((name, state) =>
    node.sizeByState[state] ? [`${name} ${formatWeight(node.sizeByState[state], style)}`] : [],
  );
  const split = parts.length > 1 ? `: ${parts.join(", ")}` : "";
  return `${node.label} (${formatWeight(node.size, style)}, ${formatShare(node.size, total)}${split})`;
}

/** @param {FlameNode} node */
function changeClass({ before, weight }) {
  const change = Math.abs(weight - before) / Math.max(weight, before);
  const step = [0.05, 0.25, 0.6].filter((least) => change >= least).length;
  return step ? `${weight > before ? "grew" : "shrank"}-${step}` : "same";
}

/**
 * The first fill covers the frame, and each later one covers the rest from its share on.
 * @param {FlameNode} node
 * @param {number} width
 * @param {FlameStyle} style
 */
function fillsOf(node, width, style) {
  if (style.sides.length) return [{ name: changeClass(node), from: 0 }];
  const mainState = node.sizeByState.indexOf(Math.max(...node.sizeByState));
  if (width < NARROWEST_SPLIT) return [{ name: FILLS[mainState], from: 0 }];
  /** @type {{name: string, from: number}[]} */
  const fills = [];
  let from = 0;
  for (const [state, size] of node.sizeByState.entries()) {
    const share = size / node.size;
    if (share * width >= NARROWEST_FILL)
      fills.push({ name: FILLS[state], from: fills.length ? from : 0 });
    from += share;
  }
  return fills;
}

/**
 * @param {FlameNode} node
 * @param {{x: number, y: number, width: number, faded: boolean}} place
 * @param {number} total
 * @param {FlameStyle} style
 */
export function drawFrame(node, { x, y, width, faded }, total, style) {
  const title = svgElement("title", {}, describeFrame(node, total, style));
  const kernel = node.label.endsWith("_[k]");
  const frame = svgElement("g", { class: kernel ? "frame kernel" : "frame" }, title);
  frame.classList.toggle("managed", Boolean(style.managed?.has(node.label)));
  frame.classList.toggle("faded", faded);
  const drawn = width > 3 ? width - 1 : width;
  const fills = fillsOf(node, width, style);
  for (const { name, from } of fills) {
    const box = { x: x + from * drawn, y, width: (1 - from) * drawn, height: FRAME_HEIGHT - 1 };
    frame.append(svgElement("rect", { class: name, ...box }));
  }
  const whole = { x, y, width: drawn, height: FRAME_HEIGHT - 1 };
  // Only the colours fade, so that the label stays readable.
  if (faded) frame.append(svgElement("rect", { class: "veil", ...whole }));
  // Without an outline, a frame of several colours would pass for several frames.
  else if (fills.length > 1) frame.append(svgElement("rect", { class: "outline", ...whole }));
  const text = fitText(node.label, Math.floor((width - 2 * TEXT_MARGIN) / LETTER_WIDTH));
  if (text) frame.append(svgElement("text", { x: x + TEXT_MARGIN, y: y + 12 }, text));
  return frame;
}
