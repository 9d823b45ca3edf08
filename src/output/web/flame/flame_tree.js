/* Stacks as a tree that grows only where somebody looks, so that a redraw costs what it shows. */

import { BLOCKED, RUNNABLE } from "../base/states.js";

/**
 * @typedef {object} FlameStack
 * @property {string[]} labels from the thread's name to the state
 * @property {number} state
 * @property {number} weight
 * @property {number} before its weight in the earlier recording of a diff, else 0
 */

export class FlameNode {
  /**
   * @param {string} label
   * @param {FlameNode | null} parent
   * @param {boolean} inverted
   */
  constructor(label, parent, inverted) {
    this.label = label;
    this.parent = parent;
    this.inverted = inverted;
    /** @type {number} */
    this.depth = parent ? parent.depth + 1 : 0;
    /** @type {FlameStack[]} */
    this.stacks = [];
    this.weight = 0;
    this.before = 0;
    /** Each stack counts with the larger of its weights, so what vanished in a diff still shows. */
    this.size = 0;
    this.sizeByState = [0, 0, 0, 0];
    /** @type {FlameNode[] | null} */
    this.grown = null;
  }

  /** @param {FlameStack} stack */
  add(stack) {
    const size = Math.max(stack.weight, stack.before);
    this.stacks.push(stack);
    this.weight += stack.weight;
    this.before += stack.before;
    this.size += size;
    this.sizeByState[stack.state] += size;
  }

  /** From 0, all on a CPU, to 4, all blocked. Coarse, so that noise does not reorder frames. */
  stateRank() {
    return Math.round((2 * this.sizeByState[RUNNABLE] + 4 * this.sizeByState[BLOCKED]) / this.size);
  }

  /** In order of state, so that their colours line up with this frame's, and then of name. */
  children() {
    if (this.grown) return this.grown;
    /** @type {Map<string, FlameNode>} */
    const byLabel = new Map();
    for (const stack of this.stacks) {
      const { labels } = stack;
      if (labels.length <= this.depth) continue;
      const label = labels[this.inverted ? labels.length - 1 - this.depth : this.depth];
      let child = byLabel.get(label);
      if (!child) byLabel.set(label, (child = new FlameNode(label, this, this.inverted)));
      child.add(stack);
    }
    this.grown = [...byLabel.values()].sort(
      (a, b) => a.stateRank() - b.stateRank() || (a.label < b.label ? -1 : 1),
    );
    return this.grown;
  }

  /** The root first, this one last. */
  lineage() {
    /** @type {FlameNode[]} */
    const nodes = [this];
    for (let node = this.parent; node; node = node.parent) nodes.push(node);
    return nodes.reverse();
  }

  /** The labels that lead from the root to this frame. */
  path() {
    return this.lineage()
      .slice(1)
      .map(({ label }) => label);
  }

  /**
   * The frame that the labels lead to, as far as there is one.
   * @param {string[]} labels
   */
  follow(labels) {
    /** @type {FlameNode} */
    let node = this;
    for (const label of labels) {
      const child = node.children().find((candidate) => candidate.label === label);
      if (!child) break;
      node = child;
    }
    return node;
  }
}

/** @param {FlameStack[]} stacks @param {boolean} inverted */
export function buildFlameTree(stacks, inverted) {
  const root = new FlameNode("all", null, inverted);
  for (const stack of stacks) if (stack.weight || stack.before) root.add(stack);
  return root;
}
