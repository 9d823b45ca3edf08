#include "record/overload/governor.h"

#include "base/units.h"

enum {
	SHORT_WAIT_HZ_DEFAULT = 999,
	NEARLY_FULL_PERCENT = 87,
};

static void apply_detail(const struct governor *governor)
{
	volatile struct raw_control *control = programs_control(governor->programs);

	control->threshold_ns = detail_threshold_ns(&governor->detail);
	control->short_wait_period_ns = detail_period_ns(&governor->detail);
	control->sample_stride =
		governor->keeps_all_samples ? 1 : detail_sample_stride(&governor->detail);
}

void governor_start(struct governor *governor, struct feed *feed, struct programs *programs,
		    const struct recorder_options *options, size_t event_count)
{
	uint64_t frequency_hz = options->sampling.frequency_hz ?: SHORT_WAIT_HZ_DEFAULT;

	governor->feed = feed;
	governor->programs = programs;
	governor->detail = (struct detail){ .asked_threshold_ns = options->threshold_ns,
					    .asked_period_ns = NS_PER_S / frequency_hz };
	/* What a thread counts after its last sample is never read, so a group needs them all. */
	governor->keeps_all_samples = event_count > 1;
	apply_detail(governor);
}

void governor_before_drain(struct governor *governor, const struct workload_signs *signs)
{
	priority_set(&governor->priority,
		     priority_needed(&governor->priority, signs, clock_ns(CLOCK_MONOTONIC)));
}

void governor_after_drain(struct governor *governor, const struct workload_signs *signs)
{
	struct detail *detail = &governor->detail;
	uint64_t now_ns = clock_ns(CLOCK_MONOTONIC);
	struct record record = { .type = RECORD_DETAIL };

	if (!detail_update(detail, signs->ring_percent >= NEARLY_FULL_PERCENT, now_ns))
		return;
	apply_detail(governor);
	record.detail = (struct record_detail){ now_ns, detail_threshold_ns(detail),
						detail_period_ns(detail) };
	feed_put(governor->feed, &record);
	if (!governor->has_thinned && detail_sample_stride(detail) > 1) {
		governor->has_thinned = true;
		feed_note(governor->feed, "the recorder could not keep up, so at times it took "
					  "fewer samples than -F or -c asks for");
	}
}
