/** @typedef {(text: string) => boolean} Matcher */

/**
 * Plain text, or a regular expression between slashes; both ignore case. Names are full of
 * brackets and stars, so plain text is the default.
 * @param {string} typed
 * @returns {Matcher | null} null for an empty search
 */
export function makeMatcher(typed) {
  const query = typed.trim();
  if (!query) return null;
  const pattern = patternOf(query);
  const lowered = query.toLowerCase();
  /** @type {Map<string, boolean>} */
  const answers = new Map();
  return (text) => {
    let answer = answers.get(text);
    if (answer === undefined) {
      answer = text.toLowerCase().includes(lowered) || Boolean(pattern?.test(text));
      answers.set(text, answer);
    }
    return answer;
  };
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
