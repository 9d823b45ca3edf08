/* Numbers as the command line prints them. */

/** @param {number} ns */
export function formatDuration(ns) {
  const units = ["ns", "us", "ms", "s"];
  let value = ns;
  let unit = 0;
  for (; value >= 999.5 && unit + 1 < units.length; unit++) value /= 1000;
  const decimals = unit ? Number(value < 99.95) + Number(value < 9.995) : 0;
  return `${value.toFixed(decimals)} ${units[unit]}`;
}

/** @param {number} count */
export function formatCount(count) {
  return String(Math.round(count)).replace(/\B(?=(\d{3})+$)/g, ",");
}

/** @param {number} count @param {string} noun */
export function formatPlural(count, noun) {
  return `${formatCount(count)} ${noun}${count === 1 ? "" : "s"}`;
}

/** @param {number} part @param {number} whole */
export function formatShare(part, whole) {
  return `${(whole ? (100 * part) / whole : 0).toFixed(1)}%`;
}

/**
 * An offset in seconds, with the digits that tell apart instants `stepNs` apart.
 * @param {number} ns
 * @param {number} stepNs
 */
export function formatSeconds(ns, stepNs) {
  const decimals = Math.ceil(9 - Math.log10(Math.max(stepNs, 1)) - 1e-9);
  return (ns / 1e9).toFixed(Math.max(decimals, 0));
}

/**
 * Cuts text to the columns of a monospaced font, where East Asian letters take two.
 * @param {string} text
 * @param {number} columns
 */
export function fitText(text, columns) {
  if (columns < 3) return "";
  let used = 0;
  let kept = "";
  for (const letter of text) {
    used += letter >= "\u3000" ? 2 : 1;
    if (used > columns) return `${kept}…`;
    if (used < columns) kept += letter;
  }
  return text;
}
