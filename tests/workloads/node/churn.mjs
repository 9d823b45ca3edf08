// Two threads make functions, have them optimised, deoptimised, moved and freed. inner_N is called
// only by outer_N. Usage: node --expose-gc churn.mjs
import { readSync, writeSync } from "node:fs";
import { runInThisContext } from "node:vm";
import { isMainThread, Worker, workerData } from "node:worker_threads";

const FUNCTIONS = 24;

/** @param {number} number */
function makeFunctions(number) {
  const source = `${"\r\n".repeat(number)}(() => {
    function inner_${number}(x) { let sum = x; for (let i = 0; i < 50; i++) sum = [sum, i][i & 1]; return sum }
    return function outer_${number}(x, waits) { let sum = 0; if (waits) Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 3); for (let i = 0; i < 200; i++) sum = inner_${number}(x); return sum }
  })`;
  return runInThisContext(source, { filename: `made_${number}.js` });
}

/** @param {number} first */
function churn(first) {
  for (let number = first; number < first + FUNCTIONS; number++) {
    const makeClosure = makeFunctions(number);
    for (const value of [1, 0.5, "text"]) for (let i = 0; i < 30; i++) makeClosure()(value, false);
    makeClosure()(1, true);
    if (number % 8 === 0) globalThis.gc?.();
  }
}

/** @param {Int32Array} cell */
function wakeMain(cell) {
  while (!Atomics.notify(cell, 0)) Atomics.wait(cell, 1, 0, 20);
}

/** @param {Int32Array} cell */
function awaitWorker(cell) {
  Atomics.store(cell, 2, 1);
  Atomics.wait(cell, 0, 0);
}

if (isMainThread) {
  const cell = new Int32Array(new SharedArrayBuffer(12));
  writeSync(1, "ready\n");
  readSync(0, Buffer.alloc(1));
  new Worker(new URL(import.meta.url), { workerData: cell }).on("online", () => {
    churn(100);
    awaitWorker(cell);
    writeSync(1, "done\n");
    readSync(0, Buffer.alloc(1));
  });
} else {
  churn(200);
  while (!Atomics.load(workerData, 2)) Atomics.wait(workerData, 1, 0, 20);
  Atomics.wait(workerData, 1, 0, 200);
  wakeMain(workerData);
  Atomics.wait(workerData, 1, 0);
}
