/* The recording as html_data.c packed it. Instants count from the start of the page's range. */

import { Lane } from "./lane.js";
import { NumberReader } from "./packed.js";
import { BLOCKED, STATE_NAMES } from "./states.js";

/**
 * @typedef {object} RecordingFacts
 * @property {string} why the command, with the files to read
 * @property {number} offsetNs of the page's range, as --time counts
 * @property {number} durationNs
 * @property {number} sampleReachNs how far after its time a merged sample may reach
 * @property {boolean[]} states those that the command line chose
 * @property {boolean} noIdle
 * @property {boolean} inverted
 * @property {string} unsampled the name of time without a stack
 * @property {string[]} labels
 * @property {import("./lane.js").ThreadFacts[]} threads
 */

/**
 * @typedef {object} Cause what a thread was doing or waiting for
 * @property {string} comm
 * @property {number} stack
 * @property {string} object
 * @property {string} place the innermost function that is the program's own
 * @property {string} reason
 * @property {string} blockedLabel the last frame of its blocked time
 * @property {string} queueReason
 * @property {string} sleepKind
 * @property {boolean} idle
 */

/**
 * @typedef {object} Agent a waker, or the holder of a CPU
 * @property {string} kind
 * @property {Lane | undefined} lane
 * @property {string} comm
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

/** @typedef {{lane: Lane, slice: number}} Picked */

const BEGAN_BEFORE = 1;
const UNFINISHED = 2;
const STAY_NUMBERS = 2;
const STEP_NUMBERS = 6;
/* A wait's path is left out, is just the wait itself, or is an index from FIRST_PATH up. */
const PATH_LEFT_OUT = 0;
const FIRST_PATH = 2;

/** @param {Cause} cause @param {number} state */
export function stateLabel(cause, state) {
  return state === BLOCKED ? cause.blockedLabel : `[${STATE_NAMES[state]}]`;
}

export class Recording {
  /** @param {RecordingFacts} facts @param {Uint8Array} bytes */
  constructor(facts, bytes) {
    const reader = new NumberReader(bytes, 0);
    const label = () => facts.labels[reader.next()];
    this.facts = facts;
    this.bytes = bytes;
    this.lanes = facts.threads.map((thread) => new Lane(thread, reader));
    this.pathOffsets = reader.list(() => {
      const { offset } = reader;
      reader.skip(reader.next() * STAY_NUMBERS);
      reader.skip(reader.next() * STEP_NUMBERS);
      return offset;
    });
    // Row 0 of each table stands for none.
    this.stacks = reader.list(() => ({ caller: reader.next(), label: label() }));
    /** @type {Cause[]} */
    this.causes = reader.list(() => ({
      stack: reader.next(),
      idle: Boolean(reader.next()),
      comm: label(),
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
      comm: label(),
      source: label(),
    }));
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

  /** @param {Picked} picked a wait */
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
      cpu,
      waker,
      cpuHolder,
      lockOwner,
      pathLeftOut: path === PATH_LEFT_OUT,
      ...(path < FIRST_PATH ? { stays: [], steps: [] } : this.path(path - FIRST_PATH)),
    };
  }

  /** @param {number} index */
  path(index) {
    const reader = new NumberReader(this.bytes, this.pathOffsets[index]);
    const stays = reader.list(() => ({ lane: this.lanes[reader.next()], ns: reader.next() }));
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

  /**
   * Which causes a search finds, by frame, object, reason or thread name.
   * @param {import("./matcher.js").Matcher} matcher
   */
  matchCauses(matcher) {
    const stackMatches = new Uint8Array(this.stacks.length);
    for (const [id, { caller, label }] of this.stacks.entries())
      if (id) stackMatches[id] = stackMatches[caller] || Number(matcher(label));
    return Uint8Array.from(this.causes, (cause, id) => {
      const names = [
        cause.comm,
        cause.object,
        cause.reason && cause.blockedLabel,
        cause.queueReason,
      ];
      return Number(
        id > 0 && (stackMatches[cause.stack] > 0 || names.some((name) => name && matcher(name))),
      );
    });
  }
}
