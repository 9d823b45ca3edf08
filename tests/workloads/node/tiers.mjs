// Blocks on its input again and again, in code of one tier, after printing what V8 says its stack is.
// Usage: node --allow-natives-syntax tiers.mjs Interpreter|Baseline|Maglev|Function
import { readSync, writeSync } from "node:fs";

const tier = process.argv[2];
const byte = Buffer.alloc(1);

/**
 * @param {string} intrinsic
 * @param {Function} target
 */
function tellV8(intrinsic, target) {
  new Function("target", `%${intrinsic}(target)`)(target);
}

/** @param {boolean} blocks */
function announce(blocks) {
  if (!blocks) return 0;
  Error.stackTraceLimit = Infinity;
  Error.prepareStackTrace = (_, sites) =>
    sites.map((site) => [site.getFunctionName(), site.getFileName(), site.getLineNumber()]);
  writeSync(1, `ready\n${JSON.stringify(new Error().stack?.slice(1))}\n`);
  return 1;
}

/** @param {boolean} blocks */
function 読む(blocks) {
  const start = 0;
  return readSync(0, byte, start, announce(blocks));
}

class Café {
  /** @param {boolean} blocks */
  constructor(blocks) {
    this.count = 1;
    this.count += this.load(blocks);
  }

  /** @param {boolean} blocks */
  load(blocks) {
    return 読む(blocks);
  }
}

const routes = {};
/** @param {boolean} blocks */
routes.order = function (blocks) {
  let sum = 0;
  [1].forEach((step) => {
    sum += step + new Café(blocks).count;
  });
  return sum;
};

/** @param {boolean} blocks */
function serve(blocks) {
  if (blocks === undefined) return 0;
  return 1 + routes.order(blocks);
}

setImmediate(() => {
  const functions = [serve, routes.order, Café, Café.prototype.load, 読む];
  const optimises = tier === "Maglev" || tier === "Function";

  tellV8("NeverOptimizeFunction", announce);
  tellV8("NeverOptimizeFunction", readSync);
  for (const each of functions) {
    tellV8(optimises ? "PrepareFunctionForOptimization" : "NeverOptimizeFunction", each);
    if (tier === "Baseline") tellV8("CompileBaseline", each);
  }
  for (let i = 0; optimises && i < 100; i++) serve(false);
  if (optimises) tellV8(`Optimize${tier}OnNextCall`, serve);
  while (serve(true) > 3);
});
