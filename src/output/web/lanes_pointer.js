/* The mouse on the lanes: hover, pick, pan, and dragging out a range. */

import { describeSlice } from "./details.js";
import { byId } from "./dom.js";
import { onDrag, onWheel } from "./gestures.js";
import { FOLD } from "./rows.js";

/** @typedef {import("./lanes_view.js").LanesView} PointedView */

/**
 * Where several waits share the pixel, the longest is meant.
 * @param {PointedView} view
 * @param {MouseEvent} event
 */
function pickAt(view, event) {
  const { x, y } = view.surface.pointOf(event);
  const lane = view.itemAt(y);
  if (!lane || lane === FOLD) return null;
  const slice = lane.bestSlice(view.timeAt(x - 0.5), view.timeAt(x + 0.5));
  return slice < 0 ? null : { lane, slice };
}

/** @param {PointedView} view @param {number} origin @returns {import("./gestures.js").Drag} */
function dragOutRange(view, origin) {
  /** @param {number} x @returns {[number, number]} */
  const bandTo = (x) => [
    Math.max(Math.min(origin, x), 0),
    Math.min(Math.max(origin, x), view.surface.width),
  ];
  return {
    move(x) {
      view.band = bandTo(x);
      view.surface.redraw();
    },
    end(x) {
      const [left, right] = bandTo(x);
      view.band = null;
      view.surface.redraw();
      view.state.setRange(view.timeAt(left), view.timeAt(right));
    },
  };
}

/** @param {PointedView} view @param {number} origin @returns {import("./gestures.js").Drag} */
function dragToPan(view, origin) {
  const grabbed = view.timeAt(origin);
  return { move: (x) => view.state.pan(grabbed - view.timeAt(x)) };
}

/** @param {PointedView} view */
function addTooltip(view) {
  const tooltip = byId("tooltip", HTMLElement);
  const { canvas } = view.surface;
  canvas.addEventListener("pointermove", (event) => {
    const picked = event.buttons ? null : pickAt(view, event);
    tooltip.hidden = !picked;
    if (!picked) return;
    tooltip.textContent = describeSlice(view.state.recording, picked);
    const room = document.documentElement.clientWidth - tooltip.offsetWidth - 8;
    tooltip.style.translate = `${Math.min(event.clientX + 12, room)}px ${event.clientY + 18}px`;
  });
  canvas.addEventListener("pointerleave", () => (tooltip.hidden = true));
  view.state.listen(["range", "pick"], () => (tooltip.hidden = true));
}

/** @param {PointedView} view */
export function followPointer(view) {
  const { state, surface, rows } = view;
  addTooltip(view);
  onWheel(surface, state, (x) => view.timeAt(x));
  onDrag(
    surface,
    (origin, event) => (event.shiftKey ? dragOutRange : dragToPan)(view, origin),
    (event) => {
      if (view.itemAt(surface.pointOf(event).y) === FOLD)
        rows.change({ idleShown: !rows.idleShown });
      else state.pick(pickAt(view, event));
    },
  );
  surface.canvas.addEventListener("dblclick", () => state.framePick());
}
