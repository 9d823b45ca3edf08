/* The flight buffer: the latest part of a recording, compressed, in segments. Each comes with the
 * preamble of a file that would begin there, so writing one takes no more than copying blocks. */
#pragma once

#include "store/wire.h"

struct flight_segment {
	uint64_t start_ns;
	byte_vec preamble, body; /* whole blocks, the first of each fresh */
};

struct flight {
	uint64_t window_ns, limit_bytes;
	VEC(struct flight_segment) segments;
	bool shortened; /* the limit cut into the window */
};

void flight_deinit(struct flight *flight);

/* These two empty *blocks. */
void flight_begin_segment(struct flight *flight, uint64_t start_ns, byte_vec *blocks);
void flight_append(struct flight *flight, byte_vec *blocks);

/* At a checkpoint: drops what is too old or too much, and tells whether a segment should end. */
bool flight_checkpoint(struct flight *flight, uint64_t time_ns);

/* The last segment that begins at or before that time, or else the first. */
size_t flight_segment_at(const struct flight *flight, uint64_t time_ns);
