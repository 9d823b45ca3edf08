// An event loop that computes, blocks and waits for timers. Usage: node service.mjs SECONDS
import { setTimeout } from "node:timers/promises";

const cell = new Int32Array(new SharedArrayBuffer(4));
const counts = new Map();

function save(key) {
  Atomics.wait(cell, 0, 0, 2);
  counts.set(key, (counts.get(key) ?? 0) + 1);
}

function parse(request) {
  const words = Array.from({ length: 3000 }, (_, i) => String((i * request) % 9973));
  return JSON.parse(JSON.stringify(words)).sort()[1500];
}

async function serve(end) {
  for (let request = 1; Date.now() < end; request++) {
    save(parse(request));
    await setTimeout(1);
  }
}

console.log("ready");
await serve(Date.now() + 1000 * Number(process.argv[2]));
