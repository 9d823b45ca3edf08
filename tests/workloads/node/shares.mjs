// Computes in four functions, and prints the microseconds of CPU time that each took.
import { readSync, writeSync } from "node:fs";

const numbers = Array.from({ length: 20 }, (_, i) => i);
const words = "some words ".repeat(20);

/** @param {number} x */
function step(x) {
  return Math.sqrt(x + 1);
}

/** @param {number} count */
function arithmetic(count) {
  let sum = 0;
  for (let i = 0; i < 200 * count; i++) sum = step(sum);
  return sum;
}

/** @param {number} count */
function builtins(count) {
  for (let i = 0; i < count; i++) numbers.sort((a, b) => (i % 2 ? a - b : b - a));
}

/** @param {number} count */
function native(count) {
  for (let i = 0; i < count; i++) JSON.parse('{"list": [1, 2, 3], "text": "some words"}');
}

/** @param {number} count */
function pattern(count) {
  for (let i = 0; i < count; i++) /^(\w+ )+$/.test(words);
}

function cpuTime() {
  const { user, system } = process.cpuUsage();
  return user + system;
}

const spent = new Map([arithmetic, builtins, native, pattern].map((each) => [each, 0]));
for (let i = 0; i < 30; i++) for (const each of spent.keys()) each(1000);
writeSync(1, "ready\n");
readSync(0, Buffer.alloc(1));
// Short turns, so that a change in the machine's speed meets all of them alike.
for (let round = 0; round < 30; round++) {
  for (const [each, before] of spent) {
    const start = cpuTime();
    for (let i = 0; i < 10; i++) each(1000);
    spent.set(each, before + cpuTime() - start);
  }
}
writeSync(1, `${JSON.stringify([...spent].map(([each, time]) => [each.name, time]))}\n`);
readSync(0, Buffer.alloc(1));
