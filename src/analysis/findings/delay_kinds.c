/* Which steps of a critical path have which cause. */
#include "analysis/findings/delay.h"

static bool blocks_for(const struct step *step, enum reason reason)
{
	return step->end.state == STATE_BLOCKED && step->end.cause.reason == reason;
}

static bool is_stopped(const struct step *step)
{
	return blocks_for(step, REASON_STOPPED);
}

static bool is_throttled(const struct step *step)
{
	return step->end.state == STATE_RUNNABLE && step->end.cause.reason == REASON_THROTTLED;
}

static bool is_paused(const struct step *step)
{
	return step->paused;
}

static bool waits_for_gil(const struct step *step)
{
	return step->contention == CONTENTION_GIL;
}

static bool waits_for_lock(const struct step *step)
{
	return step->contention == CONTENTION_LOCK;
}

static bool waits_for_pool(const struct step *step)
{
	return step->contention == CONTENTION_POOL || step->full_upstream;
}

static bool is_stalled(const struct step *step)
{
	return step->stalled;
}

static bool is_serial(const struct step *step)
{
	return step->serial && step->end.state != STATE_BLOCKED;
}

/* Meanwhile an event loop wants the CPU only for other requests. */
static bool is_runnable(const struct step *step)
{
	return step->end.state == STATE_RUNNABLE && !step->end.idle &&
	       !(step->end.upstream ? step->unanswered : step->aside);
}

static bool is_queued(const struct step *step)
{
	return step->queued || step->behind_job;
}

static bool awaits_upstream(const struct step *step)
{
	return step->end.upstream;
}

static bool lacks_memory(const struct step *step)
{
	return step->reclaiming || blocks_for(step, REASON_PAGE_FAULT);
}

static bool is_sending(const struct step *step, const struct activity *activity)
{
	return activity->state == STATE_BLOCKED &&
	       step->summary->graph->traits[activity->cause.stack].kernel_activity & KERNEL_SENDS;
}

static bool cannot_send(const struct step *step)
{
	return is_sending(step, &step->waiter) || is_sending(step, &step->end);
}

static bool syncs(const struct step *step)
{
	return blocks_for(step, REASON_DISK_SYNC);
}

static bool uses_disk(const struct step *step)
{
	return blocks_for(step, REASON_DISK_READ) || blocks_for(step, REASON_DISK_WRITE);
}

/* To read whole tables is a batch job's work. */
static bool scans_table(const struct step *step)
{
	return step->scans && step->subject->kind == SUBJECT_SERVED;
}

static bool is_put_aside(const struct step *step)
{
	return step->aside;
}

static bool sleeps(const struct step *step)
{
	const struct wait *wait = step->end.wait;

	if (step->end.state != STATE_BLOCKED ||
	    (step->end.idle && step->subject->kind == SUBJECT_THREADS))
		return false;
	return cause_purpose(step->summary->graph, &step->end.cause) == REASON_SLEEP ||
	       (wait && wait->waker->kind == WAKER_TIMER &&
		(step->end.cause.reason == REASON_POLL || step->end.cause.reason == REASON_FUTEX));
}

static bool computes(const struct step *step)
{
	return step->end.state == STATE_ON_CPU;
}

/* A request or a call is being waited for, so there even a wait that looks idle counts. */
static bool waits_otherwise(const struct step *step)
{
	return !step->end.idle || step->subject->kind == SUBJECT_SERVED ||
	       step->subject->kind == SUBJECT_SPAN;
}

const struct delay_kind_info delay_kinds[DELAY_KIND_COUNT] = {
	[DELAY_STOPPED] = { .name = "stopped",
			    .claims = is_stopped,
			    .typical_ms = 2,
			    .slow_ms = 20 },
	[DELAY_THROTTLED] = { .name = "throttled",
			      .claims = is_throttled,
			      .typical_ms = 2,
			      .slow_ms = 20 },
	[DELAY_PAUSE] = { .name = "pause", .claims = is_paused, .typical_ms = 2, .slow_ms = 50 },
	[DELAY_GIL] = { .name = "gil",
			.claims = waits_for_gil,
			.typical_ms = 2,
			.slow_ms = 10,
			.is_contention = true,
			.is_queue = true },
	[DELAY_LOCK] = { .name = "lock",
			 .claims = waits_for_lock,
			 .typical_ms = 2,
			 .slow_ms = 10,
			 .is_contention = true,
			 .is_queue = true },
	[DELAY_POOL] = { .name = "pool",
			 .claims = waits_for_pool,
			 .typical_ms = 2,
			 .slow_ms = 10,
			 .is_contention = true,
			 .is_queue = true },
	[DELAY_STALL] = { .name = "stall",
			  .claims = is_stalled,
			  .typical_ms = 50,
			  .slow_ms = 40,
			  .is_queue = true },
	[DELAY_SERIAL] = { .name = "serial",
			   .claims = is_serial,
			   .typical_ms = 300,
			   .slow_ms = 300 },
	[DELAY_RUN_QUEUE] = { .name = "run-queue",
			      .claims = is_runnable,
			      .typical_ms = 5,
			      .slow_ms = 100,
			      .is_about_cpu = true },
	[DELAY_SATURATED] = { .name = "saturated",
			      .claims = is_queued,
			      .typical_ms = 5,
			      .slow_ms = 50,
			      .is_queue = true },
	[DELAY_MEMORY] = { .name = "memory",
			   .claims = lacks_memory,
			   .typical_ms = 5,
			   .slow_ms = 50 },
	[DELAY_UPSTREAM] = { .name = "upstream",
			     .claims = awaits_upstream,
			     .typical_ms = 100,
			     .slow_ms = 50 },
	[DELAY_BACKPRESSURE] = { .name = "backpressure",
				 .claims = cannot_send,
				 .typical_ms = 5,
				 .slow_ms = 50 },
	[DELAY_SYNC] = { .name = "sync", .claims = syncs, .typical_ms = 10, .slow_ms = 50 },
	[DELAY_DISK] = { .name = "disk", .claims = uses_disk, .typical_ms = 10, .slow_ms = 50 },
	[DELAY_SCAN] = { .name = "table-scan",
			 .claims = scans_table,
			 .typical_ms = 10,
			 .slow_ms = 50 },
	[DELAY_UNSEEN] = { .name = "quiet",
			   .claims = is_put_aside,
			   .typical_ms = 50,
			   .slow_ms = 50 },
	[DELAY_SLEEP] = { .name = "sleep", .claims = sleeps, .typical_ms = 100, .slow_ms = 50 },
	[DELAY_CPU] = { .name = "cpu",
			.claims = computes,
			.typical_ms = 100,
			.slow_ms = 50,
			.is_about_cpu = true },
	[DELAY_WAIT] = { .name = "wait",
			 .claims = waits_otherwise,
			 .typical_ms = 100,
			 .slow_ms = 50 },
};

enum delay_kind delay_kind_from(enum delay_kind first, const struct step *step)
{
	while (first < DELAY_KIND_COUNT && !delay_kinds[first].claims(step))
		first++;
	return first;
}
