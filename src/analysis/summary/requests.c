#include "analysis/summary/requests.h"

#include "analysis/scan/keyed.h"

static int compare_durations(const void *left, const void *right)
{
	const struct request_event *a = *(const struct request_event *const *)left;
	const struct request_event *b = *(const struct request_event *const *)right;

	return COMPARE(a->duration_ns, b->duration_ns) ?: COMPARE(a->start_ns, b->start_ns);
}

static uint64_t weight_of(const request_vec *requests)
{
	uint64_t weight = 0;

	vec_for_each(request, requests)
		weight += (*request)->weight;
	return weight;
}

static void divide_into_classes(struct request_stats *stats)
{
	uint64_t all = weight_of(&stats->answered), below = 0;

	vec_for_each(request, &stats->answered) {
		uint64_t up_to = below + (*request)->weight;

		if (up_to * 100 >= all * 99)
			vec_push(&stats->slowest, *request);
		if (up_to * 4 > all && below * 4 < all * 3 &&
		    (!stats->slowest.count || !stats->typical.count))
			vec_push(&stats->typical, *request);
		below = up_to;
	}
}

/* A load may begin or end in the middle of a run. */
static double active_ns_of(const struct request_stats *stats)
{
	uint64_t from_ns = UINT64_MAX, to_ns = 0;

	vec_for_each(request, &stats->answered) {
		from_ns = MIN(from_ns, (*request)->start_ns);
		to_ns = MAX(to_ns, (*request)->start_ns + (*request)->duration_ns);
	}
	return (double)MIN(stats->totals->active_ns, MAX(to_ns, from_ns) - from_ns);
}

static bool is_about_one(double each)
{
	return each >= 0.75 && each <= 1.25;
}

/* By Little's law, time spent in a stage over time passed is the mean number in that stage. */
static void assess_workers(struct request_stats *stats)
{
	const struct request_counts *counts = &stats->totals->counts;
	struct map readers = { 0 };
	double active_ns = active_ns_of(stats);

	vec_for_each(request, &stats->answered)
		if ((*request)->first_thread != NO_THREAD)
			map_put(&readers, (*request)->first_thread, 1);
	stats->workers = readers.count;
	map_deinit(&readers);
	if (!stats->workers || active_ns <= 0)
		return;
	stats->mean_queued = (double)counts->queue_ns / active_ns;
	stats->mean_in_service =
		(double)(MAX(counts->total_ns, counts->queue_ns) - counts->queue_ns) / active_ns;
	stats->all_workers_busy = is_about_one(stats->mean_in_service / stats->workers) &&
				  request_queue_share(stats) >= 0.25;
}

static int compare_times(const void *left, const void *right)
{
	return COMPARE(*(const uint64_t *)left, *(const uint64_t *)right);
}

/* For connections that are kept: the timeline has only some requests, and so too few at once. */
static uint32_t count_reused_sockets(const request_vec *requests)
{
	CLEANUP(map_deinit) struct map uses = { 0 };
	uint32_t count = 0;

	vec_for_each(request, requests) {
		uint64_t earlier = map_get(&uses, (*request)->socket);

		map_put(&uses, (*request)->socket, earlier + 1);
		count += earlier == 1;
	}
	return count;
}

static void assess_connections(struct request_stats *stats)
{
	VEC(uint64_t) starts = { 0 }, ends = { 0 };
	double active_ns = active_ns_of(stats);

	vec_for_each(request, &stats->answered) {
		vec_push(&starts, (*request)->start_ns);
		vec_push(&ends, (*request)->start_ns + (*request)->duration_ns);
	}
	if (stats->totals->counts.first_turns < stats->count / 2)
		stats->connections = count_reused_sockets(&stats->answered);
	vec_sort(&starts, compare_times);
	vec_sort(&ends, compare_times);
	for (size_t begun = 0, ended = 0; begun < starts.count; begun++) {
		while (ended < begun && ends.items[ended] <= starts.items[begun])
			ended++;
		stats->connections = MAX(stats->connections, begun + 1 - ended);
	}
	vec_deinit(&starts);
	vec_deinit(&ends);
	stats->all_connections_busy =
		active_ns > 0 && is_about_one((double)stats->totals->counts.total_ns / active_ns /
					      stats->connections);
}

static void finish(struct request_stats *stats)
{
	vec_sort(&stats->answered, compare_durations);
	vec_sort(&stats->open, compare_durations);
	vec_sort(&stats->abandoned, compare_durations);
	stats->count = stats->totals->counts.answered;
	stats->p50_ns = endpoint_percentile_ns(stats->totals, 50);
	stats->p90_ns = endpoint_percentile_ns(stats->totals, 90);
	stats->p99_ns = endpoint_percentile_ns(stats->totals, 99);
	stats->max_ns = stats->totals->counts.max_ns;
	stats->open_count = weight_of(&stats->open);
	divide_into_classes(stats);
	if (stats->role == REQUEST_SERVED)
		assess_workers(stats);
	else
		assess_connections(stats);
}

/* A listener may have a wildcard for its address. */
static uint64_t key_of_listening(const struct catalog *catalog, object_id endpoint)
{
	const struct object *object = catalog_object(catalog, endpoint);

	return key_of_two(object->name, object->local.port);
}

static void find_listeners(struct requests *requests, const struct recording *recording)
{
	struct map listeners = { 0 };

	vec_for_each(listener, &recording->listeners)
		map_put_pointer(&listeners,
				key_of_listening(recording->catalog, listener->endpoint), listener);
	vec_for_each(stats, &requests->list)
		if (stats->role == REQUEST_SERVED)
			stats->listener = map_get_pointer(
				&listeners, key_of_listening(recording->catalog, stats->endpoint));
	map_deinit(&listeners);
}

static int compare_stats(const void *left, const void *right)
{
	const struct request_stats *a = left, *b = right;

	return COMPARE(a->role, b->role)
		       ?: COMPARE(b->totals->counts.total_ns, a->totals->counts.total_ns)
		       ?: COMPARE(a->endpoint, b->endpoint);
}

static void add_request(struct request_stats *stats, const struct request_event *request,
			const struct recording *recording)
{
	if (request->outcome == REQUEST_OPEN)
		vec_push(&stats->open, request);
	else if (request->start_ns + request->duration_ns > recording->end_ns)
		vec_push(&stats->open, request); /* at the end of the range */
	else if (request->outcome == REQUEST_ABANDONED)
		vec_push(&stats->abandoned, request);
	else
		vec_push(&stats->answered, request);
}

void requests_init(struct requests *requests, const struct wait_graph *graph)
{
	static const struct endpoint_totals none;
	CLEANUP(key_index_deinit) struct key_index index = { 0 };
	const struct recording *recording = graph->recording;

	*requests = (struct requests){ 0 };
	vec_for_each(totals, &recording->endpoints)
		*keyed_item(&requests->list, &index, totals->endpoint, totals->role) =
			(struct request_stats){ .totals = totals,
						.endpoint = totals->endpoint,
						.role = totals->role,
						.has_turns = endpoint_has_turns(totals) };
	vec_for_each(request, &graph->timeline->requests) {
		if (!request->selected)
			continue;

		struct request_stats *stats =
			keyed_item(&requests->list, &index, request->endpoint, request->role);

		if (!stats->totals)
			*stats = (struct request_stats){ .totals = &none,
							 .endpoint = request->endpoint,
							 .role = request->role,
							 .has_turns = true };
		add_request(stats, request, recording);
	}
	vec_for_each(stats, &requests->list)
		if (stats->has_turns)
			finish(stats);
	find_listeners(requests, recording);
	vec_sort(&requests->list, compare_stats);
}

void requests_deinit(struct requests *requests)
{
	vec_for_each(stats, &requests->list) {
		vec_deinit(&stats->answered);
		vec_deinit(&stats->slowest);
		vec_deinit(&stats->typical);
		vec_deinit(&stats->open);
		vec_deinit(&stats->abandoned);
	}
	vec_deinit(&requests->list);
}
