/* The mouse on the lanes: hover, pick, pan, and dragging out a range. */

import { FOLD } from "../model/rows.js";
import { describePick } from "../model/wording.js";
import { onDrag, onHover, onWheel } from "./gestures.js";

/** @typedef {import("./lanes_view.js").LanesView} PointedView */

/**
 * Where several waits share the pixel, the longest is meant.
 * @param {PointedView} lanes
 * @param {MouseEvent} event
 */
function pickAt(lanes, event) {
  const { x, y } = lanes.surface.pointOf(event);
  const lane = lanes.rowAt(y);
  if (!lane || lane === FOLD) return null;
  const slice = lane.bestSlice(lanes.timeAt(x - 0.5), lanes.timeAt(x + 0.5));
  return slice < 0 ? null : lane.pick(slice);
}

/** @param {PointedView} lanes @param {number} origin @returns {import("./gestures.js").Drag} */
function dragOutRange(lanes, origin) {
  const { store, surface } = lanes;
  /** @param {number} x @returns {[number, number]} */
  const endsAt = (x) => [
    Math.max(Math.min(origin, x), 0),
    Math.min(Math.max(origin, x), surface.width),
  ];
  return {
    move(x) {
      lanes.dragged = endsAt(x);
      surface.redraw();
    },
    end(x) {
      const [left, right] = endsAt(x);
      lanes.dragged = null;
      store.change(store.range(lanes.timeAt(left), lanes.timeAt(right)));
    },
  };
}

/** @param {PointedView} lanes @param {number} origin @returns {import("./gestures.js").Drag} */
function dragToPan(lanes, origin) {
  const grabbed = lanes.timeAt(origin);
  return { move: (x) => lanes.store.pan(grabbed - lanes.timeAt(x)) };
}

/** @param {PointedView} lanes */
export function followPointer(lanes) {
  const { store, surface } = lanes;
  /** @type {import("../model/store.js").Pick | null} */
  let clicked = null;
  onHover(surface, (event) => {
    const pick = pickAt(lanes, event);
    return pick ? describePick(store.recording, pick) : undefined;
  });
  onWheel(surface, store, (x) => lanes.timeAt(x));
  onDrag(
    surface,
    (origin, event) => (event.shiftKey ? dragOutRange : dragToPan)(lanes, origin),
    (event) => {
      const onFold = lanes.rowAt(surface.pointOf(event).y) === FOLD;
      clicked = pickAt(lanes, event);
      store.change(onFold ? { idleThreads: !store.view.idleThreads } : { pick: clicked });
    },
  );
  surface.canvas.addEventListener("dblclick", () => clicked && store.change(store.framed(clicked)));
}
