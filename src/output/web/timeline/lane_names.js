/* The column of thread names, which selects threads. Only the rows in sight exist. */

import { byId, htmlElement } from "../base/dom.js";
import { formatPlural } from "../base/format.js";
import { FOLD } from "../model/rows.js";
import { nameThread } from "../model/wording.js";

/** @typedef {import("../model/lane.js").Lane} NamedLane */

export class LaneNames {
  /** @param {import("../model/store.js").Store} store */
  constructor(store) {
    this.store = store;
    this.column = byId("names", HTMLElement);
    /** @type {Map<NamedLane | typeof FOLD, HTMLButtonElement>} */
    this.buttons = new Map();
    /** @type {NamedLane | null} */
    this.lastClicked = null;
  }

  /** @param {NamedLane} lane @param {MouseEvent} event */
  choose(lane, event) {
    const { rows, view } = this.store;
    const anchor = this.lastClicked ? rows.indexOf(this.lastClicked) : -1;
    if (event.shiftKey && anchor >= 0) {
      const [first, last] = [anchor, rows.indexOf(lane)].sort((a, b) => a - b);
      const between = rows.slice(first, last + 1).filter((row) => row !== FOLD);
      this.store.change({ threads: [...new Set([...view.threads, ...between])] });
    } else {
      this.store.toggleLane(lane);
    }
    this.lastClicked = lane;
  }

  /** @param {NamedLane | typeof FOLD} row */
  makeButton(row) {
    const { store } = this;
    const button = htmlElement("button", "row");
    if (row === FOLD) {
      button.id = "fold";
      button.addEventListener("click", () =>
        store.change({ idleThreads: !store.view.idleThreads }),
      );
      return button;
    }
    const { name, comm, process, pid, tid, goroutine, selected } = row.thread;
    const id = goroutine === undefined ? String(tid) : row.key;
    button.append(htmlElement("span", "name", name), htmlElement("span", "tid", id));
    button.title = `${nameThread(row, comm)} of process ${pid}${process && `, ${process}`}`;
    button.disabled = !selected;
    button.addEventListener("click", (event) => this.choose(row, event));
    return button;
  }

  /**
   * Buttons that stay in sight are kept, and so is the keyboard's focus on them.
   * @param {number} first
   * @param {number} last past the end
   */
  show(first, last) {
    const { view, listing, matcher } = this.store;
    const rows = this.store.rows.slice(first, last);
    for (const [row, button] of this.buttons) {
      if (rows.includes(row)) continue;
      button.remove();
      this.buttons.delete(row);
    }
    for (const [at, row] of rows.entries()) {
      const button = this.buttons.get(row) ?? this.makeButton(row);
      this.buttons.set(row, button);
      if (this.column.children[at] !== button)
        this.column.insertBefore(button, this.column.children[at] ?? null);
      button.style.top = `calc(${first + at} * var(--row))`;
      if (row === FOLD) {
        button.textContent = listing.idleCount
          ? formatPlural(listing.idleCount, "idle thread")
          : formatPlural(listing.absentCount, "other thread");
        button.disabled = !listing.idleCount;
        button.setAttribute("aria-expanded", String(view.idleThreads));
      } else {
        button.setAttribute("aria-pressed", String(view.threads.includes(row)));
        button.classList.toggle("match", Boolean(matcher?.(row.thread.name)));
        button.classList.toggle("uncounted", !listing.scope.some(({ lane }) => lane === row));
      }
    }
  }
}
