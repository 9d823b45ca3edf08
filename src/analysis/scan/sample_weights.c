#include "analysis/scan/sample_weights.h"

#include "analysis/scan/interval.h"

/* Far above any real weight, and low enough that sums cannot overflow. */
#define WEIGHT_MAX (1ULL << 44)

/* Passes are few. Time that is many times what they stand for was spent where none of them came. */
#define PASS_STRETCH_MOST 4

/* A clock takes too few samples at the beginning of a burst, since its own interrupt may be what
 * ended the sleep. But the time in each part of a thread's bursts is known, so the samples of each
 * part are made to stand for that time. */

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

/* A part is weighed by itself only if its time is worth this many samples. A smaller one often has
 * none by chance, and is right on average only if it is pooled. */
enum {
	SAMPLES_DUE_LEAST = 4
};

static size_t index_of(uint8_t burst_part)
{
	return burst_part ? burst_part - 1 : BURST_PARTS;
}

static void bursts_add_tally(struct bursts *bursts, const struct tally *tally)
{
	for (size_t i = 0; i < BURST_PARTS; i++)
		bursts->burst_ns[i] += tally->burst_ns[i];
}

static void bursts_add_sample(struct bursts *bursts, uint8_t burst_part, uint64_t weight)
{
	bursts->sample_count++;
	bursts->weights[index_of(burst_part)] += weight;
}

/* The first part is no longer than an interrupt can take to arrive, so its samples may all fall in
 * the second. They have if that has a fair share of what both are due. */
static bool first_part_is_sampled_late(const struct bursts *bursts)
{
	return !bursts->weights[0] &&
	       bursts->weights[1] >= bursts->burst_ns[0] / 4 + bursts->burst_ns[1] / 4;
}

static void bursts_calibrate(struct bursts *bursts)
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
		if (i == 0 && first_part_is_sampled_late(bursts))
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

/* Never 0, and the weights of all samples add up to about what they did. */
static uint64_t bursts_weigh(const struct bursts *bursts, uint8_t burst_part, uint64_t weight)
{
	return MAX(1, scaled(weight, bursts->factors[index_of(burst_part)]));
}

/* One state of one thread. Weights are in the recorder's unit. */
struct share {
	uint64_t time_ns, first_ns;
	uint64_t received_weight, inside_weight, lost_weight, recovered_weight;
	bool is_from_passes; /* of --sample-only */
	/* While settling. */
	uint64_t sampled_ns, given_weight, given_ns;
};

struct counts {
	uint64_t switches;
	uint32_t histogram[HISTOGRAM_BUCKETS];
};

struct account {
	thread_index thread;
	uint32_t cpu;
	struct share shares[STATE_COUNT];
	struct bursts bursts;
	uint64_t stretches_ns, stretches_inside_ns;
	struct counts tallied, waits, waits_inside;
};

struct held_sample {
	struct sample sample;
	size_t counters_end; /* in weights.counters; 0 for none */
};

struct sample_weights {
	struct recording *recording;
	stack_id lost_stack, unsampled_stack;
	/* Only the threads that did something in this run, since most threads do nothing. */
	VEC(struct account) accounts;
	VEC(uint32_t) account_numbers; /* by thread_index, from 1 */
	VEC(struct held_sample) samples;
	VEC(uint64_t) counters;
};

struct sample_weights *sample_weights_create(struct recording *recording)
{
	struct sample_weights *weights = xcalloc(1, sizeof(*weights));

	weights->recording = recording;
	weights->lost_stack = catalog_add_marker(recording->catalog, 0, MARKER_LOST);
	weights->unsampled_stack = catalog_add_marker(recording->catalog, 0, MARKER_UNSAMPLED);
	return weights;
}

void sample_weights_destroy(struct sample_weights *weights)
{
	if (!weights)
		return;
	vec_deinit(&weights->accounts);
	vec_deinit(&weights->account_numbers);
	vec_deinit(&weights->samples);
	vec_deinit(&weights->counters);
	free(weights);
}

static void open_account(struct sample_weights *weights, thread_index thread)
{
	while (weights->account_numbers.count <= thread)
		vec_push(&weights->account_numbers, 0);
	vec_add(&weights->accounts)->thread = thread;
	weights->account_numbers.items[thread] = weights->accounts.count;
}

static inline struct account *account_of(struct sample_weights *weights, thread_index thread)
{
	if (thread >= weights->account_numbers.count || !weights->account_numbers.items[thread])
		open_account(weights, thread);
	return &weights->accounts.items[weights->account_numbers.items[thread] - 1];
}

void sample_weights_add_stretch(struct sample_weights *weights, const struct stretch *inside,
				uint64_t whole_ns, uint32_t cpu)
{
	struct account *account = account_of(weights, inside->thread);

	account->cpu = cpu;
	account->stretches_ns += whole_ns;
	account->stretches_inside_ns += totals_sum(&inside->totals);
	for (int state = 0; state < STATE_COUNT; state++) {
		struct share *share = &account->shares[state];

		if (!share->time_ns)
			share->first_ns = inside->start_ns;
		share->time_ns += inside->totals.ns[state];
	}
}

void sample_weights_add_running(struct sample_weights *weights, thread_index thread,
				uint64_t running_ns)
{
	account_of(weights, thread)->bursts.running_ns += running_ns;
}

void sample_weights_add_sample(struct sample_weights *weights, const struct sample *sample,
			       bool inside)
{
	struct account *account = account_of(weights, sample->thread);
	struct share *share = &account->shares[sample->state];
	uint64_t weight = MAX(1, MIN(sample->weight_ns, WEIGHT_MAX));

	share->received_weight += weight;
	share->is_from_passes |= sample->unfinished;
	if (sample->state == STATE_ON_CPU)
		bursts_add_sample(&account->bursts, sample->burst_part, weight);
	if (!inside)
		return;

	struct held_sample held = { .sample = *sample };

	held.sample.weight_ns = weight;
	held.sample.stack = sample->stack ?: weights->lost_stack;
	if (sample->counters) {
		for (size_t i = 0; i < COUNTERS_MAX; i++)
			vec_push(&weights->counters, sample->counters[i]);
		held.counters_end = weights->counters.count;
	}
	vec_push(&weights->samples, held);
}

void sample_weights_add_tally(struct sample_weights *weights, thread_index thread,
			      const struct tally *tally)
{
	struct account *account = account_of(weights, thread);

	account->tallied.switches += tally->switches;
	bursts_add_tally(&account->bursts, tally);
	for (size_t i = 0; i < HISTOGRAM_BUCKETS; i++)
		account->tallied.histogram[i] += tally->histogram[i];
	for (int state = 0; state < STATE_COUNT; state++)
		account->shares[state].lost_weight += MIN(tally->lost_weight[state], WEIGHT_MAX);
}

static void count_wait(struct counts *counts, uint64_t duration_ns)
{
	int bits = 64 - __builtin_clzll(duration_ns | 1);

	counts->switches++;
	counts->histogram[MIN(MAX(bits - 10, 0), HISTOGRAM_BUCKETS - 1)]++;
}

void sample_weights_add_wait(struct sample_weights *weights, thread_index thread,
			     uint64_t duration_ns, bool ended_inside)
{
	struct account *account = account_of(weights, thread);

	count_wait(&account->waits, duration_ns);
	if (ended_inside)
		count_wait(&account->waits_inside, duration_ns);
}

void sample_weights_add_recovered(struct sample_weights *weights, thread_index thread,
				  const struct totals *recovered)
{
	struct account *account = account_of(weights, thread);

	for (int state = 0; state < STATE_COUNT; state++)
		account->shares[state].recovered_weight += recovered->ns[state];
}

/* Timeline waits have their own times. The others are taken as spread evenly. */
static uint64_t count_inside(const struct account *account, uint64_t tallied, uint64_t waits,
			     uint64_t waits_inside)
{
	return waits_inside + proportion(tallied - MIN(tallied, waits),
					 account->stretches_inside_ns, account->stretches_ns);
}

static void settle_counts(const struct account *account, bool run_is_inside,
			  struct recording *recording)
{
	const struct counts *tallied = &account->tallied, *waits = &account->waits;
	const struct counts *inside = &account->waits_inside;

	recording->threads.items[account->thread].switches +=
		run_is_inside ? tallied->switches
			      : count_inside(account, tallied->switches, waits->switches,
					     inside->switches);
	for (size_t i = 0; i < HISTOGRAM_BUCKETS && recording->histograms.count; i++)
		recording->histograms.items[account->thread].counts[i] +=
			run_is_inside ? tallied->histogram[i]
				      : count_inside(account, tallied->histogram[i],
						     waits->histogram[i], inside->histogram[i]);
}

/* Sets aside the time that has no stack, and leaves the rest to the samples. */
static void settle_share(const struct sample_weights *weights, struct account *account,
			 enum state state, sample_handler *handler, void *context)
{
	struct share *share = &account->shares[state];
	uint64_t lost_weight =
		share->lost_weight - MIN(share->lost_weight, share->recovered_weight);
	uint64_t lost_ns =
		proportion(share->time_ns, lost_weight, lost_weight + share->received_weight);

	share->sampled_ns = share->inside_weight ? share->time_ns - lost_ns : 0;
	if (share->is_from_passes)
		share->sampled_ns =
			MIN(share->sampled_ns, PASS_STRETCH_MOST * share->inside_weight);
	if (state == STATE_ON_CPU && account->bursts.unsampled_ns)
		share->sampled_ns -= proportion(share->sampled_ns, account->bursts.unsampled_ns,
						account->bursts.running_ns);

	const struct {
		stack_id stack;
		uint64_t ns;
	} parts[] = {
		{ .stack = weights->lost_stack, .ns = lost_ns },
		{ .stack = weights->unsampled_stack,
		  .ns = share->time_ns - lost_ns - share->sampled_ns },
	};

	for (size_t i = 0; i < ARRAY_SIZE(parts); i++) {
		struct sample sample = {
			.time_ns = share->first_ns,
			.weight_ns = parts[i].ns,
			.thread = account->thread,
			.comm = weights->recording->threads.items[account->thread].comm,
			.cpu = account->cpu,
			.stack = parts[i].stack,
			.state = state,
			.made_up = true,
		};

		if (sample.weight_ns)
			handler(context, &sample);
	}
}

/* Rounds the running sum rather than each weight, so that nothing is left over. */
static uint64_t give(struct share *share, uint64_t weight)
{
	uint64_t before_ns = share->given_ns;

	share->given_weight += weight;
	share->given_ns = proportion(share->sampled_ns, share->given_weight, share->inside_weight);
	return share->given_ns - before_ns;
}

static void weigh_samples(struct sample_weights *weights)
{
	vec_for_each(account, &weights->accounts)
		bursts_calibrate(&account->bursts);
	vec_for_each(held, &weights->samples) {
		struct sample *sample = &held->sample;
		struct account *account = account_of(weights, sample->thread);

		if (sample->state == STATE_ON_CPU)
			sample->weight_ns = bursts_weigh(&account->bursts, sample->burst_part,
							 sample->weight_ns);
		account->shares[sample->state].inside_weight += sample->weight_ns;
	}
}

void sample_weights_settle(struct sample_weights *weights, bool run_is_inside,
			   sample_handler *handler, void *context)
{
	weigh_samples(weights);
	vec_for_each(account, &weights->accounts) {
		settle_counts(account, run_is_inside, weights->recording);
		for (int state = 0; state < STATE_COUNT; state++)
			settle_share(weights, account, state, handler, context);
	}
	vec_for_each(held, &weights->samples) {
		struct sample *sample = &held->sample;
		struct share *share = &account_of(weights, sample->thread)->shares[sample->state];

		sample->weight_ns = give(share, sample->weight_ns);
		if (held->counters_end)
			sample->counters =
				&weights->counters.items[held->counters_end - COUNTERS_MAX];
		handler(context, sample);
	}
	vec_for_each(account, &weights->accounts)
		weights->account_numbers.items[account->thread] = 0;
	weights->accounts.count = 0;
	weights->samples.count = 0;
	weights->counters.count = 0;
}
