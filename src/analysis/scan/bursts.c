#include "analysis/scan/bursts.h"

#include "analysis/scan/interval.h"

/* A part is weighed by itself only if its time is worth this many samples. A smaller one often has
 * none by chance, and is right on average only if it is pooled. */
enum {
	SAMPLES_DUE_LEAST = 4
};

static size_t index_of(uint8_t burst_part)
{
	return burst_part ? burst_part - 1 : BURST_PARTS;
}

void bursts_add_tally(struct bursts *bursts, const struct tally *tally)
{
	for (size_t i = 0; i < BURST_PARTS; i++)
		bursts->burst_ns[i] += tally->burst_ns[i];
}

void bursts_add_sample(struct bursts *bursts, uint8_t burst_part, uint64_t weight)
{
	bursts->sample_count++;
	bursts->weights[index_of(burst_part)] += weight;
}

void bursts_calibrate(struct bursts *bursts)
{
	uint64_t all_weight = 0;

	for (size_t i = 0; i < RUNNING_PARTS; i++) {
		all_weight += bursts->weights[i];
		bursts->factors[i] = 1;
	}
	if (!all_weight || !bursts->running_ns)
		return;

	uint64_t least_ns = proportion(all_weight, SAMPLES_DUE_LEAST, bursts->sample_count);
	uint64_t left_ns = bursts->running_ns, pool_ns = 0, pool_weight = 0;

	for (size_t first = 0, i = 0; i < RUNNING_PARTS; i++) {
		uint64_t part_ns = i < BURST_PARTS ? MIN(bursts->burst_ns[i], left_ns) : left_ns;

		left_ns -= part_ns;
		pool_ns += part_ns;
		pool_weight += bursts->weights[i];
		if (i < BURST_PARTS && (pool_ns < least_ns || left_ns < least_ns))
			continue;
		if (!pool_weight)
			bursts->unsampled_ns += pool_ns;
		for (; first <= i; first++)
			if (pool_weight)
				bursts->factors[first] = (double)pool_ns /
							 (double)bursts->running_ns /
							 ((double)pool_weight / (double)all_weight);
		pool_ns = pool_weight = 0;
	}
}

uint64_t bursts_weigh(const struct bursts *bursts, uint8_t burst_part, uint64_t weight)
{
	return MAX(1, scaled(weight, bursts->factors[index_of(burst_part)]));
}
