#include "record/overload/governor.h"

#include <math.h>
#include <sys/param.h>

#include "base/units.h"
#include "record/perf/interrupt_cost.h"

enum {
	NEARLY_FULL_PERCENT = 87,
	/* The timer fires on all CPUs, however quiet the target, and --sample-only stays on. */
	SAMPLE_ONLY_HZ_MOST = 99,
	SAMPLE_ONLY_FIRST_HZ = 499,
	PASS_HZ_MOST = 49,
	WAITS_A_PASS_LEAST = 50,
	/* What a pass counts for among the first samples. Most of many threads are idle. */
	SAMPLES_A_PASS = 2,
	THREADS_A_SAMPLE = 5,
	/* Beyond this a sample has had a file's tables read, which no lower rate would save. */
	DECODE_NS_MOST = 500000,
};

static uint64_t period_ns_of(const struct governor *governor, enum sample_kind kind)
{
	return (uint64_t)(NS_PER_S / governor->budget.rates[kind].hz);
}

/* One on-CPU sample in this many is kept, where the event itself cannot be slowed. */
static uint32_t sample_stride(const struct governor *governor)
{
	const struct sampling_rate *rate = &governor->budget.rates[SAMPLES_ON_CPU];
	uint64_t event_period_ns = sampling_can_change_rate(governor->sampling)
					   ? period_ns_of(governor, SAMPLES_ON_CPU)
					   : (uint64_t)(NS_PER_S / rate->most_hz);
	uint64_t period_ns =
		MAX(period_ns_of(governor, SAMPLES_ON_CPU), detail_period_ns(&governor->detail));

	/* What a thread counts after its last sample is never read, so a group needs them all. */
	if (sampling_event_count(governor->sampling) > 1)
		return 1;
	return (period_ns + event_period_ns / 2) / event_period_ns;
}

uint64_t governor_pass_period_ns(const struct governor *governor)
{
	return MIN(period_ns_of(governor, SAMPLES_OF_WAITS), governor->options->checkpoint_ns);
}

/* A shorter wait may fall between two passes. */
static uint64_t threshold_ns_of(const struct governor *governor)
{
	uint64_t asked_ns = detail_threshold_ns(&governor->detail);
	uint64_t period_ns = period_ns_of(governor, SAMPLES_OF_WAITS);

	if (!governor->samples_only)
		return asked_ns;
	return MAX(asked_ns, MIN(period_ns, governor->options->trigger.after_ns ?: period_ns));
}

static struct record_detail apply(const struct governor *governor)
{
	volatile struct raw_control *control = programs_control(governor->programs);
	uint64_t period_ns =
		MAX(period_ns_of(governor, SAMPLES_OF_WAITS), detail_period_ns(&governor->detail));
	uint64_t pass_ns = governor_pass_period_ns(governor);

	if (sampling_can_change_rate(governor->sampling))
		sampling_set_frequency(governor->sampling,
				       (uint64_t)governor->budget.rates[SAMPLES_ON_CPU].hz);

	uint64_t frequency_hz = sampling_frequency_hz(governor->sampling);

	control->threshold_ns = threshold_ns_of(governor);
	control->short_wait_period_ns = period_ns;
	control->short_wait_rate = RAW_WHOLE_PERIOD / period_ns;
	control->sample_stride = sample_stride(governor);
	/* Each checkpoint takes a pass, so below that rate a pass takes only some of the waits. */
	control->wait_stride = (period_ns + pass_ns / 2) / pass_ns;
	control->times_bursts = !governor->samples_only && sampling_opened(governor->sampling, 0) &&
				sampling_counts_all_time(governor->sampling);
	return (struct record_detail){
		.threshold_ns = control->threshold_ns,
		.short_wait_period_ns = period_ns,
		.sample_period_ns =
			frequency_hz ? control->sample_stride * NS_PER_S / frequency_hz : 0,
		.sample_only = governor->samples_only,
	};
}

static void apply_and_record(const struct governor *governor, uint64_t now_ns)
{
	struct record record = { .type = RECORD_DETAIL, .detail = apply(governor) };

	record.detail.time_ns = now_ns;
	feed_put(governor->feed, &record);
}

static void restart_budget(struct governor *governor, uint64_t now_ns)
{
	struct sampling_rate *passes = &governor->budget.rates[SAMPLES_OF_WAITS];
	struct sampling_use use = governor_sampling_use(governor);
	double share = recorder_options_budget_ppm(governor->options) / 1e6;

	/* The other half is for the checkpoints and the rest of the recorder's work. */
	sampling_budget_init(&governor->budget, governor->samples_only ? share / 2 : share,
			     (double)governor->asked_hz, governor->priority.cpu_count, &use,
			     now_ns);
	if (!governor->samples_only)
		return;
	passes->most_a_second = INFINITY; /* the cost of a pass is in the budget already */
	passes->hz = passes->most_hz = MIN(passes->most_hz, PASS_HZ_MOST);
	if (share)
		governor->budget.rates[SAMPLES_ON_CPU].hz =
			governor->budget.rates[SAMPLES_ON_CPU].most_hz = SAMPLE_ONLY_FIRST_HZ;
}

/* The first samples of either kind are enough. */
static void end_fast_start(struct governor *governor)
{
	for (int kind = 0; kind < SAMPLE_KINDS; kind++) {
		struct sampling_rate *rate = &governor->budget.rates[kind];

		rate->free_until = 0;
		rate->most_hz = MIN(rate->most_hz, SAMPLE_ONLY_HZ_MOST);
	}
}

void governor_sample_only(struct governor *governor, bool samples_only)
{
	uint64_t now_ns = clock_ns(CLOCK_MONOTONIC);

	governor->samples_only = samples_only;
	restart_budget(governor, now_ns);
	if (samples_only && governor->budget.share)
		end_fast_start(governor);
	apply_and_record(governor, now_ns);
	channels_vary_sampling(governor->channels);
}

void governor_start(struct governor *governor, const struct recorder_options *options)
{
	const struct opened_event *leader = sampling_opened(governor->sampling, 0);
	uint64_t hz = sampling_frequency_hz(governor->sampling) ?: SAMPLING_DEFAULT_HZ;

	governor->detail = (struct detail){ .asked_threshold_ns = options->threshold_ns,
					    .asked_period_ns = NS_PER_S / hz };
	governor->interrupt_ns = leader ? interrupt_cost_ns(&leader->attr) : 0;
	governor->options = options;
	governor->asked_hz = hz;
	governor->samples_only = options->sample_only;
	restart_budget(governor, 0);
	apply(governor);
}

void governor_begin_recording(struct governor *governor, uint64_t start_ns)
{
	restart_budget(governor, start_ns);
	apply_and_record(governor, start_ns);
}

void governor_before_drain(struct governor *governor, const struct workload_signs *signs)
{
	struct workload_signs present = *signs;

	present.has_no_hooks = governor->samples_only;
	priority_set(&governor->priority,
		     priority_needed(&governor->priority, &present, clock_ns(CLOCK_MONOTONIC)));
}

void governor_after_drain(struct governor *governor, const struct workload_signs *signs)
{
	uint64_t now_ns = clock_ns(CLOCK_MONOTONIC);

	if (!detail_update(&governor->detail, signs->ring_percent >= NEARLY_FULL_PERCENT, now_ns))
		return;
	apply_and_record(governor, now_ns);
	if (!governor->has_thinned && !governor->budget.share && sample_stride(governor) > 1) {
		governor->has_thinned = true;
		feed_note(governor->feed, "the recorder could not keep up, so at times it took "
					  "fewer samples than -F or -c asks for");
	}
}

struct sampling_use governor_sampling_use(const struct governor *governor)
{
	const struct raw_cpu *cpus = programs_read_cpus(governor->programs);
	struct sampling_use use = governor->use;

	for (int cpu = 0; cpu < programs_cpu_count(governor->programs); cpu++) {
		const struct raw_sampling *taken = &cpus[cpu].sampling;

		use.count[SAMPLES_ON_CPU] += taken->samples;
		use.cost_ns[SAMPLES_ON_CPU] +=
			taken->sample_ns + taken->samples * governor->interrupt_ns;
		use.count[SAMPLES_OF_WAITS] += taken->short_waits;
		use.cost_ns[SAMPLES_OF_WAITS] += taken->short_wait_ns + taken->waker_ns;
	}
	return use;
}

static void keep_to_budget(struct governor *governor)
{
	struct sampling_use use = governor_sampling_use(governor);
	uint64_t now_ns = clock_ns(CLOCK_MONOTONIC);

	for (int kind = 0; kind < SAMPLE_KINDS && governor->samples_only; kind++)
		if (use.count[kind] >= governor->budget.rates[kind].free_until)
			end_fast_start(governor);
	if (sampling_budget_update(&governor->budget, &use, now_ns))
		apply_and_record(governor, now_ns);
}

void governor_count_decode(struct governor *governor, enum raw_kind event, uint64_t cost_ns)
{
	enum sample_kind kind = event == RAW_SAMPLE ? SAMPLES_ON_CPU : SAMPLES_OF_WAITS;

	governor->use.decoded[kind] += event != RAW_WAKE;
	governor->use.decode_ns[kind] += MIN(cost_ns, DECODE_NS_MOST);
}

void governor_count_pass(struct governor *governor, size_t thread_count, size_t new_waits,
			 uint64_t cost_ns)
{
	struct sampling_rate *passes = &governor->budget.rates[SAMPLES_OF_WAITS];
	uint64_t met = new_waits * programs_control(governor->programs)->wait_stride;
	uint64_t free_until = passes->free_until;

	/* Leaving waits out saves nothing where the cost is that of visiting idle threads. */
	passes->least_hz = (double)NS_PER_S / (double)governor->options->checkpoint_ns /
			   MAX((double)met / WAITS_A_PASS_LEAST, 1);
	governor->use.count[SAMPLES_OF_WAITS] += SAMPLES_A_PASS + thread_count / THREADS_A_SAMPLE;
	governor->use.cost_ns[SAMPLES_OF_WAITS] += cost_ns;
	/* Passes over many threads are too dear to go on until the next tick. */
	if (governor->budget.share && free_until && governor->budget.start_ns &&
	    governor->use.count[SAMPLES_OF_WAITS] >= free_until)
		keep_to_budget(governor);
}

void governor_tick(struct governor *governor)
{
	if (governor->budget.share)
		keep_to_budget(governor);
	channels_vary_sampling(governor->channels);
}
