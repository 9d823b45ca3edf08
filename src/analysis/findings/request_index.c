#include "analysis/findings/request_index.h"

#include <math.h>

enum {
	CANDIDATES_MAX = 4096,
	/* Past this, too many ratios lie near a whole number by chance. */
	CALLS_EACH_MAX = 4,
};

static uint64_t end_of(const struct request_event *request)
{
	return request->start_ns + request->duration_ns;
}

static uint64_t owner_of(const struct request_index *index, enum request_role role,
			 thread_index thread)
{
	uint32_t pid = index->summary->graph->recording->threads.items[thread].pid;

	if (role == REQUEST_MADE && map_get(&index->go_processes, pid))
		return key_of_two(REQUEST_ROLE_COUNT, pid);
	return key_of_two(role, thread);
}

static int compare_entries(const void *left, const void *right)
{
	const struct request_entry *a = left, *b = right;

	return COMPARE(a->owner, b->owner) ?: COMPARE(a->end_ns, b->end_ns);
}

/* The first of the owner's that ends at or after that time, or else what follows its last. */
static size_t first_ending(const struct request_index *index, uint64_t owner, uint64_t time_ns)
{
	struct request_entry wanted = { .owner = owner, .end_ns = time_ns };

	return FIRST_WHERE(entry, &index->entries, compare_entries(entry, &wanted) >= 0);
}

/* An owner keeps its first, which has the most time. */
static void add_full_upstream(struct request_index *index, struct request_stats *stats)
{
	vec_for_each(made, &stats->answered) {
		if (request_thread(*made) == NO_THREAD)
			continue;

		uint64_t owner = owner_of(index, REQUEST_MADE, request_thread(*made));

		if (!map_get_pointer(&index->full_upstreams, owner))
			map_put_pointer(&index->full_upstreams, owner, stats);
	}
}

void request_index_init(struct request_index *index, const struct summary *summary)
{
	uint64_t counts[REQUEST_ROLE_COUNT] = { 0 };

	*index = (struct request_index){ .summary = summary };
	vec_for_each(group, &summary->tasks.groups)
		if (group->waits.task_kind == TASK_GOROUTINE)
			map_put(&index->go_processes, group->waits.pid, 1);
	vec_for_each(request, &summary->graph->timeline->requests) {
		thread_index thread = request_thread(request);

		counts[request->role] += request->weight;
		if (request->role == REQUEST_SERVED)
			map_put(&index->servers, thread, 1);
		if (thread != NO_THREAD)
			vec_push(&index->entries,
				 (struct request_entry){
					 .owner = owner_of(index, request->role, thread),
					 .end_ns = end_of(request),
					 .request = request });
	}
	vec_sort(&index->entries, compare_entries);
	vec_for_each(stats, &summary->requests.list)
		if (stats->all_connections_busy)
			add_full_upstream(index, stats);
	index->made_per_served =
		MAX(rounded(ratio_of(counts[REQUEST_MADE], counts[REQUEST_SERVED])), 1);
}

void request_index_deinit(struct request_index *index)
{
	vec_deinit(&index->entries);
	map_deinit(&index->go_processes);
	map_deinit(&index->servers);
	map_deinit(&index->full_upstreams);
}

const struct request_event *request_awaited(const struct request_index *index, thread_index thread,
					    struct interval during)
{
	uint64_t owner = owner_of(index, REQUEST_MADE, thread);
	uint64_t middle_ns = during.from_ns + (during.to_ns - during.from_ns) / 2;
	size_t at = first_ending(index, owner, middle_ns);

	if (at == index->entries.count || index->entries.items[at].owner != owner)
		return NULL;

	const struct request_event *request = index->entries.items[at].request;

	return request->start_ns <= middle_ns ? request : NULL;
}

static int compare_longest_first(const void *left, const void *right)
{
	const struct request_event *a = *(const struct request_event *const *)left;
	const struct request_event *b = *(const struct request_event *const *)right;

	return COMPARE(b->duration_ns, a->duration_ns) ?: COMPARE(b->start_ns, a->start_ns);
}

static int compare_starts(const void *left, const void *right)
{
	return COMPARE((*(const struct request_event *const *)left)->start_ns,
		       (*(const struct request_event *const *)right)->start_ns);
}

void requests_made_for(const struct request_index *index, const struct instance *served,
		       thread_index maker, request_vec *made)
{
	uint64_t owner = owner_of(index, REQUEST_MADE, maker);
	uint64_t read_ns = served->request->start_ns + served->request->queue_ns;
	size_t first = first_ending(index, owner, read_ns);
	size_t end = first_ending(index, owner, end_of(served->request) + 1);

	for (size_t i = end; i > first && end - i < CANDIDATES_MAX; i--)
		if (index->entries.items[i - 1].request->start_ns >= read_ns)
			vec_push(made, index->entries.items[i - 1].request);
	vec_sort(made, compare_longest_first);
	made->count = MIN(made->count, index->made_per_served);
	vec_sort(made, compare_starts);
}

const struct request_stats *full_upstream_of(const struct request_index *index,
					     const struct subject *subject,
					     const struct instance *served)
{
	const struct request_stats *made = map_get_pointer(
		&index->full_upstreams, owner_of(index, REQUEST_MADE, served->thread));

	if (!made || subject->kind != SUBJECT_SERVED)
		return NULL;

	/* A watch on the upstream keeps a connection busy too, but goes at its own pace. */
	double calls = ratio_of(made->count, subject->count);
	bool each_calls = rounded(calls) && rounded(calls) <= CALLS_EACH_MAX &&
			  fabs(calls - (double)rounded(calls)) <= 0.1;

	return each_calls && subject->requests->mean_in_service >= 1.5 * made->connections ? made
											   : NULL;
}

static void include(struct interval *all, uint64_t start_ns, uint64_t ns)
{
	all->from_ns = all->to_ns ? MIN(all->from_ns, start_ns) : start_ns;
	all->to_ns = MAX(all->to_ns, start_ns + ns);
}

/* From the first to the last of its idle waits that reach into the interval; or zeros. */
static struct interval rests_of(const struct summary *summary, thread_index thread,
				struct interval during, bool only_polls)
{
	const struct lane *lane = graph_lane(summary->graph, thread);
	const bool *idle =
		idle_rule_verdicts(summary->selection.idle) + summary->graph->first_wait[thread];
	struct interval all = { 0 };

	for (size_t i = graph_wait_at(summary->graph, thread, during.from_ns);
	     i < lane->waits.count && lane->waits.items[i].start_ns < during.to_ns; i++) {
		const struct wait *wait = &lane->waits.items[i];

		if (idle[i] && (!only_polls || wait->waiter->cause.reason == REASON_POLL))
			include(&all, wait->start_ns, wait->blocked_ns);
	}
	for (size_t i = lane_sample_at(lane, during.from_ns);
	     i < lane->samples.count && lane->samples.items[i].time_ns < during.to_ns; i++) {
		const struct sample *sample = &lane->samples.items[i];

		if (sample_is_idle(summary->selection.idle, sample) &&
		    (!only_polls || sample->reason == REASON_POLL))
			include(&all, sample->time_ns, sample->own_ns);
	}
	return all;
}

bool thread_rested(const struct summary *summary, thread_index thread, struct interval during)
{
	return rests_of(summary, thread, during, false).to_ns;
}

struct interval request_put_aside(const struct summary *summary, const struct instance *served)
{
	const struct request_event *request = served->request;
	struct interval read = { request->start_ns + request->queue_ns, end_of(request) };

	vec_for_each(other, &graph_lane(summary->graph, served->thread)->requests)
		if ((*other)->role == REQUEST_SERVED && (*other)->socket != request->socket)
			return rests_of(summary, served->thread, read, true);
	return (struct interval){ 0 };
}

uint64_t request_queued_until_ns(const struct request_index *index, const struct instance *served,
				 const request_vec *made)
{
	uint64_t owner = owner_of(index, REQUEST_SERVED, served->thread);
	uint64_t read_ns = served->request->start_ns + served->request->queue_ns;
	size_t at = first_ending(index, owner, end_of(served->request));
	const struct request_entry *before = at ? &index->entries.items[at - 1] : NULL;

	/* A thread that rests, or that has begun on this one, takes requests side by side. */
	if (!before || before->owner != owner || before->end_ns <= read_ns ||
	    (made->count && made->items[0]->start_ns < before->end_ns &&
	     end_of(made->items[made->count - 1]) > before->end_ns) ||
	    thread_rested(index->summary, served->thread,
			  (struct interval){ read_ns, before->end_ns }))
		return read_ns;
	return before->end_ns;
}

char *upstream_name(const struct catalog *catalog, object_id id)
{
	struct object listener = *catalog_object(catalog, id);

	if (!listener.remote.port)
		return xstrdup(catalog_object_text(catalog, id));
	listener.local = listener.remote;
	listener.remote = (struct endpoint){ 0 };
	listener.origin = ORIGIN_LISTEN;
	/* A JVM reaches IPv4 addresses through IPv6 sockets. */
	if (listener.is_ipv6 &&
	    !memcmp(listener.local.address, "\0\0\0\0\0\0\0\0\0\0\xff\xff", 12)) {
		memmove(listener.local.address, listener.local.address + 12, 4);
		listener.is_ipv6 = false;
	}
	return object_text(&listener, "");
}
