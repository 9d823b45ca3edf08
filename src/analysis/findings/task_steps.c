#include "analysis/findings/task_steps.h"

enum {
	TASK_GROUPS_MAX = 8,
};

static uint32_t pid_of(const struct step *step)
{
	return step->summary->graph->recording->threads.items[step->end.thread].pid;
}

struct activity activity_of_tasks(const struct task_group *group)
{
	const struct task_waits *waits = &group->waits;

	return (struct activity){
		.thread = NO_THREAD,
		.comm = waits->comm,
		.state = STATE_BLOCKED,
		.cause = { .stack = waits->stack,
			   .object = waits->object,
			   .reason = waits->reason },
		.tasks = group,
	};
}

/* The time of served requests that no upstream accounts for; 0 for other subjects. */
static uint64_t local_request_ns(const struct step *step)
{
	uint64_t ns[REQUEST_ROLE_COUNT] = { 0 };

	vec_for_each(stats, &step->summary->requests.list)
		ns[stats->role] +=
			step->subject->kind == SUBJECT_SERVED ? stats->totals->counts.total_ns : 0;
	return ns[REQUEST_SERVED] - MIN(ns[REQUEST_SERVED], ns[REQUEST_MADE]);
}

static bool may_await_answer(const struct task_group *group)
{
	return group->waits.reason == REASON_NETWORK || group->waits.reason == REASON_SELECT;
}

/* Handlers share a channel if it is waited on for longer than any request lasts. Outside a handler
 * that is how workers wait for jobs. */
static enum contention contention_of_tasks(const struct step *step, const struct task_waits *waits)
{
	const struct stack_traits *traits = &step->summary->graph->traits[waits->stack];

	if (waits->reason == REASON_MUTEX)
		return CONTENTION_LOCK;
	return traits->primitive == PRIMITIVE_SEMAPHORE ||
			       (traits->in_job && waits->reason == REASON_CHANNEL &&
				waits->object && waits->ns > step->subject->max_ns)
		       ? CONTENTION_POOL
		       : CONTENTION_NONE;
}

bool task_steps_of_rest(const struct step *resting, step_taker *take, void *context)
{
	const struct task_group *groups[TASK_GROUPS_MAX];
	uint64_t all_ns[2] = { 0 }; /* by whether it is for something contended */
	size_t count = 0;

	vec_for_each(group, &resting->summary->tasks.groups) {
		if (group->idle || count == TASK_GROUPS_MAX)
			break;
		if (group->waits.pid != pid_of(resting) ||
		    (resting->end.upstream && !may_await_answer(group)))
			continue;
		groups[count++] = group;
		all_ns[contention_of_tasks(resting, &group->waits) != CONTENTION_NONE] +=
			group->waits.ns;
	}

	uint64_t whole_ns = all_ns[false] + all_ns[true];

	whole_ns = MIN(whole_ns, MAX(local_request_ns(resting) ?: whole_ns, all_ns[true]));

	uint64_t contended_ns = proportion(resting->ns, all_ns[true], whole_ns);

	for (size_t i = 0; i < count; i++) {
		struct step step = *resting;

		step.contention = contention_of_tasks(resting, &groups[i]->waits);
		step.ns =
			proportion(step.contention ? contended_ns : resting->ns - contended_ns,
				   groups[i]->waits.ns, all_ns[step.contention != CONTENTION_NONE]);
		step.waiter = step.end = activity_of_tasks(groups[i]);
		step.end.upstream = resting->end.upstream;
		step.aside = false;
		step.full_upstream = may_await_answer(groups[i]) ? resting->full_upstream : NULL;
		step.holder = groups[i]->holder ? activity_of_tasks(groups[i]->holder) : NOBODY;
		step.paused |= groups[i]->waits.reason == REASON_GC;
		take(context, &step);
	}
	return count;
}

/* The time for which handlers waited for that mutex, if it can be that of the requests seen. */
static uint64_t handlers_lock_ns(const struct step *step, const struct task_waits *waits,
				 uint64_t requests_ns)
{
	uint64_t ns = waits->ns - waits->dormant_ns;

	if (waits->reason != REASON_MUTEX || waits->pid != pid_of(step) ||
	    !step->summary->graph->traits[waits->stack].in_job || ns > 2 * requests_ns)
		return 0;
	return MIN(ns, requests_ns);
}

uint64_t task_steps_of_running(const struct step *running, step_taker *take, void *context)
{
	const struct task_group *groups = running->summary->tasks.groups.items;
	size_t count = MIN(running->summary->tasks.groups.count, TASK_GROUPS_MAX);
	uint64_t whole_ns = count ? local_request_ns(running) : 0, taken_ns = 0;

	for (size_t i = 0; i < count && whole_ns; i++) {
		uint64_t lock_ns = handlers_lock_ns(running, &groups[i].waits, whole_ns);
		struct step step = *running;

		step.ns = MIN(proportion(running->ns, lock_ns, whole_ns), running->ns - taken_ns);
		if (!step.ns)
			continue;
		step.contention = CONTENTION_LOCK;
		step.waiter = activity_of_tasks(&groups[i]);
		step.holder = groups[i].holder ? activity_of_tasks(groups[i].holder) : NOBODY;
		taken_ns += step.ns;
		take(context, &step);
	}
	return taken_ns;
}
