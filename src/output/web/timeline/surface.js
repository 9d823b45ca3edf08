/* A canvas that is sharp at any pixel ratio and takes its colours from the style sheet. */

import { SHADES } from "./columns.js";
import { STATE_NAMES } from "../base/states.js";

/** @param {HTMLCanvasElement} canvas */
function contextOf(canvas) {
  const context = canvas.getContext("2d");
  if (!context) throw new Error("this browser cannot draw on a canvas");
  return context;
}

/** @param {string} name */
export function themeColour(name) {
  return getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim();
}

/** A pixel for each shade of a column. */
export function shadePalette() {
  const bytes = new Uint8Array(4 * SHADES).fill(0xff);
  const names = [...STATE_NAMES, ...STATE_NAMES.map((name) => `${name}-faded`)];
  for (const [shade, name] of names.entries()) {
    const rgb = parseInt(themeColour(name).slice(1), 16);
    bytes.set([rgb >> 16, rgb >> 8, rgb], 4 * shade);
  }
  return new Uint32Array(bytes.buffer);
}

export class Surface {
  /** @param {HTMLCanvasElement} canvas @param {() => void} draw */
  constructor(canvas, draw) {
    this.canvas = canvas;
    this.context = contextOf(canvas);
    this.backing = contextOf(document.createElement("canvas"));
    this.draw = draw;
    this.width = 1;
    this.height = 1;
    this.pending = false;
    new ResizeObserver(() => this.redraw()).observe(canvas);
    new MutationObserver(() => this.redraw()).observe(document.documentElement, {
      attributeFilter: ["data-theme"],
    });
  }

  /** At most once a frame, however many changes ask for it. */
  redraw() {
    if (this.pending) return;
    this.pending = true;
    requestAnimationFrame(() => {
      this.pending = false;
      this.clear();
      this.draw();
    });
  }

  clear() {
    const { canvas, context } = this;
    this.width = Math.max(canvas.clientWidth, 1);
    this.height = Math.max(canvas.clientHeight, 1);
    const width = Math.round(this.width * devicePixelRatio);
    const height = Math.round(this.height * devicePixelRatio);
    if (canvas.width !== width || canvas.height !== height)
      Object.assign(canvas, { width, height });
    context.setTransform(devicePixelRatio, 0, 0, devicePixelRatio, 0, 0);
    context.clearRect(0, 0, this.width, this.height);
    context.font = `11px ${themeColour("mono")}`;
    context.textBaseline = "middle";
  }

  /** @param {ImageData} image one pixel a CSS pixel */
  putImage(image) {
    const { canvas } = this.backing;
    if (canvas.width !== image.width || canvas.height !== image.height)
      Object.assign(canvas, { width: image.width, height: image.height });
    this.backing.putImageData(image, 0, 0);
    this.context.imageSmoothingEnabled = false;
    this.context.drawImage(canvas, 0, 0);
  }

  /** @param {MouseEvent} event */
  pointOf(event) {
    const box = this.canvas.getBoundingClientRect();
    return { x: event.clientX - box.left, y: event.clientY - box.top };
  }
}
