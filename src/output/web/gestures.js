/* Drags and wheel turns on a canvas, in the terms of the timeline. */

/**
 * @typedef {object} Drag
 * @property {(x: number) => void} move
 * @property {(x: number) => void} [end]
 */

const CLICK_SLACK = 4;

/**
 * @param {import("./surface.js").Surface} surface
 * @param {(x: number, event: PointerEvent) => Drag} begin
 * @param {(event: PointerEvent) => void} click for a press that did not move
 */
export function onDrag(surface, begin, click) {
  const { canvas } = surface;
  canvas.addEventListener("pointerdown", (down) => {
    if (down.button !== 0) return;
    const origin = surface.pointOf(down).x;
    const over = new AbortController();
    const options = { signal: over.signal };
    /** @type {Drag | null} */
    let drag = null;
    /** @param {PointerEvent} event */
    const move = (event) => {
      const { x } = surface.pointOf(event);
      if (!drag && Math.abs(x - origin) > CLICK_SLACK) drag = begin(origin, down);
      drag?.move(x);
    };
    /** @param {PointerEvent} event */
    const release = (event) => {
      over.abort();
      if (drag) drag.end?.(surface.pointOf(event).x);
      else if (event.type === "pointerup") click(event);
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
 * @param {import("./page_state.js").PageState} state
 * @param {(x: number) => number} timeAt
 */
export function onWheel(surface, state, timeAt) {
  /** @param {WheelEvent} event */
  const turn = (event) => {
    const pixelsPerUnit = event.deltaMode === WheelEvent.DOM_DELTA_PIXEL ? 1 : 30;
    const sideways = event.shiftKey || Math.abs(event.deltaX) > Math.abs(event.deltaY);
    if (event.ctrlKey || event.metaKey) {
      // A pinch comes in small steps and a wheel in large ones.
      const steps = Math.max(Math.min(event.deltaY * pixelsPerUnit, 30), -30);
      state.zoomRange(Math.exp(steps / 100), timeAt(surface.pointOf(event).x));
    } else if (sideways) {
      state.pan(((event.deltaX || event.deltaY) * pixelsPerUnit * state.span) / surface.width);
    } else {
      return;
    }
    event.preventDefault();
  };
  surface.canvas.addEventListener("wheel", turn, { passive: false });
}
