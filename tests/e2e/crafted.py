"""Writes recordings by docs/format.md alone, with good checksums and any content."""

import struct
import zlib

STRING, FRAME, STACK, TASK = 1, 3, 4, 5
INFO, THREAD, PROGRESS, THREAD_END, WAIT, SAMPLE, SPAN, MAPPING = 16, 18, 19, 20, 21, 23, 24, 25
NOTE, CHECKPOINT, END = 29, 32, 33
FRESH, CLOSING = 1, 2
BLOCK_BYTES, INFLATION = 1 << 20, 32
START_NS = 10**12


def varint(number):
    out = bytearray()
    while number >= 0x80:
        out.append(number & 0x7F | 0x80)
        number >>= 7
    return bytes(out + bytes([number]))


def entry(tag, *values):
    mask = sum(1 << i for i, value in enumerate(values) if value)
    body = varint(mask) + b"".join(varint(value) for value in values if value)
    return varint(tag) + varint(len(body)) + body


def pack(content):
    """As small as the limit on inflation allows: empty stored blocks pad the stream."""
    packer = zlib.compressobj(1)
    payload = packer.compress(content) + packer.flush(zlib.Z_SYNC_FLUSH)
    missing = len(content) // INFLATION - len(payload)
    return payload + b"\0\0\0\xff\xff" * (missing // 5 + 1) + packer.flush()


class Crafted:
    """Records in the order of the calls. Instants are offsets from the start."""

    def __init__(self):
        self.data = bytearray(b"\x89OFFCPU\n\2\0\0\0")
        self.chain, self.flags = zlib.crc32(self.data), FRESH
        self.content, self.instant_ns = bytearray(), 0
        self.counts = {STRING: 0, FRAME: 0, STACK: 0, TASK: 0}
        self.add(entry(INFO, 1, self.at(0), 0, 1))
        self.checkpoint(0)

    def at(self, offset_ns):
        step, self.instant_ns = START_NS + offset_ns - self.instant_ns, START_NS + offset_ns
        return 2 * step if step >= 0 else -2 * step - 1

    def end_block(self, flags=0):
        payload = pack(bytes(self.content))
        sizes = len(payload), len(self.content)
        header = struct.pack("<4I", *sizes, self.flags | flags, zlib.crc32(payload))
        self.chain = zlib.crc32(header, self.chain)
        self.data += header + struct.pack("<I", self.chain) + payload
        self.content, self.flags = bytearray(), 0

    def add(self, entries, times=1):
        while times:
            fitting = min(times, (BLOCK_BYTES - len(self.content)) // len(entries))
            self.content += entries * fitting
            times -= fitting
            if times:
                self.end_block()

    def define(self, tag, definition):
        self.add(definition)
        self.counts[tag] += 1
        return self.counts[tag]

    def string(self, text):
        return self.define(STRING, varint(STRING) + varint(len(text)) + text.encode())

    def stacks(self, name, depth):
        """A function that calls itself: the stack of each depth."""
        frame = self.define(FRAME, entry(FRAME, self.string(name)))
        return [self.define(STACK, entry(STACK, frame, min(i, 1))) for i in range(depth)]

    def thread(self, number, comm=0, at_ns=0):
        self.add(entry(THREAD, number, 0, self.at(at_ns), 0, 0, 0, 1, number, 0, 0, comm))

    def exit(self, number, at_ns, on_cpu_ns=0, blocked_ns=0):
        self.add(entry(THREAD_END, number, self.at(at_ns), on_cpu_ns, 0, blocked_ns, 1))

    def first_wait(self, thread, blocked_ns, stack=0, waker=0):
        """From the start on. A waker is a thread's number."""
        task = waker and self.define(TASK, entry(TASK, waker, 1, waker)) + 1
        cause = [0, 0, 0, stack + 1, 0, 0, task, 0, 0, 3, 2 if waker else 0]
        self.add(entry(WAIT, thread, 0, 2 * blocked_ns, *cause, 0, 0, 0, 0, START_NS))

    def next_waits(self, thread, times=1, stack=None):
        """Each as long as the one before, and right after it."""
        self.add(entry(WAIT, thread, 0, 0, 0, 0, 0, 0 if stack is None else stack + 1), times)

    def checkpoint(self, at_ns):
        self.add(entry(CHECKPOINT, self.at(at_ns)))
        self.end_block(CLOSING)

    def save(self, path, end_ns):
        self.checkpoint(end_ns)
        self.add(entry(END))
        self.end_block(CLOSING)
        path.write_bytes(self.data)
        return path
