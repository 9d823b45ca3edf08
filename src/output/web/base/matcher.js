/** @typedef {(text: string) => boolean} Matcher */

/**
 * Plain text, or a regular expression between slashes; both ignore case. Plain text must begin a
 * word, or "lock" would find every "[blocked]", and "read" every "start_thread".
 * @param {string} typed
 * @returns {Matcher | null} null for an empty search
 */
export function makeMatcher(typed) {
  const query = typed.trim();
  if (!query) return null;
  const pattern = patternOf(query);
  const places = new RegExp(`(?=${query.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&")})`, "gi");
  /** @type {Map<string, boolean>} */
  const answers = new Map();
  return (text) => {
    let answer = answers.get(text);
    if (answer === undefined) {
      answer =
        [...text.matchAll(places)].some(({ index }) => beginsWord(text, index)) ||
        Boolean(pattern?.test(text));
      answers.set(text, answer);
    }
    return answer;
  };
}

/**
 * In cache_lock, ReentrantLock and LWLockAcquire, "lock" does.
 * @param {string} text
 * @param {number} at
 */
function beginsWord(text, at) {
  return !at || !/^([A-Za-z][a-z]|\d\d|[A-Z][A-Z](?![a-z]))/.test(text.slice(at - 1, at + 2));
}

/** @param {string} query */
function patternOf(query) {
  if (!/^\/.+\/$/.test(query)) return null;
  try {
    return new RegExp(query.slice(1, -1), "i");
  } catch {
    return null; // Half typed, or a path.
  }
}

/**
 * What to try when plain text finds nothing.
 * @param {string} typed
 */
export function describeNoMatch(typed) {
  const query = typed.trim();
  return /^\w+$/.test(query) ? `No match; /${query}/ also looks inside words` : "No match";
}
