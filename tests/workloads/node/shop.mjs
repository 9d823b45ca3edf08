// An HTTP server that reads a file, renders a page, signs it and compresses it for each request.
// Usage: node shop.mjs PORT
import { createHmac } from "node:crypto";
import { readFile } from "node:fs/promises";
import { createServer } from "node:http";
import { promisify } from "node:util";
import { gzip } from "node:zlib";

const compress = promisify(gzip);
const catalogue = JSON.stringify(
  Array.from({ length: 100 }, (_, id) => ({ id, name: `item <${id}>`, cents: (id * 7919) % 1000 })),
);

/** @param {{name: string, cents: number}} item */
function renderItem(item) {
  const name = item.name.replace(/[<>&]/g, (character) => `&#${character.charCodeAt(0)};`);
  return `<li>${name}: ${(item.cents / 100).toFixed(2)}</li>`;
}

/** @param {URL} url */
async function renderPage(url) {
  const footer = await readFile(new URL(import.meta.url), "utf8");
  /** @type {{name: string, cents: number}[]} */
  const items = JSON.parse(catalogue);
  const list = items.sort((a, b) => a.cents - b.cents).map(renderItem);
  return `<h1>${url.pathname}</h1><ul>${list.join("")}</ul>${footer.length}`;
}

createServer(async function serve(request, response) {
  const page = await renderPage(new URL(request.url ?? "/", "http://localhost"));
  response.setHeader("ETag", createHmac("sha256", "key").update(page).digest("hex"));
  response.setHeader("Content-Encoding", "gzip");
  response.end(await compress(page, { level: 1 }));
}).listen(Number(process.argv[2]), "127.0.0.1");
