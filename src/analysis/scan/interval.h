/* Spans of time, and the arithmetic of cutting and scaling them. */
#pragma once

#include <sys/param.h>

#include "base/vec.h"
#include "store/record.h"

/* From from_ns up to, but without, to_ns. */
struct interval {
	uint64_t from_ns, to_ns;
};

typedef VEC(struct interval) interval_vec;

/* How much of [start_ns, start_ns + duration_ns) lies inside. */
static inline uint64_t interval_overlap(struct interval interval, uint64_t start_ns,
					uint64_t duration_ns)
{
	uint64_t from_ns = MAX(interval.from_ns, start_ns);
	uint64_t to_ns = MIN(interval.to_ns, start_ns + duration_ns);

	return to_ns > from_ns ? to_ns - from_ns : 0;
}

/* value * part / whole, rounded down. */
static inline uint64_t proportion(uint64_t value, uint64_t part, uint64_t whole)
{
	uint64_t product;

	if (!whole || part == whole)
		return part ? value : 0;
	if (value == whole)
		return part;
	if (!__builtin_mul_overflow(value, part, &product))
		return product / whole;
	return (uint64_t)((unsigned __int128)value * part / whole);
}

/* The first length_ns of evenly mixed time. No state ever falls as length_ns grows, so the pieces
 * between any cuts add up to the whole. */
static inline struct totals totals_prefix(const struct totals *totals, uint64_t length_ns)
{
	const uint64_t *ns = totals->ns;
	uint64_t on_cpu_ns = proportion(ns[STATE_ON_CPU], length_ns, totals_sum(totals));
	uint64_t runnable_ns = proportion(ns[STATE_RUNNABLE], length_ns - on_cpu_ns,
					  ns[STATE_RUNNABLE] + ns[STATE_BLOCKED]);

	return (struct totals){ .ns = { [STATE_ON_CPU] = on_cpu_ns,
					[STATE_RUNNABLE] = runnable_ns,
					[STATE_BLOCKED] = length_ns - on_cpu_ns - runnable_ns } };
}

static inline struct totals totals_since(const struct totals *later, const struct totals *earlier)
{
	struct totals increase;

#pragma GCC unroll 3
	for (int state = 0; state < STATE_COUNT; state++)
		increase.ns[state] = later->ns[state] - earlier->ns[state];
	return increase;
}

static inline void totals_add(struct totals *sum, const struct totals *more)
{
	for (enum state state = 0; state < STATE_COUNT; state++)
		sum->ns[state] += more->ns[state];
}

/* Rounds an estimate, and keeps it where sums of a few cannot overflow. */
static inline uint64_t rounded(double estimate)
{
	return estimate <= 0 ? 0 : (uint64_t)MIN(estimate + 0.5, 0x1p62);
}

static inline uint64_t scaled(uint64_t ns, double factor)
{
	return factor == 1 ? ns : rounded((double)ns * factor);
}
