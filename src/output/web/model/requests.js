/* Requests as html_requests.c packed them. */

import { NO_STATE } from "../base/states.js";
import { NumberReader } from "./packed.js";

/**
 * @typedef {object} EndpointFacts the figures are of all requests, as the kernel counted them
 * @property {string} name
 * @property {string} role
 * @property {boolean} hasTurns
 * @property {number} count
 * @property {number} p50Ns
 * @property {number} p99Ns
 * @property {number} maxNs
 * @property {number} open at the end of the recording
 * @property {number} abandoned
 * @property {number[][]} buckets from, to and count of each
 */

/**
 * @typedef {object} Endpoint
 * @property {EndpointFacts} facts
 * @property {Request[]} requests those on the timeline, slowest first
 * @property {{count: number, ns: number, offset: number}} typical the mean of so many
 */

/**
 * @typedef {object} Request
 * @property {"request"} kind
 * @property {Endpoint} endpoint
 * @property {import("./lane.js").Lane | undefined} lane none if no thread has read it
 * @property {number} from inside the page's range, like `to`
 * @property {number} to
 * @property {number} ns its whole length
 * @property {number} queueNs
 * @property {number} weight how many like it it stands for
 * @property {number} outcome an index of OUTCOMES
 * @property {number} connection a label
 * @property {number} offset of its path; 0 without one
 */

/**
 * @typedef {object} RequestStep the parts of a critical path that are alike
 * @property {string} spent the kind of delay, as findings tell them apart
 * @property {number} ns
 * @property {number} state
 * @property {import("./lane.js").Lane | undefined} lane none for goroutines and async tasks
 * @property {import("./recording.js").Cause} cause where the path ends
 * @property {import("./recording.js").Cause | undefined} waiter that led there from another thread
 * @property {import("./recording.js").Cause | undefined} holder a goroutine's likely one
 */

export const OUTCOMES = ["answered", "still open", "abandoned"];
export const STAY_NUMBERS = 2;
const REQUEST_STEP_NUMBERS = 7;

/** @param {NumberReader} reader */
function skipSteps(reader) {
  reader.next();
  reader.skip(reader.next() * REQUEST_STEP_NUMBERS);
}

/**
 * @param {EndpointFacts} facts
 * @param {NumberReader} reader
 * @param {import("./lane.js").Lane[]} lanes
 */
export function readEndpoint(facts, reader, lanes) {
  const typical = { count: reader.next(), ns: reader.next(), offset: reader.offset };
  /** @type {Endpoint} */
  const endpoint = { facts, typical, requests: [] };
  skipSteps(reader);
  endpoint.requests = reader.list(() => {
    const from = reader.next();
    /** @type {Request} */
    const request = {
      kind: "request",
      endpoint,
      from,
      to: from + reader.next(),
      ns: reader.next(),
      queueNs: reader.next(),
      weight: reader.next(),
      outcome: reader.next(),
      lane: lanes[reader.next() - 1],
      connection: reader.next(),
      offset: reader.next() && reader.offset,
    };
    if (request.offset) {
      reader.skip(reader.next() * STAY_NUMBERS);
      skipSteps(reader);
    }
    return request;
  });
  return endpoint;
}

/**
 * With steps for the time that the page leaves out and for what the recording does not explain, so
 * that they add up to wholeNs.
 * @param {import("./recording.js").Recording} recording
 * @param {NumberReader} reader
 * @param {number} wholeNs
 * @param {number} insideNs what the page's range has of that
 * @returns {RequestStep[]}
 */
function readSteps({ facts, lanes, causes }, reader, wholeNs, insideNs = wholeNs) {
  const explainedNs = reader.next();
  const causeOrNone = () => {
    const id = reader.next();
    return id ? causes[id] : undefined;
  };
  const steps = reader.list(() => ({
    spent: facts.labels[reader.next()],
    ns: reader.next(),
    state: reader.next(),
    lane: lanes[reader.next() - 1],
    cause: causes[reader.next()],
    waiter: causeOrNone(),
    holder: causeOrNone(),
  }));
  const listedNs = steps.reduce((sum, { ns }) => sum + ns, 0);
  const none = { state: NO_STATE, lane: undefined, waiter: undefined, holder: undefined };
  return [
    ...steps,
    { ...none, cause: causes[0], spent: "in shorter steps", ns: explainedNs - listedNs },
    { ...none, cause: causes[0], spent: "not seen in the recording", ns: insideNs - explainedNs },
    { ...none, cause: causes[0], spent: "outside this page's range", ns: wholeNs - insideNs },
  ].filter(({ ns }) => ns > 0);
}

/** @param {import("./recording.js").Recording} recording @param {Request} request */
export function explainRequest(recording, { offset, ns, from, to, endpoint }) {
  if (!offset) return null;
  const reader = new NumberReader(recording.bytes, offset);
  const { typical } = endpoint;
  const stays = recording.stays(reader);
  const steps = readSteps(recording, reader, ns, to - from);
  const inTasksNs = steps.reduce(
    (sum, step) => sum + (step.lane || !step.cause.name ? 0 : step.ns),
    0,
  );
  return {
    // While a request waits in a task, a line from thread to thread would only follow idle ones.
    stays: 2 * inTasksNs > ns ? [] : stays,
    steps,
    typical: readSteps(recording, new NumberReader(recording.bytes, typical.offset), typical.ns),
  };
}
