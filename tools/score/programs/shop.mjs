// shop.mjs PORT MODE fault|twin: a service on Node.js. The twin has the results in a cache.
import { execFileSync } from "node:child_process";
import { pbkdf2, pbkdf2Sync } from "node:crypto";
import { stat } from "node:fs/promises";
import { createServer, get } from "node:http";
import { argv } from "node:process";

const [port, mode, variant, upstream] = argv.slice(2);
let count = 0;

/** @returns {Buffer} */
function hashPassword() {
  return pbkdf2Sync("password", "salt", 150000, 64, "sha512");
}

/** @returns {Buffer} */
function convertImage() {
  return execFileSync("sleep", ["0.12"]);
}

if (mode === "threads" && variant === "fault") {
  setInterval(() => pbkdf2("password", "salt", 150000, 64, "sha512", () => {}), 400);
}

const carts = Array.from({ length: mode === "gc" ? 1_500_000 : 0 }, (_, id) => ({ id }));

/** @returns {void} */
function trimHeap() {
  if (variant === "fault" && carts.length) globalThis.gc?.();
}

setInterval(trimHeap, 300);
createServer(async (_, response) => {
  if (mode === "threads") {
    await stat(".");
  } else if (mode === "upstream") {
    await new Promise((done) => get(`http://${upstream}`, (got) => got.on("end", done).resume()));
  } else if (mode !== "gc" && ++count % 25 === 0 && variant === "fault") {
    (mode === "hash" ? hashPassword : convertImage)();
  }
  response.end("ok");
}).listen(Number(port), "127.0.0.1");
