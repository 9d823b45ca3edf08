/* A clock takes too few samples at the beginning of a burst, since its own interrupt may be what
 * ended the sleep. But the time in each part of a thread's bursts is known, so the samples of each
 * part are made to stand for that time. */
#pragma once

#include "store/record.h"

enum {
	/* The last is all other running. */
	RUNNING_PARTS = BURST_PARTS + 1
};

/* One thread's running between two checkpoints. A zeroed one is empty. */
struct bursts {
	uint64_t running_ns, burst_ns[BURST_PARTS];
	uint64_t sample_count, weights[RUNNING_PARTS];
	/* From bursts_calibrate() on. */
	double factors[RUNNING_PARTS];
	uint64_t unsampled_ns; /* of running_ns */
};

void bursts_add_tally(struct bursts *bursts, const struct tally *tally);
void bursts_add_sample(struct bursts *bursts, uint8_t burst_part, uint64_t weight);
void bursts_calibrate(struct bursts *bursts);
/* Never 0, and the weights of all samples add up to about what they did. */
uint64_t bursts_weigh(const struct bursts *bursts, uint8_t burst_part, uint64_t weight);
