/* What is drawn over the lanes for the pick: its outline, who woke it, and its critical path. */

import { themeColour } from "./surface.js";

/**
 * @typedef {object} LaneGeometry
 * @property {(ns: number) => number} xOf
 * @property {(lane: import("../model/lane.js").Lane) => number} topOf of its bar
 * @property {number} barHeight
 */

const ARROW_HEAD = 5;

/**
 * A rim in the background's colour keeps a line readable over every state.
 * @param {CanvasRenderingContext2D} context
 * @param {Path2D} shape
 * @param {string} colour
 * @param {number} width
 */
function strokeWithRim(context, shape, colour, width) {
  context.lineJoin = context.lineCap = "round";
  context.strokeStyle = themeColour("panel");
  context.lineWidth = width + 2;
  context.stroke(shape);
  context.strokeStyle = themeColour(colour);
  context.lineWidth = width;
  context.stroke(shape);
}

/** @param {number} x @param {number} fromY @param {number} toY */
function arrowShape(x, fromY, toY) {
  const back = toY + Math.sign(fromY - toY) * ARROW_HEAD * 1.4;
  const shape = new Path2D();
  shape.arc(x, fromY, 1.5, 0, 2 * Math.PI);
  shape.moveTo(x, fromY);
  shape.lineTo(x, toY);
  shape.moveTo(x - ARROW_HEAD, back);
  shape.lineTo(x, toY);
  shape.lineTo(x + ARROW_HEAD, back);
  return shape;
}

/**
 * It runs along the foot of each bar, clear of the labels.
 * @param {number} start
 * @param {{lane: import("../model/lane.js").Lane, ns: number}[]} stays
 * @param {LaneGeometry} geometry
 */
function pathShape(start, stays, { xOf, topOf, barHeight }) {
  const shape = new Path2D();
  let now = start;
  for (const { lane, ns } of stays) {
    const y = topOf(lane) + barHeight;
    shape.lineTo(xOf(now), y);
    shape.lineTo(xOf((now += ns)), y);
  }
  return shape;
}

/**
 * @param {CanvasRenderingContext2D} context
 * @param {import("../model/store.js").Store} store
 * @param {LaneGeometry} geometry
 */
export function drawPickMarks(context, { view: { pick }, wait, stays }, geometry) {
  if (!pick?.lane) return;
  const { xOf, topOf, barHeight } = geometry;
  const left = xOf(pick.from);
  const top = topOf(pick.lane);
  const outline = new Path2D();
  outline.rect(left, top, Math.max(xOf(pick.to) - left, 2), barHeight);
  strokeWithRim(context, outline, "text", 2);
  strokeWithRim(context, pathShape(pick.from, stays, geometry), "path", 3.5);
  if (!wait || pick.kind !== "wait") return;

  const waker = wait.waker?.lane;
  const runnable = pick.lane.runnable[pick.slice];
  if (!waker || waker === pick.lane || (wait.unfinished && !runnable)) return;
  const tip = topOf(waker) < top ? top - 1 : top + barHeight + 1;
  const arrow = arrowShape(xOf(pick.to - runnable), topOf(waker) + barHeight / 2, tip);
  strokeWithRim(context, arrow, "text", 2);
}
