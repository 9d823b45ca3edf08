/* --budget: the rates at which sampling costs no more than a share of the target's CPU time.
 *
 * Precision comes from the number of samples, so the first ones are taken at the highest rate
 * whatever they cost. A rate depends only on the past, so weighing by it is without bias. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum sample_kind {
	SAMPLES_ON_CPU,
	SAMPLES_OF_WAITS,
	SAMPLE_KINDS
};

/* Since the recording began. */
struct sampling_use {
	uint64_t count[SAMPLE_KINDS];
	uint64_t cost_ns[SAMPLE_KINDS]; /* taken from the target itself */
	/* The recorder gets to a sample later, and perhaps after the rate has changed. */
	uint64_t decoded[SAMPLE_KINDS], decode_ns[SAMPLE_KINDS];
};

struct sampling_rate {
	double hz, least_hz, most_hz;
	double most_a_second; /* samples, of all threads together */
	uint64_t free_until;  /* the count of samples from which the budget applies */
	/* Averages over the last moments. */
	double cost_at_1_hz; /* in CPUs */
	double threads;      /* that were there to be sampled */
};

struct sampling_budget {
	double share, cpu_count;
	struct sampling_rate rates[SAMPLE_KINDS];
	struct sampling_use use;
	uint64_t start_ns, updated_ns;
};

/* `use` is what was taken before, and does not count. */
void sampling_budget_init(struct sampling_budget *budget, double share, double most_hz,
			  long cpu_count, const struct sampling_use *use, uint64_t now_ns);

/* About ten times a second. Returns whether a rate has changed. */
bool sampling_budget_update(struct sampling_budget *budget, const struct sampling_use *use,
			    uint64_t now_ns);
