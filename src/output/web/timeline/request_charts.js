/* For each endpoint, a histogram of all its requests beside a scatter of those on the timeline.
 * Both cover the whole recording, like the strip below them, and share a logarithmic scale. */

import { actionButton, byId, htmlElement } from "../base/dom.js";
import { formatCount, formatDuration, formatPlural } from "../base/format.js";
import { describePick, nameEndpoint } from "../model/wording.js";
import { dragInWhole, onDrag, onHover } from "./gestures.js";
import { Surface, themeColour } from "./surface.js";

/** @typedef {import("../model/requests.js").Request} ChartedRequest */

const CHART_MARGIN = 6;
const DOT_SIZE = 4;
const DOT_REACH = 14;
const SCALE_WIDTH = 64;
const HISTOGRAM_BAR = 3;

class RequestChart {
  /**
   * @param {import("../model/store.js").Store} store
   * @param {import("../model/requests.js").Endpoint} endpoint
   */
  constructor(store, endpoint) {
    const { requests, facts } = endpoint;
    const extremes = [
      requests.at(0)?.ns,
      requests.at(-1)?.ns,
      facts.buckets.at(0)?.[0],
      facts.maxNs,
    ]
      .filter(Boolean)
      .map((ns) => Math.log10(Number(ns)));
    this.store = store;
    this.endpoint = endpoint;
    this.lowest = Math.floor(Math.min(...extremes));
    this.highest = Math.max(...extremes, this.lowest + 1) + 0.1;
    this.histogram = new Surface(htmlElement("canvas", "histogram"), () => this.drawHistogram());
    this.scatter = new Surface(htmlElement("canvas", "scatter"), () => this.drawScatter());
    const [before, after, ring] = ["veil", "veil", "ring"].map((name) => htmlElement("div", name));
    const plot = htmlElement("div", "plot", this.scatter.canvas, before, after, ring);
    this.element = htmlElement("div", "chart", this.histogram.canvas, plot);

    // These lie over the canvas, so that a pan does not draw every request again.
    store.watch(() => {
      const { from, to, pick } = store.view;
      const picked = pick?.kind === "request" && pick.endpoint === endpoint ? pick : null;
      before.style.width = `${(100 * from) / store.whole}%`;
      after.style.left = `${(100 * to) / store.whole}%`;
      ring.hidden = !picked;
      if (!picked) return;
      ring.style.left = `${(100 * picked.from) / store.whole}%`;
      ring.style.top = `calc(${CHART_MARGIN}px + ${this.depthOf(picked.ns)} * (100% - ${2 * CHART_MARGIN}px))`;
    });
    for (const surface of [this.histogram, this.scatter])
      onHover(surface, (event) => {
        const request = this.requestAt(surface, event);
        return request && describePick(store.recording, request);
      });
    this.histogram.canvas.addEventListener("click", (event) =>
      store.visit(this.requestAt(this.histogram, event)),
    );
    onDrag(
      this.scatter,
      (origin) => dragInWhole(this.scatter, store, origin),
      (event) => store.visit(this.requestAt(this.scatter, event)),
    );
  }

  /**
   * From 0 at the top of the scale to 1 at its foot.
   * @param {number} ns
   */
  depthOf(ns) {
    return Math.min((this.highest - Math.log10(ns)) / (this.highest - this.lowest), 1);
  }

  /** @param {number} ns @param {Surface} surface */
  yOf(ns, { height }) {
    return CHART_MARGIN + this.depthOf(ns) * (height - 2 * CHART_MARGIN);
  }

  /** @param {ChartedRequest} request */
  xOf({ from }) {
    return (from / this.store.whole) * this.scatter.width;
  }

  /**
   * The nearest within reach; in the histogram, by duration alone.
   * @param {Surface} surface
   * @param {MouseEvent} event
   */
  requestAt(surface, event) {
    const { x, y } = surface.pointOf(event);
    let nearest;
    let least = DOT_REACH;
    for (const request of this.endpoint.requests) {
      const across = surface === this.scatter ? this.xOf(request) - x : 0;
      const distance = Math.hypot(across, this.yOf(request.ns, surface) - y);
      if (distance < least) [nearest, least] = [request, distance];
    }
    return nearest;
  }

  /**
   * A line for each power of ten, or for every other where they would crowd.
   * @param {Surface} surface
   * @param {number} left
   */
  drawScale(surface, left) {
    const { context, width } = surface;
    const step = this.highest - this.lowest > 5 ? 2 : 1;
    const [line, muted] = ["line", "muted"].map(themeColour);
    context.textAlign = "right";
    for (let power = this.lowest; power < this.highest; power += step) {
      const y = Math.round(this.yOf(10 ** power, surface));
      context.fillStyle = line;
      context.fillRect(left, y, width - left, 1);
      context.fillStyle = muted;
      if (left) context.fillText(formatDuration(10 ** power).replace(/\.0+ /, " "), left - 6, y);
    }
  }

  drawHistogram() {
    const { context, width, height } = this.histogram;
    const counts = new Array(Math.ceil(height / HISTOGRAM_BAR)).fill(0);
    for (const [from, to, count] of this.endpoint.facts.buckets) {
      const ns = Math.min((from + to) / 2, this.endpoint.facts.maxNs);
      counts[Math.floor(this.yOf(ns, this.histogram) / HISTOGRAM_BAR)] += count;
    }
    const most = Math.max(...counts);
    this.drawScale(this.histogram, SCALE_WIDTH);
    context.fillStyle = themeColour("accent");
    for (const [bar, count] of counts.entries()) {
      const length = Math.max((count / most) * (width - SCALE_WIDTH - 12), 2);
      if (count) context.fillRect(SCALE_WIDTH, bar * HISTOGRAM_BAR, length, HISTOGRAM_BAR - 0.5);
    }
  }

  drawScatter() {
    const { context, width } = this.scatter;
    const [answered, unanswered] = [new Path2D(), new Path2D()];
    const taken = new Set();
    for (const request of this.endpoint.requests) {
      const x = Math.min(Math.max(Math.round(this.xOf(request)), 2), width - 2) - DOT_SIZE / 2;
      const y = Math.round(this.yOf(request.ns, this.scatter)) - DOT_SIZE / 2;
      const place = 3 * (y * width + x) + request.outcome;
      if (!taken.has(place))
        (request.outcome ? unanswered : answered).rect(x, y, DOT_SIZE, DOT_SIZE);
      taken.add(place);
    }
    this.drawScale(this.scatter, 0);
    context.fillStyle = themeColour("accent");
    context.fill(answered);
    context.strokeStyle = themeColour("path");
    context.lineWidth = 1.5;
    context.stroke(unanswered);
  }
}

/** @param {import("../model/requests.js").Endpoint} endpoint */
function endpointFigures({ facts, requests }) {
  const { hasTurns, count, p50Ns, p99Ns, maxNs, open, abandoned } = facts;
  const drawn = requests.filter(({ outcome }) => !outcome).length;
  if (!hasTurns) return "no latency: its connections take no turns, as with HTTP/2 or a stream";
  const times = Object.entries({ median: p50Ns, p99: p99Ns, max: maxNs });
  return [
    formatPlural(count, "request") + (drawn < count ? ` (${formatCount(drawn)} drawn)` : ""),
    ...(count ? times.map(([name, ns]) => `${name} ${formatDuration(ns)}`) : []),
    ...(open ? [`${formatCount(open)} open at the end`] : []),
    ...(abandoned ? [`${formatCount(abandoned)} abandoned`] : []),
  ].join(" · ");
}

/** @param {import("../model/store.js").Store} store */
export function addRequestCharts(store) {
  const { endpoints } = store.recording;
  byId("requests", HTMLElement).hidden = !endpoints.length;
  byId("endpoint-count", HTMLElement).textContent = formatPlural(endpoints.length, "endpoint");
  for (const endpoint of endpoints) {
    const { facts, requests } = endpoint;
    const name = Object.assign(htmlElement("b", "", nameEndpoint(facts)), { title: facts.name });
    const heading = htmlElement("p", "", name, htmlElement("span", "", endpointFigures(endpoint)));
    const item = htmlElement("li", "", heading);
    const slowest = requests[0]?.ns < facts.maxNs ? "Slowest drawn" : "Slowest";
    if (requests.length)
      heading.append(actionButton(slowest, "link", () => store.visit(requests[0])));
    if (requests.length || facts.count) item.append(new RequestChart(store, endpoint).element);
    byId("endpoints", HTMLElement).append(item);
  }
}
