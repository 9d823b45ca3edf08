#include "analysis/findings/standstill.h"

#include "analysis/findings/task_steps.h"
#include "analysis/graph/own_code.h"

enum {
	/* Threads that work for less than this share of the recording have shown nothing. */
	NO_WORK_DIVISOR = 1000,
};

/* A runtime's own threads tick on in a program that is stuck. */
static bool only_keeps_house(const struct wait_graph *graph, const struct lane *lane)
{
	vec_for_each(wait, &lane->waits)
		if (!graph->traits[wait->waiter->cause.stack].keeps_house)
			return false;
	vec_for_each(sample, &lane->samples)
		if (!sample->made_up && !graph->traits[sample->stack].keeps_house)
			return false;
	return lane->waits.count;
}

bool threads_did_work(const struct summary *summary)
{
	const struct wait_graph *graph = summary->graph;
	uint64_t ns = summary_active_ns(summary);

	vec_for_each(thread, &summary->threads) {
		uint64_t all_ns = totals_sum(&graph->recording->threads.items[*thread].totals);

		if (only_keeps_house(graph, graph_lane(graph, *thread)))
			ns -= MIN(ns, all_ns - MIN(all_ns, summary->idle_ns[*thread]));
	}
	return ns > graph->recording->recorded_ns / NO_WORK_DIVISOR;
}

uint64_t command_still_since_ns(const struct summary *summary)
{
	const struct wait_graph *graph = summary->graph;
	const struct recording *recording = graph->recording;
	uint64_t middle_ns = recording->start_ns + recording->recorded_ns / 2, since_ns = 0;

	if (recording->sources.count != 1 || !recording->sources.items[0].info.launched)
		return 0;
	vec_for_each(thread, &summary->threads) {
		if (recording->threads.items[*thread].exited ||
		    only_keeps_house(graph, graph_lane(graph, *thread)))
			continue;

		const struct wait *wait = unfinished_wait_since(graph, *thread, middle_ns);

		if (!wait)
			return 0;
		since_ns = MAX(since_ns, wait_first_part(graph, wait)->start_ns);
	}
	return since_ns;
}

static void add_threads(struct sites *sites, const struct summary *summary, uint32_t pid)
{
	const struct wait_graph *graph = summary->graph;
	const struct recording *recording = graph->recording;
	uint64_t since_ns = command_still_since_ns(summary) ?: recording->start_ns;

	vec_for_each(thread, &summary->threads) {
		const struct wait *wait = unfinished_wait_since(graph, *thread, since_ns);

		if (!wait || (pid && recording->threads.items[*thread].pid != pid))
			continue;

		stack_id stack = wait->waiter->cause.stack;
		struct activity activity = activity_in(wait);

		if (has_own_code(graph, stack) && !graph->traits[stack].keeps_house &&
		    graph->traits[stack].primitive != PRIMITIVE_JOIN &&
		    wait->waiter->cause.reason != REASON_ACCEPT)
			sites_add(sites, graph, &activity, wait_length_ns(wait));
	}
}

static int compare_depths(const void *left, const void *right, void *traits)
{
	const struct site *a = left, *b = right;
	const struct stack_traits *by_stack = traits;

	return COMPARE(by_stack[b->at.cause.stack].user_depth,
		       by_stack[a->at.cause.stack].user_depth)
		       ?: COMPARE(a->at.cause.stack, b->at.cause.stack);
}

/* Sampling may miss a little at either end. */
static bool lasts_throughout(const struct summary *summary, uint64_t ns)
{
	return ns >= summary->graph->recording->recorded_ns / 10 * 9;
}

/* A queue that drains is dormant too, but it shrinks. */
static bool is_stuck(const struct summary *summary, const struct task_waits *waits)
{
	const struct recording *recording = summary->graph->recording;

	return waits->last_dormant >= 0.9 &&
	       waits->last_dormant >= 0.9 * ratio_of(waits->dormant_ns, recording->recorded_ns) &&
	       lasts_throughout(summary, waits->until_ns - recording->start_ns);
}

void sites_of_standstill(struct sites *sites, const struct summary *summary, uint32_t pid)
{
	const struct wait_graph *graph = summary->graph;

	add_threads(sites, summary, pid);
	vec_for_each(group, &summary->tasks.groups) {
		struct activity activity = activity_of_tasks(group);

		if ((!pid || group->waits.pid == pid) && graph->traits[group->waits.stack].in_job &&
		    is_stuck(summary, &group->waits))
			sites_add(sites, graph, &activity, group->waits.ns);
	}
	if (sites->list.count)
		qsort_r(sites->list.items, sites->list.count, sizeof(struct site), compare_depths,
			graph->traits);
}

const struct task_group *tasks_stuck_on_mutex(const struct summary *summary)
{
	if (summary->graph->recording->recorded_ns < OLD_HANG_NS)
		return NULL;
	vec_for_each(group, &summary->tasks.groups)
		if (group->waits.reason == REASON_MUTEX &&
		    group->waits.task_kind == TASK_GOROUTINE && is_stuck(summary, &group->waits))
			return group;
	return NULL;
}

struct unread_requests requests_left_unread(const struct summary *summary)
{
	vec_for_each(stats, &summary->requests.list) {
		struct unread_requests unread = { 0 };

		vec_for_each(request, &stats->open) {
			if (stats->role != REQUEST_SERVED || request_thread(*request) != NO_THREAD)
				continue;
			unread.count += (*request)->weight;
			unread.oldest = *request;
		}
		if (unread.count && unread.oldest->duration_ns >= HANG_NS)
			return unread;
	}
	return (struct unread_requests){ 0 };
}
