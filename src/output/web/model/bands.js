/* What lasts for a time and is no thread's wait: stalls, pauses, and the sampled waits of goroutines
 * and async tasks. html_bands.c packed them. */

/**
 * @typedef {object} Band
 * @property {"stall" | "pause" | "tasks"} kind
 * @property {number} from inside the page's range, like `to`
 * @property {number} to
 * @property {number} ns its whole length; of tasks, the sum of their waits that are not idle
 * @property {import("./lane.js").Lane} [lane] the event loop, or the thread that did the work
 * @property {import("./lane.js").Lane} [requester] of a pause
 * @property {number} cause where a pause was asked for, or where most tasks wait; or 0
 * @property {string} [name] of a pause, in its runtime's words
 * @property {boolean} [unfinished]
 */

/** @typedef {{from: number, to: number, processKey: number, cause: number, ns: number}} TaskSample */

/**
 * Also hands each lane the bands that concern it.
 * @param {import("./packed.js").NumberReader} reader
 * @param {import("./lane.js").Lane[]} lanes
 * @param {string[]} labels
 */
export function readBands(reader, lanes, labels) {
  /** @type {Band[]} */
  const bands = reader.list(() => ({
    kind: reader.next() ? "pause" : "stall",
    from: reader.next(),
    to: reader.next(),
    ns: reader.next(),
    lane: lanes[reader.next()],
    requester: lanes[reader.next() - 1],
    cause: reader.next(),
    name: labels[reader.next()],
    unfinished: Boolean(reader.next()),
  }));
  /** @type {Map<unknown, Band[]>} By lane, and by process. */
  const lists = new Map();
  for (const band of bands.sort((a, b) => a.from - b.from)) {
    const owner = band.kind === "stall" ? band.lane : band.lane?.thread.processKey;
    if (!lists.get(owner)?.push(band)) lists.set(owner, [band]);
  }
  for (const lane of lanes)
    lane.bands = [lists.get(lane) ?? [], lists.get(lane.thread.processKey) ?? []];
  return bands;
}

/** @param {import("./packed.js").NumberReader} reader @returns {TaskSample[]} */
export function readTaskSamples(reader) {
  return reader.list(() => ({
    from: reader.next(),
    to: reader.next(),
    processKey: reader.next(),
    cause: reader.next(),
    ns: reader.next(),
  }));
}

/**
 * The part of a sample's time that falls in a range, in proportion.
 * @param {TaskSample} sample
 * @param {number} from
 * @param {number} to
 */
export function taskShare(sample, from, to) {
  const inside = Math.min(sample.to, to) - Math.max(sample.from, from);
  return inside > 0 ? (sample.ns * inside) / (sample.to - sample.from) : 0;
}

/**
 * One for each time between two ends of samples in which tasks waited, and were not idle.
 * @param {TaskSample[]} samples
 * @param {Uint8Array} idleCauses
 */
export function taskBands(samples, idleCauses) {
  const busy = samples.filter(({ cause }) => !idleCauses[cause]);
  const ends = [...new Set(busy.flatMap(({ from, to }) => [from, to]))].sort((a, b) => a - b);
  const places = new Map(ends.map((ns, at) => [ns, at]));
  const periods = ends.slice(1).map((to, at) => ({ from: ends[at], to, ns: 0, most: 0, cause: 0 }));
  for (const sample of busy) {
    for (const period of periods.slice(places.get(sample.from), places.get(sample.to))) {
      const ns = taskShare(sample, period.from, period.to);
      period.ns += ns;
      if (ns > period.most) Object.assign(period, { most: ns, cause: sample.cause });
    }
  }
  return periods
    .filter(({ ns }) => ns)
    .map(({ from, to, ns, cause }) => /** @type {Band} */ ({ kind: "tasks", from, to, ns, cause }));
}
