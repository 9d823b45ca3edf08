/* Drags, wheel turns and tooltips on a canvas, in the terms of the timeline. */

import { byId } from "../base/dom.js";

/**
 * @typedef {object} Drag
 * @property {(x: number) => void} move
 * @property {(x: number) => void} [end]
 */

const CLICK_SLACK = 4;

/**
 * @param {import("./surface.js").Surface} surface
 * @param {(x: number, event: PointerEvent) => Drag} begin
 * @param {(event: MouseEvent) => void} click for a press that did not move, and is not the second
 *   of a double click: the first may have moved the lanes
 */
export function onDrag(surface, begin, click) {
  const { canvas } = surface;
  /** @type {Drag | null} */
  let drag = null;
  canvas.addEventListener("click", (event) => !drag && event.detail < 2 && click(event));
  canvas.addEventListener("pointerdown", (down) => {
    if (down.button !== 0) return;
    const origin = surface.pointOf(down).x;
    const over = new AbortController();
    const options = { signal: over.signal };
    drag = null;
    /** @param {PointerEvent} event */
    const move = (event) => {
      const { x } = surface.pointOf(event);
      if (!drag && Math.abs(x - origin) > CLICK_SLACK) drag = begin(origin, down);
      drag?.move(x);
    };
    /** @param {PointerEvent} event */
    const release = (event) => {
      over.abort();
      drag?.end?.(surface.pointOf(event).x);
    };
    canvas.setPointerCapture(down.pointerId);
    canvas.addEventListener("pointermove", move, options);
    canvas.addEventListener("pointerup", release, options);
    canvas.addEventListener("pointercancel", release, options);
  });
}

/**
 * Ctrl and the wheel, or a pinch, zooms; a sideways turn pans; the plain wheel still scrolls.
 * @param {import("./surface.js").Surface} surface
 * @param {import("../model/store.js").Store} store
 * @param {(x: number) => number} timeAt
 */
export function onWheel(surface, store, timeAt) {
  /** @param {WheelEvent} event */
  const turn = (event) => {
    const pixelsPerUnit = event.deltaMode === WheelEvent.DOM_DELTA_PIXEL ? 1 : 30;
    const sideways = event.shiftKey || Math.abs(event.deltaX) > Math.abs(event.deltaY);
    if (event.ctrlKey || event.metaKey) {
      // A pinch comes in small steps and a wheel in large ones.
      const steps = Math.max(Math.min(event.deltaY * pixelsPerUnit, 30), -30);
      store.zoomRange(Math.exp(steps / 100), timeAt(surface.pointOf(event).x));
    } else if (sideways) {
      store.pan(((event.deltaX || event.deltaY) * pixelsPerUnit * store.span) / surface.width);
    } else {
      return;
    }
    event.preventDefault();
  };
  surface.canvas.addEventListener("wheel", turn, { passive: false });
}

/**
 * @param {import("./surface.js").Surface} surface
 * @param {(event: MouseEvent) => string | undefined} describe what is under the pointer
 */
export function onHover({ canvas }, describe) {
  const tooltip = byId("tooltip", HTMLElement);
  canvas.addEventListener("pointermove", (event) => {
    tooltip.textContent = (!event.buttons && describe(event)) || "";
    tooltip.hidden = !tooltip.textContent;
    const { clientWidth, clientHeight } = document.documentElement;
    const x = Math.min(event.clientX + 12, clientWidth - tooltip.offsetWidth - 8);
    const fitsBelow = event.clientY + 18 + tooltip.offsetHeight < clientHeight;
    const y = event.clientY + (fitsBelow ? 18 : -tooltip.offsetHeight - 10);
    tooltip.style.translate = `${x}px ${y}px`;
  });
  for (const type of ["pointerleave", "pointerdown", "wheel"])
    canvas.addEventListener(type, () => (tooltip.hidden = true), { passive: true });
}

/**
 * On a canvas that shows the whole recording: drags out a range, or moves the one in sight.
 * @param {import("./surface.js").Surface} surface
 * @param {import("../model/store.js").Store} store
 * @param {number} origin
 * @returns {Drag}
 */
export function dragInWhole(surface, store, origin) {
  /** @param {number} x */
  const timeAt = (x) => Math.min(Math.max(x / surface.width, 0), 1) * store.whole;
  const { from, to } = store.view;
  const start = timeAt(origin);
  const grabs = store.span < store.whole && start > from && start < to;
  return {
    move(x) {
      const now = timeAt(x);
      if (grabs) store.move(store.range(from + now - start, to + now - start));
      else store.move(store.range(Math.min(start, now), Math.max(start, now)));
    },
  };
}
