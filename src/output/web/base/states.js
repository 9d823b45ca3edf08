/* The three states, numbered as in the recording. Their names are also CSS classes. */

export const ON_CPU = 0;
export const RUNNABLE = 1;
export const BLOCKED = 2;
/** Of time that a flame graph has to show, and of which nothing is known. */
export const NO_STATE = 3;
export const STATE_NAMES = ["on-cpu", "runnable", "blocked"];
export const STATE_TITLES = ["On CPU", "Runnable", "Blocked"];

/** @param {number[]} totals by state */
export function sumOfStates(totals) {
  return totals[ON_CPU] + totals[RUNNABLE] + totals[BLOCKED];
}
