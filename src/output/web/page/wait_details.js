/* What the side panel says of a wait, of the time between two waits, and of a band. */

import { htmlElement } from "../base/dom.js";
import { formatDuration, formatPlural, formatShare } from "../base/format.js";
import { STATE_TITLES } from "../base/states.js";
import { sumLanes, sumTasks } from "../model/range_sum.js";
import { stateLabel } from "../model/recording.js";
import { nameEndpoint, nameThread, nameWait } from "../model/wording.js";
import { factList, linkButton, section, stackSection, startOf, whyCommand } from "./widgets.js";

/** @typedef {import("../model/store.js").Store} ExplainedStore */
/** @typedef {import("../model/lane.js").PickedSlice} ExplainedSlice */
/** @typedef {NonNullable<ExplainedStore["wait"]>} ExplainedWait */

/** @type {Record<string, string | undefined>} Why a path ends at a step, by its name in `why`. */
const STOPS = {
  timer: "until a timer",
  interrupt: "until an interrupt",
  outside: "for a task that was not recorded",
  unfinished: "and was never woken",
  unknown_waker: "for an unknown waker",
  not_recorded: "while it was not recorded",
  cycle: "for a thread that waits for it",
  too_deep: "at the end of too long a chain",
};
const MOST_STACKS = 3;
export const SMALLEST_STEP_SHARE = 0.01;

/** @param {import("../model/recording.js").Agent} agent */
function agentName({ kind, name, tid, lane, source }) {
  let text = tid ? `${name} (${tid}), not recorded` : kind;
  if (lane) text = nameThread(lane, name);
  return source ? `${text}: ${source}` : text;
}

/** @param {import("../model/recording.js").Cause} cause @param {string} state */
export function describeDeed(cause, state) {
  const deed = {
    mixed: `short waits ${cause.object}`,
    runnable: cause.queueReason,
    blocked: nameWait(cause),
  }[state];
  return `${deed?.trim() || state}${cause.place && ` in ${cause.place}`}`;
}

/**
 * @param {ExplainedStore} store
 * @param {ExplainedSlice} pick
 * @param {import("../model/recording.js").Step} step
 */
function stepItem(store, pick, { lane, cause, ns, middle, state, stop }) {
  const visit = () => store.visit(lane.pick(lane.sliceNear(pick.from + middle)));
  const deed = [describeDeed(cause, state), STOPS[stop]].filter(Boolean).join(", ");
  const duration = Object.assign(htmlElement("data", "", formatDuration(ns)), { value: ns });
  const item = htmlElement(
    "li",
    state,
    htmlElement("b", "", formatShare(ns, pick.to - pick.from).replace(/^0\.0/, "<0.1")),
    htmlElement("span", "", lane.count ? linkButton(cause.name, visit) : cause.name, `: ${deed}`),
    duration,
  );
  item.dataset.tid = String(lane.thread.tid);
  item.title = store.recording.frames(cause.stack).join("\n");
  return item;
}

/** @param {ExplainedStore} store @param {ExplainedSlice} pick @param {ExplainedWait} wait */
function pathSection(store, pick, { steps, pathLeftOut, waker }) {
  const rest = steps.reduce((left, { ns }) => left - ns, pick.to - pick.from);
  let remark = rest ? `${formatDuration(rest)} more in shorter steps.` : "";
  if (pathLeftOut) remark = "Left out to keep this page small. To see it, run:";
  else if (!steps.length && !waker) remark = "It stays here: this wait has no known waker.";
  else if (!steps.length) remark = "It stays here: no recorded thread ended this wait.";
  const items = steps.map((step) => stepItem(store, pick, step));
  const shown = steps.filter(({ ns }) => ns >= SMALLEST_STEP_SHARE * (pick.to - pick.from)).length;
  const folded = items.splice(Math.max(shown, 1));
  const summary = htmlElement("summary", "", `${formatPlural(folded.length, "step")} under 1%`);
  return section(
    "Critical path",
    "critical-path",
    htmlElement("ol", "path", ...items),
    folded.length ? htmlElement("details", "", summary, htmlElement("ol", "path", ...folded)) : "",
    htmlElement("p", "", remark),
    whyCommand(store, pick),
  );
}

/**
 * A link to the slowest request of that thread that lasted for all of the pick.
 * @param {ExplainedStore} store
 * @param {import("../model/store.js").Pick} pick
 */
function requestAround(store, { lane, from, to }) {
  const request = store.recording.endpoints
    .map(({ requests }) =>
      requests.find((each) => each.lane === lane && each.from <= from && each.to >= to),
    )
    .find(Boolean);
  if (!request) return undefined;
  const text = `${formatDuration(request.ns)}. ${nameEndpoint(request.endpoint.facts)}`;
  return linkButton(text, () => store.visit(request));
}

/** @param {ExplainedStore} store @param {ExplainedSlice} pick @param {ExplainedWait} wait */
export function explainWait(store, pick, wait) {
  const { recording } = store;
  const { lane, slice } = pick;
  const { cause, waker, cpuHolder, lockOwner } = wait;
  const runnable = lane.runnable[slice];
  const blocked = pick.to - pick.from - runnable;
  const split = pick.from < lane.start[slice] && "resumed after timeouts or signals";
  const wakerName =
    waker &&
    (waker.lane?.count ? linkButton(agentName(waker), () => store.visitWaker()) : agentName(waker));
  const cut = [wait.beganBefore && "began earlier", wait.unfinished && "its end was not seen"];
  return [
    factList([
      ["Thread", nameThread(lane, cause.name)],
      ["In", cause.place],
      ["Object", cause.object],
      [
        wait.released ? "Released by" : "Woken by",
        wakerName ?? (blocked > 0 && !wait.unfinished && "unknown"),
      ],
      ["Lock owner", lockOwner && nameThread(lockOwner)],
      [
        "Blocked",
        blocked > 0 && [formatDuration(blocked), cause.sleepKind, split].filter(Boolean).join(", "),
      ],
      [
        "Runnable",
        runnable > 0 && [formatDuration(runnable), cause.queueReason].filter(Boolean).join(", "),
      ],
      ["Behind", runnable > 0 && cpuHolder && `${agentName(cpuHolder)}, on CPU ${wait.cpu}`],
      ["Start", startOf(recording, pick)],
      ["Cut off", cut.filter(Boolean).join("; ")],
      ["During request", requestAround(store, pick)],
    ]),
    pathSection(store, pick, wait),
    stackSection(recording, "Stack", "own-stack", cause),
    waker?.stack ? stackSection(recording, "Waker's stack", "waker-stack", waker) : "",
  ];
}

/**
 * The heaviest stacks, each under its share of all.
 * @param {import("../model/recording.js").Recording} recording
 * @param {import("../model/range_sum.js").Share[]} shares
 */
function heaviestStacks(recording, shares) {
  const wholeNs = shares.reduce((sum, { ns }) => sum + ns, 0);
  /** @type {Map<string, import("../model/range_sum.js").Share>} Without lines, stacks repeat. */
  const sums = new Map();
  for (const share of shares) {
    const key = [
      stateLabel(share.cause, share.state),
      ...recording.frames(share.cause.stack),
    ].join();
    sums.set(key, { ...share, ns: share.ns + (sums.get(key)?.ns ?? 0) });
  }
  return [...sums.values()]
    .sort((a, b) => b.ns - a.ns)
    .slice(0, MOST_STACKS)
    .map(({ cause, state, ns }) => {
      const title = `${formatShare(ns, wholeNs)} ${stateLabel(cause, state)}`;
      return stackSection(recording, title, "own-stack", cause);
    });
}

/**
 * For a stretch or a stall: what its thread did meanwhile.
 * @param {ExplainedStore} store
 * @param {import("../model/store.js").Pick} pick
 * @param {import("../model/lane.js").Lane} lane
 */
export function explainTime(store, pick, lane) {
  const { recording } = store;
  const shares = sumLanes(recording, [lane], pick);
  /** @type {[string, string][]} */
  const totals = STATE_TITLES.map((title, state) => {
    const ns = shares.reduce((sum, share) => sum + (share.state === state ? share.ns : 0), 0);
    return [title, ns ? formatDuration(ns) : ""];
  });
  return [
    factList([
      ["Thread", nameThread(lane)],
      ...totals,
      ["Start", startOf(recording, pick)],
      ["Cut off", pick.kind === "stall" && pick.unfinished && "its end was not seen"],
      ["Stacks", recording.blurs(pick.to - pick.from) && "estimated from the time around it"],
      ["During request", requestAround(store, pick)],
    ]),
    pick.kind === "stall"
      ? section("For its critical path", "critical-path", whyCommand(store, pick))
      : "",
    ...heaviestStacks(recording, shares),
  ];
}

/** @param {ExplainedStore} store @param {import("../model/bands.js").Band} pause */
export function explainPause({ recording }, pause) {
  const cause = recording.causes[pause.cause];
  return [
    factList([
      ["Stopped", `all of the program's threads in process ${pause.lane?.thread.pid}`],
      ["Done by", pause.lane && nameThread(pause.lane)],
      ["Asked for by", pause.requester && nameThread(pause.requester)],
      ["In", cause.place],
      ["Start", startOf(recording, pause)],
    ]),
    cause.stack ? stackSection(recording, "Stack that asked for it", "own-stack", cause) : "",
  ];
}

/** @param {ExplainedStore} store @param {import("../model/bands.js").Band} band */
export function explainTasks({ recording }, band) {
  const shares = sumTasks(recording, [], null, band).filter(({ cause }) => !cause.idle);
  return [
    factList([
      ["Figure", "the mean number that waited and were not idle, from samples"],
      ["Most for", nameWait(recording.causes[band.cause])],
      ["Start", startOf(recording, band)],
      ["Length", formatDuration(band.to - band.from)],
    ]),
    ...heaviestStacks(recording, shares),
  ];
}
