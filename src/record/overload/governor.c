#include "record/overload/governor.h"

#include <sys/param.h>

#include "base/units.h"
#include "record/perf/interrupt_cost.h"

enum {
	NEARLY_FULL_PERCENT = 87,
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

static struct record_detail apply(const struct governor *governor)
{
	volatile struct raw_control *control = programs_control(governor->programs);
	uint64_t period_ns =
		MAX(period_ns_of(governor, SAMPLES_OF_WAITS), detail_period_ns(&governor->detail));
	uint64_t frequency_hz = sampling_frequency_hz(governor->sampling);

	control->threshold_ns = detail_threshold_ns(&governor->detail);
	control->short_wait_period_ns = period_ns;
	control->short_wait_rate = RAW_WHOLE_PERIOD / period_ns;
	control->sample_stride = sample_stride(governor);
	return (struct record_detail){
		.threshold_ns = control->threshold_ns,
		.short_wait_period_ns = period_ns,
		.sample_period_ns =
			frequency_hz ? control->sample_stride * NS_PER_S / frequency_hz : 0,
	};
}

static void apply_and_record(const struct governor *governor, uint64_t now_ns)
{
	struct record record = { .type = RECORD_DETAIL, .detail = apply(governor) };

	record.detail.time_ns = now_ns;
	feed_put(governor->feed, &record);
}

void governor_start(struct governor *governor, const struct recorder_options *options)
{
	const struct opened_event *leader = sampling_opened(governor->sampling, 0);
	uint64_t hz = sampling_frequency_hz(governor->sampling) ?: SAMPLING_DEFAULT_HZ;

	governor->detail = (struct detail){ .asked_threshold_ns = options->threshold_ns,
					    .asked_period_ns = NS_PER_S / hz };
	governor->interrupt_ns = leader ? interrupt_cost_ns(&leader->attr) : 0;
	sampling_budget_init(&governor->budget, recorder_options_budget_ppm(options) / 1e6,
			     (double[]){ (double)hz, (double)hz }, 0);
	apply(governor);
}

void governor_begin_recording(struct governor *governor, uint64_t start_ns)
{
	governor->budget.start_ns = governor->budget.updated_ns = start_ns;
	apply_and_record(governor, start_ns);
}

void governor_before_drain(struct governor *governor, const struct workload_signs *signs)
{
	priority_set(&governor->priority,
		     priority_needed(&governor->priority, signs, clock_ns(CLOCK_MONOTONIC)));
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
	struct sampling_use use = { 0 };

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

	if (!sampling_budget_update(&governor->budget, &use, now_ns))
		return;
	if (sampling_can_change_rate(governor->sampling))
		sampling_set_frequency(governor->sampling,
				       (uint64_t)governor->budget.rates[SAMPLES_ON_CPU].hz);
	apply_and_record(governor, now_ns);
}

void governor_tick(struct governor *governor)
{
	if (governor->budget.share)
		keep_to_budget(governor);
	channels_vary_sampling(governor->channels);
}
