/* What the side panel says of a request: its critical path, against that of a typical one. */

import { actionButton, byId, htmlElement } from "../base/dom.js";
import { formatCount, formatDuration, formatPlural } from "../base/format.js";
import { STATE_NAMES } from "../base/states.js";
import { nameThread } from "../model/wording.js";
import { describeDeed, SMALLEST_STEP_SHARE } from "./wait_details.js";
import { factList, linkButton, section, stackSection, startOf, whyCommand } from "./widgets.js";

/** @typedef {import("../model/store.js").Store} RequestStore */
/** @typedef {import("../model/requests.js").Request} ExplainedRequest */
/** @typedef {import("../model/requests.js").RequestStep} ExplainedStep */

const MOST_STEPS_A_KIND = 3;

/**
 * The next one of its endpoint, from the slowest down; without a request, the slowest.
 * @param {RequestStore} store
 * @param {number} step
 */
export function visitNextRequest(store, step) {
  const { pick } = store.view;
  if (pick?.kind !== "request")
    store.visit(store.recording.endpoints.find(({ requests }) => requests.length)?.requests[0]);
  else store.visit(pick.endpoint.requests[pick.endpoint.requests.indexOf(pick) + step]);
}

/**
 * Longest first.
 * @param {ExplainedStep[]} steps
 * @param {(step: ExplainedStep) => string} keyOf
 */
function groupSteps(steps, keyOf) {
  /** @type {Map<string, {key: string, ns: number, steps: ExplainedStep[]}>} */
  const groups = new Map();
  for (const step of steps) {
    const key = keyOf(step);
    const group = groups.get(key) ?? { key, ns: 0, steps: [] };
    group.ns += step.ns;
    group.steps.push(step);
    groups.set(key, group);
  }
  return [...groups.values()].sort((a, b) => b.ns - a.ns);
}

/** @param {ExplainedStep} step */
function describeStep({ cause, state, lane, waiter, holder }) {
  return [
    describeDeed(cause, STATE_NAMES[state]),
    waiter && `the request waited for ${describeDeed(waiter, "blocked")}`,
    holder && `likely holder: ${describeDeed(holder, "blocked")}`,
    !lane && "estimated from all of their waits",
  ]
    .filter(Boolean)
    .join("; ");
}

/** @param {number} ns */
function durationCell(ns) {
  const figure = Object.assign(htmlElement("data", "", ns ? formatDuration(ns) : "–"), {
    value: ns,
  });
  return htmlElement("td", "", figure);
}

/**
 * @param {RequestStore} store
 * @param {ExplainedRequest} request
 * @param {ExplainedStep[]} steps of one kind
 */
function stepRows(store, request, steps) {
  const known = steps.filter(({ cause }) => cause.name);
  return groupSteps(known, (step) => `${step.lane?.key} ${describeStep(step)}`)
    .filter(({ ns }) => ns >= SMALLEST_STEP_SHARE * request.ns)
    .slice(0, MOST_STEPS_A_KIND)
    .map(({ ns, steps: [step] }, at) => {
      const { lane, cause } = step;
      const told = at ? { ...step, waiter: undefined } : step;
      const slice = lane ? lane.bestSlice(request.from, request.to - 1) : -1;
      const who =
        slice < 0 ? cause.name : linkButton(cause.name, () => store.visit(lane?.pick(slice)));
      const text = htmlElement("td", "", who, `: ${describeStep(told)}`);
      return htmlElement("tr", `step ${STATE_NAMES[step.state]}`, text, durationCell(ns));
    });
}

/**
 * @param {RequestStore} store
 * @param {ExplainedRequest} request
 * @param {NonNullable<RequestStore["request"]>} path
 */
function comparisonTable(store, request, { steps, typical }) {
  const [own, usual] = [steps, typical].map((side) => groupSteps(side, ({ spent }) => spent));
  const heads = ["Time spent", "This one", "Typical"].map((text) => htmlElement("th", "", text));
  const rows = [...new Set([...own, ...usual].map(({ key }) => key))].flatMap((spent) => {
    const [mine, theirs] = [own, usual].map((groups) => groups.find(({ key }) => key === spent));
    const cells = [mine, theirs].map((group) => durationCell(group?.ns ?? 0));
    const major = (mine?.ns ?? 0) >= SMALLEST_STEP_SHARE * request.ns;
    return [
      htmlElement("tr", major ? "kind major" : "kind", htmlElement("td", "", spent), ...cells),
      ...stepRows(store, request, mine?.steps ?? []),
    ];
  });
  const totals = [request.ns, request.endpoint.typical.ns].map(durationCell);
  const total = htmlElement("tr", "total", htmlElement("td", "", "in all"), ...totals);
  return htmlElement("table", "comparison", htmlElement("tr", "", ...heads), ...rows, total);
}

/** @param {RequestStore} store @param {ExplainedRequest} request */
function requestPath(store, request) {
  const { recording, request: path } = store;
  const { count } = request.endpoint.typical;
  if (!path) {
    const remark = request.lane
      ? "Left out to keep this page small. To see it, run:"
      : "No thread has read this request, so it has no path.";
    const content = [htmlElement("p", "", remark), whyCommand(store, request)];
    return [section("Critical path", "critical-path", ...content)];
  }
  const remark = count
    ? `Typical is the mean of ${formatPlural(count, "request")} from the middle half. `
    : "No other request was answered, so none is typical. ";
  const toGraph = actionButton("Show the flame graph", "link", () => {
    store.change({ graph: "request" });
    byId("graph", HTMLElement).scrollIntoView();
  });
  const [{ cause, waiter }] = path.steps;
  return [
    section(
      "Critical path",
      "critical-path",
      comparisonTable(store, request, path),
      htmlElement("p", "", remark, toGraph),
      whyCommand(store, request),
    ),
    waiter ? stackSection(recording, `Stack of ${waiter.name}`, "waiter-stack", waiter) : "",
    cause.stack ? stackSection(recording, "Stack of the longest step", "own-stack", cause) : "",
  ];
}

/** @param {RequestStore} store @param {ExplainedRequest} request */
export function explainRequestPick(store, request) {
  const { recording } = store;
  const { endpoint, lane, ns, queueNs, weight } = request;
  const { role, name, p50Ns } = endpoint.facts;
  const rank = endpoint.requests.indexOf(request);
  const neighbours = [
    rank > 0 ? linkButton("Next slower", () => visitNextRequest(store, -1)) : "",
    rank + 1 < endpoint.requests.length
      ? linkButton("Next faster", () => visitNextRequest(store, 1))
      : "",
  ];
  return [
    factList([
      [role === "served" ? "Served on" : "Made to", name],
      [
        "Median",
        p50Ns > 0 &&
          `${formatDuration(p50Ns)}; this took ${(ns / p50Ns).toFixed(ns < 10 * p50Ns ? 1 : 0)} times that`,
      ],
      ["Unread for", queueNs > 0 && formatDuration(queueNs)],
      ["Thread", lane && nameThread(lane)],
      ["Connection", recording.facts.labels[request.connection]],
      [
        "Start",
        request.to - request.from < ns && !request.from
          ? "before the page's range"
          : startOf(recording, request),
      ],
      ["Stands for", weight > 1 && `${formatCount(weight)} of about this length`],
    ]),
    htmlElement("p", "neighbours", ...neighbours),
    ...requestPath(store, request),
  ];
}
