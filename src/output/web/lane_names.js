/* The column of thread names, which selects threads. Only the rows in sight exist. */

import { byId, htmlElement } from "./dom.js";
import { formatPlural } from "./format.js";
import { FOLD } from "./rows.js";

export class LaneNames {
  /** @param {import("./page_state.js").PageState} state @param {import("./rows.js").Rows} rows */
  constructor(state, rows) {
    this.state = state;
    this.rows = rows;
    this.column = byId("names", HTMLElement);
    /** @type {Map<import("./lane.js").Lane | typeof FOLD, HTMLButtonElement>} */
    this.buttons = new Map();
    /** @type {import("./lane.js").Lane | null} */
    this.lastClicked = null;
  }

  /** @param {import("./lane.js").Lane} lane @param {MouseEvent} event */
  choose(lane, event) {
    const { items } = this.rows;
    const { chosenLanes } = this.state;
    const anchor = this.lastClicked ? items.indexOf(this.lastClicked) : -1;
    if (event.shiftKey && anchor >= 0) {
      const [first, last] = [anchor, items.indexOf(lane)].sort((a, b) => a - b);
      const between = items.slice(first, last + 1).filter((item) => item !== FOLD);
      this.state.chooseLanes([...chosenLanes, ...between]);
    } else {
      this.state.toggleLane(lane);
    }
    this.lastClicked = lane;
  }

  /** @param {import("./lane.js").Lane | typeof FOLD} item */
  makeButton(item) {
    const button = htmlElement("button", "row");
    if (item === FOLD) {
      button.id = "fold";
      button.addEventListener("click", () => this.rows.change({ idleShown: !this.rows.idleShown }));
      return button;
    }
    const { name, pid, tid, selected } = item.thread;
    button.append(htmlElement("span", "name", name), htmlElement("span", "tid", String(tid)));
    button.title = `${name}: thread ${tid} of process ${pid}`;
    button.disabled = !selected;
    button.addEventListener("click", (event) => this.choose(item, event));
    return button;
  }

  /**
   * Buttons that stay in sight are kept, and so is the keyboard's focus on them.
   * @param {number} first
   * @param {number} last past the end
   */
  show(first, last) {
    const items = this.rows.items.slice(first, last);
    for (const [item, button] of this.buttons) {
      if (items.includes(item)) continue;
      button.remove();
      this.buttons.delete(item);
    }
    for (const [at, item] of items.entries()) {
      const button = this.buttons.get(item) ?? this.makeButton(item);
      this.buttons.set(item, button);
      if (this.column.children[at] !== button)
        this.column.insertBefore(button, this.column.children[at] ?? null);
      button.style.top = `calc(${first + at} * var(--row))`;
      if (item === FOLD) {
        button.textContent = formatPlural(this.rows.idle.length, "idle thread");
        button.setAttribute("aria-expanded", String(this.rows.idleShown));
      } else {
        button.setAttribute("aria-pressed", String(this.state.chosenLanes.has(item)));
        button.classList.toggle("match", Boolean(this.state.matcher?.(item.thread.name)));
      }
    }
  }
}
