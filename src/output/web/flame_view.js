/* An interactive flame graph inside an SVG group: zoom, search and the keyboard. */

import { isShortcut } from "./dom.js";
import { describeFrame, drawFrame, formatWeight, FRAME_HEIGHT } from "./flame_frame.js";
import { buildFlameTree } from "./flame_tree.js";
import { formatShare } from "./format.js";

/** @typedef {import("./flame_tree.js").FlameNode} ViewedNode */
/** @typedef {{node: ViewedNode, x: number, width: number}} PlacedFrame */

/**
 * @typedef {object} FlameHost
 * @property {() => number} width
 * @property {number} mostFrames to draw at once; the widest are chosen
 * @property {(view: FlameView, height: number) => void} drawn
 * @property {(text: string) => void} describe
 */

const NARROWEST_FRAME = 0.5;

export class FlameView {
  /**
   * @param {SVGElement} group
   * @param {import("./flame_frame.js").FlameStyle} style
   * @param {FlameHost} host
   */
  constructor(group, style, host) {
    this.group = group;
    this.style = style;
    this.host = host;
    this.root = buildFlameTree([], false);
    this.zoomed = this.root;
    this.cursor = this.root;
    this.rootOnTop = false;
    this.leftOut = 0;
    /** @type {import("./matcher.js").Matcher | null} */
    this.matcher = null;
    /** @type {Map<Element, ViewedNode>} */
    this.nodes = new Map();
    /** @type {Map<ViewedNode, Element>} */
    this.elements = new Map();

    group.addEventListener("click", (event) => {
      const node = this.nodeAt(event);
      if (node) this.zoom(node);
    });
    group.addEventListener("pointerover", (event) => this.describe(this.nodeAt(event)));
    group.addEventListener("pointerleave", () => this.describe(undefined));
  }

  /**
   * Stays zoomed on the same frame, as far as the new stacks have it.
   * @param {import("./flame_tree.js").FlameStack[]} stacks
   * @param {{inverted: boolean, rootOnTop: boolean}} shape
   */
  show(stacks, { inverted, rootOnTop }) {
    const wanted = inverted === this.root.inverted ? this.zoomed.lineage().slice(1) : [];
    this.root = buildFlameTree(stacks, inverted);
    this.rootOnTop = rootOnTop;
    let node = this.root;
    for (const { label } of wanted) {
      const child = node.children().find((candidate) => candidate.label === label);
      if (!child) break;
      node = child;
    }
    this.zoom(node);
  }

  /** @param {ViewedNode} node */
  zoom(node) {
    this.zoomed = this.cursor = node;
    this.draw();
  }

  /** @param {import("./matcher.js").Matcher | null} matcher */
  search(matcher) {
    this.matcher = matcher;
    this.draw();
  }

  /** Counts frames too narrow to draw, and a stack once however often it matches. */
  describeMatches() {
    if (!this.matcher) return "";
    const size = this.root.matchedSize(this.matcher);
    if (!size) return "No frame matches";
    return `Matched ${formatWeight(size, this.style)}, ${formatShare(size, this.root.size)}`;
  }

  /** @param {Event} event */
  nodeAt({ target }) {
    const frame = target instanceof Element ? target.closest(".frame") : null;
    return frame ? this.nodes.get(frame) : undefined;
  }

  /** @param {ViewedNode | undefined} node */
  describe(node) {
    this.host.describe(node ? describeFrame(node, this.root.size, this.style) : "");
  }

  /** @returns {PlacedFrame[]} */
  place() {
    if (!this.root.size) return [];
    const width = this.host.width();
    const scale = width / this.zoomed.size;
    const placed = this.zoomed.lineage().map((node) => ({ node, x: 0, width }));
    for (let next = placed.length - 1; next < placed.length; next++) {
      let { x } = placed[next];
      for (const node of placed[next].node.children()) {
        if (node.size * scale >= NARROWEST_FRAME)
          placed.push({ node, x, width: node.size * scale });
        x += node.size * scale;
      }
    }
    return placed;
  }

  /**
   * A frame is never wider than its parent and comes after it, so none is kept without its parent.
   * @param {PlacedFrame[]} placed
   */
  keepWidest(placed) {
    const most = this.host.mostFrames + this.zoomed.depth;
    this.leftOut = Math.max(placed.length - most, 0);
    if (!this.leftOut) return placed;
    const kept = new Set([...placed].sort((a, b) => b.node.size - a.node.size).slice(0, most));
    return placed.filter((frame) => kept.has(frame));
  }

  draw() {
    const placed = this.keepWidest(this.place());
    const rows = placed.length ? placed[placed.length - 1].node.depth + 1 : 0;
    const frames = document.createDocumentFragment();
    this.nodes.clear();
    this.elements.clear();
    for (const { node, x, width } of placed) {
      const y = (this.rootOnTop ? node.depth : rows - 1 - node.depth) * FRAME_HEIGHT;
      const frame = drawFrame(node, { x, y, width }, this.root.size, this.style);
      frame.classList.toggle("outside", node.depth < this.zoomed.depth);
      frame.classList.toggle("match", node !== this.root && Boolean(this.matcher?.(node.label)));
      frame.classList.toggle("cursor", node === this.cursor);
      this.nodes.set(frame, node);
      this.elements.set(node, frame);
      frames.append(frame);
    }
    this.group.classList.toggle("searching", Boolean(this.matcher));
    this.group.replaceChildren(frames);
    this.host.drawn(this, rows * FRAME_HEIGHT);
  }

  /** @param {ViewedNode | null | undefined} node */
  moveCursor(node) {
    const element = node && this.elements.get(node);
    if (!element) return;
    this.elements.get(this.cursor)?.classList.remove("cursor");
    this.cursor = node;
    element.classList.add("cursor");
    element.scrollIntoView({ block: "nearest" });
    this.describe(node);
  }

  /** @param {number} step */
  neighbour(step) {
    const row = [...this.elements.keys()].filter((node) => node.depth === this.cursor.depth);
    return row[row.indexOf(this.cursor) + step];
  }

  widestChild() {
    const shown = this.cursor.children().filter((node) => this.elements.has(node));
    return shown.sort((a, b) => b.size - a.size)[0];
  }

  /** @param {KeyboardEvent} event */
  takeKey(event) {
    /** @type {Record<string, (() => void) | undefined>} */
    const actions = {
      [this.rootOnTop ? "ArrowUp" : "ArrowDown"]: () => this.moveCursor(this.cursor.parent),
      [this.rootOnTop ? "ArrowDown" : "ArrowUp"]: () => this.moveCursor(this.widestChild()),
      ArrowLeft: () => this.moveCursor(this.neighbour(-1)),
      ArrowRight: () => this.moveCursor(this.neighbour(1)),
      Enter: () => this.zoom(this.cursor),
      Escape: this.zoomed === this.root ? undefined : () => this.zoom(this.root),
    };
    const action = actions[event.key];
    if (!action || !isShortcut(event)) return;
    event.preventDefault();
    event.stopPropagation();
    this.group.classList.add("keyboard");
    action();
  }
}
