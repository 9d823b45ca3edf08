/* The stacks of the flame graph, from shares of time or from the steps of a request. */

import { stateLabel, termsOf } from "./recording.js";

/** @typedef {import("./recording.js").Recording} GraphedRecording */
/** @typedef {import("./store.js").View} GraphedView */
/** @typedef {import("../base/matcher.js").Matcher | null} GraphMatcher */

/**
 * A match that no frame shows, such as an object, gets a frame. So the marked width is the total.
 * @param {GraphedRecording} recording
 * @param {string[]} roots
 * @param {import("./range_sum.js").Share} share
 * @param {GraphMatcher} matcher
 * @returns {import("../flame/flame_tree.js").FlameStack}
 */
function stackOf(recording, roots, { cause, state, ns }, matcher) {
  const frames = cause.stack ? recording.frames(cause.stack) : [recording.facts.unsampled];
  const labels = [...roots, ...frames.reverse(), stateLabel(cause, state)];
  const term = matcher && !labels.some(matcher) && termsOf(cause, state).find(matcher);
  if (term) labels.splice(-1, 0, term);
  return { labels, state, weight: ns, before: 0 };
}

/**
 * @param {GraphedRecording} recording
 * @param {import("./range_sum.js").Share[]} shares
 * @param {GraphedView} view
 * @param {GraphMatcher} matcher
 */
export function stacksOfShares(recording, shares, { states, idleWaits, byThread }, matcher) {
  return shares
    .filter(({ cause, state }) => states[state] && (idleWaits || !cause.idle))
    .map((share) => stackOf(recording, byThread ? [share.cause.name] : [], share, matcher));
}

/**
 * Threads have no frames here, or their names no numbers, since any of a pool may take a request.
 * @param {GraphedRecording} recording
 * @param {import("./requests.js").RequestStep} step
 * @param {GraphMatcher} matcher
 */
function stackOfStep(recording, step, matcher) {
  const { spent, state, ns, cause, waiter } = step;
  const roots = [`[${spent}]`];
  if (cause === recording.causes[0]) return { labels: roots, state, weight: ns, before: 0 };
  if (waiter) {
    const frames = recording.frames(waiter.stack).filter((label) => !label.endsWith("_[k]"));
    roots.push(...frames.reverse(), `[waiting for ${cause.comm.replace(/\d+/g, "*")}]`);
  }
  return stackOf(recording, roots, step, matcher);
}

/**
 * Equal stacks become one, since a frame is as wide as the larger side of each.
 * @param {GraphedRecording} recording
 * @param {{before: import("./requests.js").RequestStep[], weight: import("./requests.js").RequestStep[]}} sides
 * @param {GraphedView} view
 * @param {GraphMatcher} matcher
 */
export function stacksOfSteps(recording, sides, { states }, matcher) {
  /** @type {Map<string, import("../flame/flame_tree.js").FlameStack>} */
  const stacks = new Map();
  for (const side of /** @type {const} */ (["before", "weight"])) {
    for (const step of sides[side].filter(({ state }) => states[state] ?? true)) {
      const made = stackOfStep(recording, step, matcher);
      const key = made.labels.join("\n");
      const stack = stacks.get(key) ?? { ...made, weight: 0 };
      stack[side] += step.ns;
      stacks.set(key, stack);
    }
  }
  return [...stacks.values()];
}
