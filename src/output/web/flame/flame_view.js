/* An interactive flame graph inside an SVG group. It draws what its host chooses, and tells the host
 * where the user wants to zoom. */

import { isShortcut } from "../base/dom.js";
import { formatShare } from "../base/format.js";
import {
  describeChange,
  describeFrame,
  drawFrame,
  formatWeight,
  FRAME_HEIGHT,
} from "./flame_frame.js";
import { buildFlameTree } from "./flame_tree.js";

/** @typedef {import("./flame_tree.js").FlameNode} ViewedNode */
/** @typedef {{node: ViewedNode, x: number, width: number}} PlacedFrame */

/**
 * @typedef {object} FlameChoices
 * @property {import("./flame_tree.js").FlameStack[]} stacks
 * @property {import("./flame_frame.js").FlameStyle} style
 * @property {boolean} inverted
 * @property {boolean} rootOnTop
 * @property {string[]} zoom the labels that lead to the frame that fills the width
 * @property {import("../base/matcher.js").Matcher | null} matcher
 */

/**
 * @typedef {object} FlameHost
 * @property {() => number} width
 * @property {number} mostFrames to draw at once; the widest are chosen
 * @property {(zoom: string[]) => void} zoom
 * @property {(view: FlameView, height: number) => void} drawn
 * @property {(frame: Element) => void} reveal scrolls it into sight
 * @property {(text: string) => void} describe
 */

const NARROWEST_FRAME = 0.5;

export class FlameView {
  /** @param {SVGElement} group @param {FlameHost} host */
  constructor(group, host) {
    this.group = group;
    this.host = host;
    /** @type {FlameChoices} */
    this.choices = {
      stacks: [],
      style: { unit: "", sides: [] },
      inverted: false,
      rootOnTop: false,
      zoom: [],
      matcher: null,
    };
    this.root = buildFlameTree([], false);
    this.zoomed = this.root;
    this.cursor = this.root;
    this.leftOut = 0;
    /** @type {Map<Element, ViewedNode>} */
    this.nodes = new Map();
    /** @type {Map<ViewedNode, Element>} */
    this.elements = new Map();

    group.addEventListener("click", (event) => {
      const node = this.nodeAt(event);
      if (node) host.zoom(node.path());
    });
    group.addEventListener("pointerover", (event) => this.describe(this.nodeAt(event)));
    group.addEventListener("pointerleave", () => this.describe(undefined));
  }

  /** @param {FlameChoices} choices */
  show(choices) {
    if (choices.stacks !== this.choices.stacks || choices.inverted !== this.choices.inverted)
      this.root = buildFlameTree(choices.stacks, choices.inverted);
    this.choices = choices;
    this.zoomed = this.cursor = this.root.follow(choices.zoom);
    this.draw();
  }

  /** Counts frames too narrow to draw, and a stack once however often it matches. Empty if none. */
  describeMatches() {
    const { stacks, matcher, style } = this.choices;
    if (!matcher) return "";
    const found = buildFlameTree(
      stacks.filter(({ labels }) => labels.some(matcher)),
      false,
    );
    if (!found.size) return "";
    if (style.sides.length) return `Matched ${describeChange(found, style)}`;
    return `Matched ${formatWeight(found.size, style)}, ${formatShare(found.size, this.root.size)}`;
  }

  /** @param {Event} event */
  nodeAt({ target }) {
    const frame = target instanceof Element ? target.closest(".frame") : null;
    return frame ? this.nodes.get(frame) : undefined;
  }

  /** @param {ViewedNode | undefined} node */
  describe(node) {
    this.host.describe(node ? describeFrame(node, this.root.size, this.choices.style) : "");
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
    const { style, rootOnTop, matcher } = this.choices;
    const placed = this.keepWidest(this.place());
    const rows = placed.length ? placed[placed.length - 1].node.depth + 1 : 0;
    const frames = document.createDocumentFragment();
    this.nodes.clear();
    this.elements.clear();
    for (const { node, x, width } of placed) {
      const y = (rootOnTop ? node.depth : rows - 1 - node.depth) * FRAME_HEIGHT;
      const match = node !== this.root && Boolean(matcher?.(node.label));
      const faded = matcher ? !match : node.depth < this.zoomed.depth;
      const frame = drawFrame(node, { x, y, width, faded }, this.root.size, style);
      frame.classList.toggle("match", match);
      frame.classList.toggle("cursor", node === this.cursor);
      this.nodes.set(frame, node);
      this.elements.set(node, frame);
      frames.append(frame);
    }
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
    this.host.reveal(element);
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
    const { rootOnTop } = this.choices;
    /** @type {Record<string, (() => void) | undefined>} */
    const actions = {
      [rootOnTop ? "ArrowUp" : "ArrowDown"]: () => this.moveCursor(this.cursor.parent),
      [rootOnTop ? "ArrowDown" : "ArrowUp"]: () => this.moveCursor(this.widestChild()),
      ArrowLeft: () => this.moveCursor(this.neighbour(-1)),
      ArrowRight: () => this.moveCursor(this.neighbour(1)),
      Enter: () => this.host.zoom(this.cursor.path()),
    };
    const action = actions[event.key];
    if (!action || !isShortcut(event)) return;
    event.preventDefault();
    event.stopPropagation();
    this.group.classList.add("keyboard");
    action();
  }
}
