/* The flame graph of the range in sight and the selected threads, with its totals. */

import { byId } from "./dom.js";
import { FlameView } from "./flame_view.js";
import { formatDuration, formatPlural } from "./format.js";
import { RangeSum } from "./range_sum.js";
import { STATE_NAMES, sumOfStates } from "./states.js";

/* The graph waits for the timeline to come to rest, so that it never slows a pan. */
const SETTLE_MS = 200;
const MOST_FRAMES = 4000;
/* With more names than this, each would be a sliver, so the graph starts without them. */
const MOST_THREAD_NAMES = 50;

export class FlamePanel {
  /** @param {import("./page_state.js").PageState} state @param {import("./rows.js").Rows} rows */
  constructor(state, rows) {
    const { facts } = state.recording;
    this.state = state;
    this.rows = rows;
    this.timer = 0;
    this.height = 0;
    this.picture = byId("flame", SVGElement);
    this.stateBoxes = STATE_NAMES.map((name) => byId(`show-${name}`, HTMLInputElement));
    this.idleBox = byId("show-idle", HTMLInputElement);
    this.threadBox = byId("by-thread", HTMLInputElement);
    this.invertBox = byId("invert", HTMLInputElement);
    this.view = this.makeView();
    this.drawnWidth = 0;

    for (const [index, box] of this.stateBoxes.entries()) box.checked = facts.states[index];
    this.idleBox.checked = !facts.noIdle;
    const names = new Set(rows.listed().map(({ thread }) => thread.name));
    this.threadBox.checked = names.size <= MOST_THREAD_NAMES;
    this.invertBox.checked = facts.inverted;
    for (const box of [...this.stateBoxes, this.idleBox, this.threadBox, this.invertBox])
      box.addEventListener("change", () => this.update());
    byId("all-threads", HTMLElement).addEventListener("click", () => state.chooseLanes([]));
    byId("flame-reset", HTMLElement).addEventListener("click", () =>
      this.view.zoom(this.view.root),
    );
    this.picture.addEventListener("keydown", (event) => this.view.takeKey(event));
    new ResizeObserver(() => requestAnimationFrame(() => this.fitWidth())).observe(this.picture);
    state.listen(["threads", "rows"], () => this.update());
    state.listen(["range"], () => this.updateSoon());
    state.listen(["search"], () => this.view.search(state.matcher));
    this.update();
  }

  makeView() {
    const status = byId("flame-status", HTMLElement);
    const style = { unit: "", differential: false };
    return new FlameView(byId("frames", SVGElement), style, {
      width: () => (this.drawnWidth = this.picture.clientWidth),
      mostFrames: MOST_FRAMES,
      describe: (text) => (status.textContent = text),
      drawn: (view, height) => {
        // Never shrinking keeps the page from jumping under the pointer.
        this.picture.style.minHeight = `${(this.height = Math.max(height, this.height))}px`;
        byId("flame-empty", HTMLElement).hidden = view.root.size > 0;
        byId("flame-reset", HTMLElement).hidden = view.zoomed === view.root;
        const leftOut =
          view.leftOut && `${formatPlural(view.leftOut, "frame")} left out until you zoom in`;
        byId("flame-remark", HTMLElement).textContent = [leftOut, view.describeMatches()]
          .filter(Boolean)
          .join(" · ");
      },
    });
  }

  fitWidth() {
    if (this.drawnWidth !== this.picture.clientWidth) this.view.draw();
  }

  updateSoon() {
    clearTimeout(this.timer);
    this.picture.setAttribute("aria-busy", "true");
    this.timer = setTimeout(() => this.update(), SETTLE_MS);
  }

  update() {
    const { recording, from, to, chosenLanes } = this.state;
    const lanes = chosenLanes.size ? [...chosenLanes] : this.rows.listed();
    const sum = new RangeSum(recording, from, to);
    for (const lane of lanes) sum.add(lane);
    const states = this.stateBoxes.map((box) => box.checked);
    const stacks = sum.stacks({
      states,
      idleWaits: this.idleBox.checked,
      threadNames: this.threadBox.checked,
    });
    clearTimeout(this.timer);
    this.view.show(stacks, { inverted: this.invertBox.checked, rootOnTop: true });
    this.showTotals(lanes.length, sum.totals);
    this.picture.setAttribute("aria-busy", "false");
  }

  /** @param {number} laneCount @param {number[]} totals */
  showTotals(laneCount, totals) {
    const chosen = this.state.chosenLanes.size > 0;
    const folded = chosen || this.rows.idleShown ? 0 : this.rows.idle.length;
    const threads = formatPlural(laneCount, chosen ? "selected thread" : "thread");
    const without = folded ? `, without ${formatPlural(folded, "idle thread")}` : "";
    const { span, whole, recording } = this.state;
    const estimated =
      span < whole && recording.blurs(span) ? "; stacks are estimates at this zoom" : "";
    byId("flame-scope", HTMLElement).textContent =
      `${formatDuration(sumOfStates(totals))} of thread time in ${threads}${without}${estimated}`;
    byId("all-threads", HTMLElement).hidden = !chosen;
    for (const [state, name] of STATE_NAMES.entries()) {
      const total = byId(`total-${name}`, HTMLDataElement);
      total.value = String(Math.round(totals[state]));
      total.textContent = formatDuration(totals[state]);
    }
  }
}
