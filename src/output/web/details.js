/* The panel that explains the picked wait or stretch. */

import { byId, htmlElement } from "./dom.js";
import { formatDuration, formatSeconds, formatShare } from "./format.js";
import { RangeSum } from "./range_sum.js";
import { STATE_TITLES } from "./states.js";

/** @typedef {import("./page_state.js").PageState} ExplainedState */
/** @typedef {import("./recording.js").Picked} ExplainedSlice */
/** @typedef {NonNullable<ExplainedState["wait"]>} ExplainedWait */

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

/** @param {import("./recording.js").Recording} recording @param {ExplainedSlice} picked */
function sliceTitle(recording, { lane, slice }) {
  if (!lane.cause[slice])
    return lane.onCpu[slice] === lane.duration(slice) ? "On CPU" : "Running and short waits";
  const { reason, queueReason } = recording.causes[lane.cause[slice]];
  if (lane.blocked[slice] >= lane.runnable[slice]) return reason ? `Blocked: ${reason}` : "Blocked";
  const title = queueReason ? `Runnable: ${queueReason}` : "Runnable";
  return lane.blocked[slice] && reason ? `${title}, after ${reason}` : title;
}

/** @param {import("./recording.js").Recording} recording @param {ExplainedSlice} picked */
export function describeSlice(recording, picked) {
  const { object, place } = recording.causes[picked.lane.cause[picked.slice]];
  const title = `${sliceTitle(recording, picked)} · ${formatDuration(picked.lane.duration(picked.slice))}`;
  return [title, object, place && `in ${place}`].filter(Boolean).join("\n");
}

/**
 * "futex cache_lock", but just "pipe:[7]".
 * @param {string} reason
 * @param {string} object
 */
export function nameWait(reason, object) {
  return object.startsWith(reason) ? object : `${reason} ${object}`.trim();
}

/** @param {string} name @param {number} tid */
function threadName(name, tid) {
  return `${name} (${tid})`;
}

/** @param {import("./recording.js").Agent} agent */
function agentName({ kind, comm, tid, lane, source }) {
  const outside = lane ? "" : ", not recorded";
  const name = tid ? `${threadName(comm, tid)}${outside}` : kind;
  return source ? `${name}: ${source}` : name;
}

/** @param {[string, Node | string | false | undefined][]} facts those without a value are left out */
function factList(facts) {
  const rows = facts.flatMap(([name, value]) =>
    value ? [htmlElement("dt", "", name), htmlElement("dd", "", value)] : [],
  );
  return htmlElement("dl", "", ...rows);
}

/** @param {string} title @param {string} className @param {...(Node | string)} content */
function section(title, className, ...content) {
  return htmlElement("section", className, htmlElement("h4", "", title), ...content);
}

/**
 * The kernel's frames are folded, as they are much the same for every wait of a kind.
 * @param {string[]} frames innermost first
 * @param {string} [place] the one to stress
 */
function stackList(frames, place) {
  /** @param {string[]} names */
  const list = (names) =>
    htmlElement(
      "ol",
      "stack",
      ...names.map((name) => htmlElement("li", name === place ? "place" : "", name)),
    );
  const firstUser = frames.findIndex((frame) => !frame.endsWith("_[k]"));
  if (firstUser < 2) return [list(frames)];
  const summary = htmlElement("summary", "", `${firstUser} kernel frames`);
  return [
    htmlElement("details", "", summary, list(frames.slice(0, firstUser))),
    list(frames.slice(firstUser)),
  ];
}

/** @param {string} text @param {() => void} action */
function linkButton(text, action) {
  const button = htmlElement("button", "link", text);
  button.addEventListener("click", () => {
    action();
    byId("lanes", HTMLElement).focus({ preventScroll: true });
  });
  return button;
}

/** @param {ExplainedState} state @param {ExplainedSlice} picked @param {import("./recording.js").Step} step */
function stepItem(state, picked, step) {
  const { lane, cause, ns } = step;
  const doing = step.state === "mixed" ? "short waits" : cause.reason || step.state;
  const { place } = cause;
  const object = step.state === "runnable" ? "" : cause.object;
  const deed = [nameWait(doing, object), place && `in ${place}`].filter(Boolean).join(" ");
  const middle = picked.lane.start[picked.slice] + step.middle;
  const name = cause.comm || lane.thread.name;
  const thread = lane.count
    ? linkButton(name, () => state.visit(lane, lane.sliceNear(middle)))
    : name;
  const duration = htmlElement("data", "", formatDuration(ns));
  const share = formatShare(ns, picked.lane.duration(picked.slice)).replace(/^0\.0/, "<0.1");
  const item = htmlElement(
    "li",
    step.state,
    htmlElement("b", "", share),
    htmlElement("span", "", thread, `: ${[deed, STOPS[step.stop]].filter(Boolean).join(", ")}`),
    duration,
  );
  duration.value = String(ns);
  item.dataset.tid = String(lane.thread.tid);
  item.title = state.recording.frames(cause.stack).join("\n");
  return item;
}

/** @param {import("./recording.js").RecordingFacts} facts @param {ExplainedSlice} picked */
function whyCommand({ why, offsetNs }, { lane, slice }) {
  const range = [lane.start[slice], lane.end(slice)].map((ns) => formatSeconds(offsetNs + ns, 1));
  return `${why} --tid ${lane.thread.tid} --time ${range}`;
}

/** @param {ExplainedState} state @param {ExplainedSlice} picked @param {ExplainedWait} wait */
function pathSection(state, picked, { steps, pathLeftOut }) {
  const rest = steps.reduce((left, { ns }) => left - ns, picked.lane.duration(picked.slice));
  let remark = rest ? `${formatDuration(rest)} more in shorter steps.` : "";
  if (pathLeftOut) remark = "Left out to keep this page small. To see it, run:";
  else if (!steps.length) remark = "It stays here: no recorded thread ended this wait.";
  return section(
    "Critical path",
    "critical-path",
    htmlElement("ol", "path", ...steps.map((step) => stepItem(state, picked, step))),
    htmlElement("p", "", remark),
    htmlElement("code", "", whyCommand(state.recording.facts, picked)),
  );
}

/** @param {ExplainedState} state @param {ExplainedSlice} picked @param {ExplainedWait} wait */
function explainWait(state, picked, wait) {
  const { lane, slice } = picked;
  const { cause, waker, cpuHolder, lockOwner } = wait;
  const { recording } = state;
  const runnable = lane.runnable[slice];
  const wakerName =
    waker &&
    (waker.lane?.count ? linkButton(agentName(waker), () => state.visitWaker()) : agentName(waker));
  const cut = [wait.beganBefore && "began earlier", wait.unfinished && "its end was not seen"];
  return [
    factList([
      ["Thread", threadName(cause.comm, lane.thread.tid)],
      ["In", cause.place],
      ["Object", cause.object],
      ["Woken by", wakerName ?? (lane.blocked[slice] > 0 && !wait.unfinished && "unknown")],
      ["Lock owner", lockOwner && threadName(lockOwner.thread.name, lockOwner.thread.tid)],
      [
        "Blocked",
        lane.blocked[slice] > 0 &&
          [formatDuration(lane.blocked[slice]), cause.sleepKind].filter(Boolean).join(", "),
      ],
      [
        "Runnable",
        runnable > 0 && [formatDuration(runnable), cause.queueReason].filter(Boolean).join(", "),
      ],
      ["Behind", runnable > 0 && cpuHolder && `${agentName(cpuHolder)}, on CPU ${wait.cpu}`],
      ["Start", `${formatSeconds(recording.facts.offsetNs + lane.start[slice], 1000)} s`],
      ["Cut off", cut.filter(Boolean).join("; ")],
    ]),
    pathSection(state, picked, wait),
    section("Stack", "own-stack", ...stackList(recording.frames(cause.stack), cause.place)),
    waker?.stack
      ? section("Waker's stack", "waker-stack", ...stackList(recording.frames(waker.stack)))
      : "",
  ];
}

/** @param {ExplainedState} state @param {ExplainedSlice} picked */
function explainStretch({ recording }, { lane, slice }) {
  const sum = new RangeSum(recording, lane.start[slice], lane.end(slice));
  sum.add(lane);
  const stacks = sum
    .stacks({ states: [true, true, true], idleWaits: true, threadNames: false })
    .sort((a, b) => b.weight - a.weight);
  return [
    factList([
      ["Thread", threadName(lane.thread.name, lane.thread.tid)],
      ...sum.totals.map(
        (ns, state) =>
          /** @type {[string, string]} */ ([STATE_TITLES[state], ns ? formatDuration(ns) : ""]),
      ),
      ["Start", `${formatSeconds(recording.facts.offsetNs + lane.start[slice], 1000)} s`],
      ["Stacks", recording.blurs(lane.duration(slice)) && "estimated from the time around it"],
    ]),
    ...stacks.slice(0, MOST_STACKS).map(({ labels, weight }) => {
      const title = `${formatShare(weight, lane.duration(slice))} ${labels.at(-1)}`;
      return section(title, "own-stack", ...stackList(labels.slice(0, -1).reverse()));
    }),
  ];
}

/** @param {ExplainedState} state */
export function showDetails(state) {
  const panel = byId("details", HTMLElement);
  const hint = [...panel.childNodes];
  state.listen(["pick"], () => {
    const { picked, wait, recording } = state;
    if (!picked) {
      panel.replaceChildren(...hint);
      return;
    }
    const duration = htmlElement("span", "", formatDuration(picked.lane.duration(picked.slice)));
    const title = htmlElement("h3", "", sliceTitle(recording, picked), " ", duration);
    const [facts, ...sections] = wait
      ? explainWait(state, picked, wait)
      : explainStretch(state, picked);
    panel.replaceChildren(htmlElement("section", "facts", title, facts), ...sections);
  });
}
