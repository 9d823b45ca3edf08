/* The recording as html_data.c packed it. Instants count from the start of the page's range. */

import { BLOCKED, RUNNABLE, STATE_NAMES } from "../base/states.js";
import { readBands, readTaskSamples, taskBands } from "./bands.js";
import { Lane } from "./lane.js";
import { NumberReader } from "./packed.js";
import { readEndpoint, STAY_NUMBERS } from "./requests.js";

/**
 * @typedef {object} RecordingFacts
 * @property {string} why the command, with the files to read
 * @property {number} offsetNs of the page's range, as --time counts
 * @property {number} durationNs
 * @property {number} sampleReachNs how far after its time a merged sample may reach
 * @property {boolean[]} states those that the command line chose
 * @property {boolean} noIdle
 * @property {boolean} inverted
 * @property {boolean} tasks whether the flame graph starts with them
 * @property {string} taskTitle "Goroutines" or "Async tasks"; empty if there are none
 * @property {string} unsampled the name of time without a stack
 * @property {string[]} labels
 * @property {import("./lane.js").ThreadFacts[]} threads
 * @property {import("./requests.js").EndpointFacts[]} endpoints
 */

/**
 * @typedef {object} Cause what a thread was doing or waiting for
 * @property {string} comm
 * @property {string} name the thread's at the time, or its process's title
 * @property {number} stack
 * @property {string} object
 * @property {string} place the innermost function that is the program's own
 * @property {string} reason
 * @property {string} blockedLabel the last frame of its blocked time
 * @property {string} queueReason
 * @property {string} sleepKind
 * @property {boolean} idle
 * @property {boolean} lock whether it is a wait for one, of any kind
 */

/**
 * @typedef {object} Agent a waker, or the holder of a CPU
 * @property {string} kind
 * @property {Lane | undefined} lane
 * @property {string} name
 * @property {number} tid
 * @property {number} stack
 * @property {string} source
 */

/**
 * @typedef {object} Step the parts of a critical path that have one thread, state and cause
 * @property {Lane} lane
 * @property {number} ns
 * @property {number} middle of the longest part, from the start of the wait
 * @property {string} state
 * @property {string} stop why the path goes no further
 * @property {Cause} cause
 */

/** @typedef {{lane: Lane, ns: number}} Stay of a critical path, on one thread */

const BEGAN_BEFORE = 1;
const UNFINISHED = 2;
const RELEASED = 4;
const STEP_NUMBERS = 6;
/* A wait's path is left out, is just the wait itself, or is an index from FIRST_PATH up. */
const PATH_LEFT_OUT = 0;
const FIRST_PATH = 2;

/** @param {Cause} cause @param {number} state */
export function stateLabel(cause, state) {
  return (state === BLOCKED && cause.blockedLabel) || `[${STATE_NAMES[state]}]`;
}

/**
 * What a search can find in one state's time, besides its frames.
 * @param {Cause} cause
 * @param {number} state
 */
export function termsOf(cause, state) {
  const terms = [cause.name, cause.comm];
  if (state === BLOCKED) terms.push(cause.object, cause.lock ? "lock" : "");
  if (state === RUNNABLE) terms.push(cause.queueReason);
  return terms.filter(Boolean);
}

/** @param {Lane[]} lanes */
function nameLanes(lanes) {
  /** @type {Map<string, number>} */
  const uses = new Map();
  for (const lane of lanes) {
    const { tid, goroutine } = lane.thread;
    const id = goroutine === undefined ? String(tid) : `g${goroutine}`;
    const earlier = uses.get(id) ?? 0;
    uses.set(id, earlier + 1);
    lane.key = earlier ? `${id}.${earlier + 1}` : id;
  }
}

export class Recording {
  /** @param {RecordingFacts} facts @param {Uint8Array} bytes */
  constructor(facts, bytes) {
    const reader = new NumberReader(bytes, 0);
    const label = () => facts.labels[reader.next()];
    this.facts = facts;
    this.bytes = bytes;
    this.lanes = facts.threads.map((thread) => new Lane(thread, reader));
    nameLanes(this.lanes);
    this.pathOffsets = reader.list(() => {
      const { offset } = reader;
      reader.skip(reader.next() * STAY_NUMBERS);
      reader.skip(reader.next() * STEP_NUMBERS);
      return offset;
    });
    this.endpoints = facts.endpoints.map((endpoint) => readEndpoint(endpoint, reader, this.lanes));
    const stallsAndPauses = readBands(reader, this.lanes, facts.labels);
    this.taskSamples = readTaskSamples(reader);
    // Row 0 of each table stands for none.
    this.stacks = reader.list(() => ({
      caller: reader.next(),
      label: label(),
      managed: Boolean(reader.next()),
    }));
    this.managed = new Set(this.stacks.filter(({ managed }) => managed).map(({ label }) => label));
    /** @type {Cause[]} */
    this.causes = reader.list(() => ({
      stack: reader.next(),
      idle: Boolean(reader.next()),
      lock: Boolean(reader.next()),
      comm: label(),
      name: label(),
      object: label(),
      place: label(),
      reason: label(),
      blockedLabel: label(),
      queueReason: label(),
      sleepKind: label(),
    }));
    /** @type {Agent[]} */
    this.agents = reader.list(() => ({
      stack: reader.next(),
      lane: this.laneOrNone(reader.next()),
      tid: reader.next(),
      kind: label(),
      name: label(),
      source: label(),
    }));
    this.idleCauses = Uint8Array.from(this.causes, (cause) => Number(cause.idle));
    this.bands = [...stallsAndPauses, ...taskBands(this.taskSamples, this.idleCauses)];
  }

  /** @param {number} number from 1 */
  laneOrNone(number) {
    return number ? this.lanes[number - 1] : undefined;
  }

  /**
   * Whether thinning has moved samples far enough to matter in a range this long.
   * @param {number} ns
   */
  blurs(ns) {
    return this.facts.sampleReachNs > ns / 10;
  }

  /**
   * Innermost first.
   * @param {number} stack
   */
  frames(stack) {
    const frames = [];
    for (let id = stack; id; id = this.stacks[id].caller) frames.push(this.stacks[id].label);
    return frames;
  }

  /** @param {import("./lane.js").PickedSlice} picked a wait */
  wait({ lane, slice }) {
    const reader = new NumberReader(this.bytes, lane.detailOffset[slice]);
    const flags = reader.next();
    const agent = () => {
      const id = reader.next();
      return id ? this.agents[id] : undefined;
    };
    const cpu = reader.next();
    const waker = agent();
    const cpuHolder = agent();
    const lockOwner = this.laneOrNone(reader.next());
    const path = reader.next();
    return {
      cause: this.causes[lane.cause[slice]],
      beganBefore: Boolean(flags & BEGAN_BEFORE),
      unfinished: Boolean(flags & UNFINISHED),
      released: Boolean(flags & RELEASED),
      cpu,
      waker,
      cpuHolder,
      lockOwner,
      pathLeftOut: path === PATH_LEFT_OUT,
      ...(path < FIRST_PATH ? { stays: [], steps: [] } : this.path(path - FIRST_PATH)),
    };
  }

  /** @param {NumberReader} reader @returns {Stay[]} */
  stays(reader) {
    return reader.list(() => ({ lane: this.lanes[reader.next()], ns: reader.next() }));
  }

  /** @param {number} index */
  path(index) {
    const reader = new NumberReader(this.bytes, this.pathOffsets[index]);
    const stays = this.stays(reader);
    /** @type {Step[]} */
    const steps = reader.list(() => ({
      lane: this.lanes[reader.next()],
      ns: reader.next(),
      middle: reader.next(),
      state: this.facts.labels[reader.next()],
      stop: this.facts.labels[reader.next()],
      cause: this.causes[reader.next()],
    }));
    return { stays, steps };
  }
}
