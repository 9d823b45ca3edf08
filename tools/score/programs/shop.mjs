// shop.mjs PORT MODE fault|twin: a service on Node.js. The twin has the results in a cache.
import { execFileSync } from "node:child_process";
import { pbkdf2Sync } from "node:crypto";
import { createServer } from "node:http";
import { argv } from "node:process";

const [port, mode, variant] = argv.slice(2);
let count = 0;

/** @returns {Buffer} */
function hashPassword() {
  return pbkdf2Sync("password", "salt", 150000, 64, "sha512");
}

/** @returns {Buffer} */
function convertImage() {
  return execFileSync("sleep", ["0.12"]);
}

createServer((_, response) => {
  if (++count % 25 === 0 && variant === "fault") {
    (mode === "hash" ? hashPassword : convertImage)();
  }
  response.end("ok");
}).listen(Number(port), "127.0.0.1");
