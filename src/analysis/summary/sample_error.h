/* How far a sum of sampled times may be from the truth. */
#pragma once

#include <math.h>
#include <stdint.h>

struct sample_sums {
	uint64_t count, ns;
	double squares;
};

static inline void sample_sums_add(struct sample_sums *sums, uint64_t weight_ns)
{
	sums->count++;
	sums->ns += weight_ns;
	sums->squares += (double)weight_ns * (double)weight_ns;
}

/* At 95% confidence. The samples share out an exact total, all_ns, so a large part of it is surer
 * than its count says; but even of the whole, one more sample could have fallen elsewhere. */
static inline uint64_t sample_error_ns(const struct sample_sums *sums, uint64_t all_ns)
{
	if (!sums->ns)
		return 0;

	double rest = all_ns > sums->ns ? 1 - (double)sums->ns / (double)all_ns : 0;
	/* Where weights differ, the heavy samples are the ones that count. */
	double one_more = sums->squares / (double)sums->ns / (double)sums->ns;

	return (uint64_t)(2 * sqrt(sums->squares * (rest + one_more)));
}
