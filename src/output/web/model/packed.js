/* Reads the numbers that html_pack.c wrote: seven bits a byte, deflated, in base 64. */

/** @param {string} base64 */
function decodeBase64(base64) {
  const native = /** @type {{fromBase64?: (text: string) => Uint8Array<ArrayBuffer>}} */ (
    Uint8Array
  );
  if (native.fromBase64) return native.fromBase64(base64);
  const text = atob(base64);
  const bytes = new Uint8Array(text.length);
  for (let i = 0; i < text.length; i++) bytes[i] = text.charCodeAt(i);
  return bytes;
}

/** @param {string} base64 */
export async function inflate(base64) {
  const inflater = new DecompressionStream("deflate");
  const stream = new Response(decodeBase64(base64)).body?.pipeThrough(inflater);
  return new Uint8Array(await new Response(stream).arrayBuffer());
}

export class NumberReader {
  /** @param {Uint8Array} bytes @param {number} offset */
  constructor(bytes, offset) {
    this.bytes = bytes;
    this.offset = offset;
  }

  /** Multiplies rather than shifts, since times pass 32 bits. */
  next() {
    let byte = this.bytes[this.offset++];
    let value = byte & 0x7f;
    for (let scale = 0x80; byte & 0x80; scale *= 0x80) {
      byte = this.bytes[this.offset++];
      value += (byte & 0x7f) * scale;
    }
    return value;
  }

  /** @param {number} count */
  skip(count) {
    for (let left = count; left;) if (!(this.bytes[this.offset++] & 0x80)) left--;
  }

  /**
   * A count, then that many rows.
   * @template Row
   * @param {() => Row} readRow
   */
  list(readRow) {
    return Array.from({ length: this.next() }, readRow);
  }
}
