#include "record/wait_sampler.h"

#include <sys/prctl.h>

#include "base/units.h"

void wait_sampler_init(struct wait_sampler *sampler, struct thread_snapshot *snapshot,
		       struct governor *governor)
{
	*sampler = (struct wait_sampler){ .intake = snapshot->intake,
					  .open_waits = &snapshot->open_waits,
					  .governor = governor,
					  .due_ns = UINT64_MAX };
	/* With slack, a pass would tend to come just as a timer of the target's expires. */
	if (governor->options->sample_only)
		prctl(PR_SET_TIMERSLACK, 1);
}

void wait_sampler_deinit(struct wait_sampler *sampler)
{
	vec_deinit(&sampler->listing);
	vec_deinit(&sampler->begun);
}

static void enter_news(struct wait_sampler *sampler, const struct raw_status *status)
{
	struct intake *intake = sampler->intake;
	const struct raw_event *event = raw_status_event(status);

	if (event->status.news & RAW_WAIT_ENDED)
		intake_end_sampled_wait(intake, &event->header, &event->status.wait_end);
	if (event->status.news & RAW_WAIT_BEGAN) {
		sampled_waits_begin(&intake->sampled_waits, &event->header, &status->account);
		sampled_waits_find(&intake->sampled_waits, event->header.task.serial)->cause =
			(struct cause){ .stack = catalog_add_marker(intake->feed->catalog, 0,
								    MARKER_UNSAMPLED) };
		vec_push(&sampler->begun, event->header.task.serial);
	}
}

/* After the thread's events in the rings. */
static void enter_departure(struct intake *intake, const struct raw_status *status)
{
	struct raw_exit exit = { .header = raw_status_event(status)->header,
				 .last = status->account };

	exit.header.kind = RAW_EXIT;
	intake_put_exit(intake, &exit);
}

static void label_wait(struct intake *intake, const struct raw_event *event)
{
	const struct raw_identity *task = &event->header.task;
	struct sampled_wait *wait = sampled_waits_find(&intake->sampled_waits, task->serial);

	if (event->status.title_size)
		titles_learn(
			&intake->titles, task,
			(struct argument_bytes){ .bytes = raw_sampled_title(event),
						 .size = event->status.title_size,
						 .arguments_size = event->status.arguments.size });
	if (wait)
		wait->label = titles_label(&intake->titles, task);
}

static struct error *describe_waits(struct wait_sampler *sampler)
{
	struct intake *intake = sampler->intake;
	struct open_waits *open_waits = sampler->open_waits;

	raw_for_each_status(status, &sampler->listing) {
		const struct raw_event *event = raw_status_event(status);

		if (event->status.news & RAW_LEFT_TARGET)
			enter_departure(intake, status);
		else if (event->status.described)
			label_wait(intake, event);
	}
	open_waits_describe_sampled(open_waits, &sampler->listing);
	if (open_waits->any_unconfirmed) {
		TRY(programs_iterate(intake->programs, true, &sampler->listing));
		open_waits_confirm(open_waits, &(thread_status_vec){ 0 }, &sampler->listing);
	}
	vec_for_each(serial, &sampler->begun) {
		struct sampled_wait *wait = sampled_waits_find(&intake->sampled_waits, *serial);

		if (wait)
			open_waits_cause_of(open_waits, *serial, &wait->account, &wait->cause);
	}
	return NULL;
}

/* At random, or they would fall in step with periodic work. */
static uint64_t next_pass_ns(uint64_t pass_ns, uint64_t period_ns)
{
	return pass_ns + period_ns / 2 + hash_mix(hash_mix(0, pass_ns), 1) % period_ns;
}

struct error *wait_sampler_pass(struct wait_sampler *sampler)
{
	struct intake *intake = sampler->intake;
	struct sampled_waits *waits = &intake->sampled_waits;
	struct governor *governor = sampler->governor;

	if (!governor->options->sample_only)
		return NULL;

	uint64_t cpu_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID), pass_ns = clock_ns(CLOCK_MONOTONIC);

	waits->threshold_ns = programs_control(intake->programs)->threshold_ns;
	waits->stride = programs_control(intake->programs)->wait_stride;
	sampler->begun.count = 0;
	TRY(programs_pass(intake->programs, &sampler->listing));
	raw_for_each_status(status, &sampler->listing)
		enter_news(sampler, status);
	sampled_waits_end_pass(waits, pass_ns);
	if (sampler->listing.count) {
		uint64_t drain_began_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);

		/* Brings the address spaces up to date. Its samples are charged by themselves. */
		intake_drain(intake);
		cpu_ns += clock_ns(CLOCK_THREAD_CPUTIME_ID) - drain_began_ns;
		TRY(describe_waits(sampler));
	}
	sampler->due_ns = UINT64_MAX;
	if (!governor->samples_only)
		return NULL;
	governor_count_pass(governor, intake->threads->by_serial.count, sampler->begun.count,
			    clock_ns(CLOCK_THREAD_CPUTIME_ID) - cpu_ns);
	sampler->due_ns = next_pass_ns(pass_ns, governor_pass_period_ns(governor));
	return NULL;
}
