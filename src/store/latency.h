/* The buckets in which requests are counted by duration: 16 to each power of two, so that none is
 * wider than 1/16 of its floor from 4 us up. The numbers are on disk. */
#pragma once

#include <stdint.h>

enum {
	LATENCY_UNIT_BITS = 8,
	LATENCY_STEPS = 16,
	LATENCY_BUCKETS = 448, /* the last also takes all from 9 minutes up */
	LATENCY_BUCKETS_A_RECORD = 32,
};

static inline uint64_t latency_floor_ns(unsigned bucket)
{
	unsigned octave = bucket / LATENCY_STEPS, step = bucket % LATENCY_STEPS;
	uint64_t units = octave ? (uint64_t)(LATENCY_STEPS + step) << (octave - 1) % 64 : step;

	return units << LATENCY_UNIT_BITS;
}

static inline unsigned latency_bucket(uint64_t duration_ns)
{
	uint64_t units = duration_ns >> LATENCY_UNIT_BITS;
	unsigned shift = units < LATENCY_STEPS ? 0 : 59 - __builtin_clzll(units);
	uint64_t bucket = (uint64_t)shift * LATENCY_STEPS + (units >> shift);

	return bucket < LATENCY_BUCKETS ? bucket : LATENCY_BUCKETS - 1;
}
