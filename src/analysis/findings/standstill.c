#include "analysis/findings/standstill.h"

#include "analysis/graph/own_code.h"

static void add_threads(struct sites *sites, const struct summary *summary, uint32_t pid)
{
	const struct wait_graph *graph = summary->graph;
	const struct recording *recording = graph->recording;

	vec_for_each(thread, &summary->threads) {
		const struct wait *wait =
			unfinished_wait_since(graph, *thread, recording->start_ns);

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

void sites_of_standstill(struct sites *sites, const struct summary *summary, uint32_t pid)
{
	const struct wait_graph *graph = summary->graph;

	add_threads(sites, summary, pid);
	vec_for_each(group, &summary->tasks.groups) {
		struct activity activity = activity_of_tasks(group);

		if ((!pid || group->waits.pid == pid) && graph->traits[group->waits.stack].in_job &&
		    lasts_throughout(summary, group->waits.ns))
			sites_add(sites, graph, &activity, group->waits.ns);
	}
	if (sites->list.count)
		qsort_r(sites->list.items, sites->list.count, sizeof(struct site), compare_depths,
			graph->traits);
}

/* The groups do not say whether their tasks have run. */
static uint64_t dormant_ns(const struct wait_graph *graph, const struct task_group *group)
{
	uint64_t ns = 0;

	vec_for_each(waits, &graph->recording->task_waits.list)
		if (waits->dormant && waits->reason == REASON_MUTEX &&
		    waits->pid == group->waits.pid && waits->object == group->waits.object)
			ns += waits->ns;
	return ns;
}

const struct task_group *tasks_stuck_on_mutex(const struct summary *summary)
{
	if (summary->graph->recording->recorded_ns < OLD_HANG_NS)
		return NULL;
	vec_for_each(group, &summary->tasks.groups)
		if (group->waits.reason == REASON_MUTEX &&
		    group->waits.task_kind == TASK_GOROUTINE &&
		    lasts_throughout(summary, group->waits.ns) &&
		    lasts_throughout(summary, dormant_ns(summary->graph, group)))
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
