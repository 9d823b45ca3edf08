#include "analysis/scan/request_scan.h"

void request_scan_deinit(struct request_scan *scan)
{
	key_index_deinit(&scan->endpoints);
	key_index_deinit(&scan->listeners);
	map_deinit(&scan->selected_pids);
	vec_deinit(&scan->active);
	vec_deinit(&scan->run);
	vec_deinit(&scan->open);
}

static void add_stall(struct request_scan *scan, const struct record_span *stall)
{
	thread_index thread = tracker_index_of(scan->tracker, stall->thread);
	uint64_t ns = totals_sum(&stall->spent);

	if (thread != NO_THREAD &&
	    (scan->recording->threads.items[thread].selected ||
	     !filter_names_threads(scan->options->filter)) &&
	    interval_overlap(scan->window->range, stall->start_ns + ns, 1))
		stall_totals_add(
			&scan->recording->stalls,
			&(struct stall_totals){ .count = 1, .total_ns = ns, .max_ns = ns });
}

void request_scan_put(struct request_scan *scan, const struct record *record)
{
	const struct filter *filter = scan->options->filter;
	const struct record_thread *thread = &record->thread;

	switch (record->type) {
	case RECORD_THREAD:
		if (filter_names_threads(filter) &&
		    filter_has_ids(filter, thread->pid, thread->tid) &&
		    filter_has_names(filter, scan->recording->catalog, thread->comm,
				     thread->cgroup))
			map_put(&scan->selected_pids, key_of_two(scan->window->source, thread->pid),
				1);
		break;
	case RECORD_SPAN:
		if (record->span.source == SPAN_STALL)
			add_stall(scan, &record->span);
		break;
	case RECORD_REQUEST:
	case RECORD_REQUEST_COUNTS:
	case RECORD_LATENCIES:
	case RECORD_LISTENER:
		vec_push(&scan->run, *record);
		break;
	default:
		break;
	}
}

/* Requests are counted by process. */
static bool selects(const struct request_scan *scan, uint32_t pid)
{
	return !filter_names_threads(scan->options->filter) ||
	       map_get(&scan->selected_pids, key_of_two(scan->window->source, pid));
}

static struct endpoint_totals *totals_of(struct request_scan *scan,
					 const struct request_group *group, struct interval during)
{
	struct endpoint_totals *totals = keyed_item(&scan->recording->endpoints, &scan->endpoints,
						    group->endpoint, group->role);
	size_t index = totals - scan->recording->endpoints.items;
	struct interval range = scan->window->range;

	if (index == scan->active.count)
		vec_add(&scan->active);

	/* The last run that it was active in. */
	struct interval *last = &scan->active.items[index];

	if (last->from_ns != during.from_ns || last->to_ns != during.to_ns)
		totals->active_ns +=
			interval_overlap(range, during.from_ns, during.to_ns - during.from_ns);
	*last = during;
	totals->endpoint = group->endpoint;
	totals->role = group->role;
	return totals;
}

static void hand_out(const struct request_scan *scan, const struct record_request_event *record)
{
	const struct scan_visitor *visitor = scan->options->visitor;
	struct interval range = scan->window->range;
	struct request_event request = {
		.start_ns = record->start_ns + (uint64_t)scan->window->shift_ns,
		.duration_ns = record->duration_ns,
		.queue_ns = record->queue_ns,
		.first_answer_ns = record->first_answer_ns,
		.first_thread = tracker_index_of(scan->tracker, record->first_thread),
		.last_thread = tracker_index_of(scan->tracker, record->last_thread),
		.pid = record->group.pid,
		.weight = record->weight,
		.endpoint = record->group.endpoint,
		.socket = record->socket,
		.role = record->group.role,
		.outcome = record->outcome,
		.in_accept_queue = record->in_accept_queue,
		.first_turn = record->first_turn,
		.selected = selects(scan, record->group.pid),
		.partial = record->outcome == REQUEST_OPEN || record->start_ns < range.from_ns ||
			   record->start_ns + record->duration_ns > range.to_ns,
	};

	if (visitor->request && (request.selected || visitor->unfiltered) &&
	    interval_overlap(range, record->start_ns, record->duration_ns ?: 1))
		visitor->request(visitor->context, &request);
}

/* The counts of a run cannot be cut, so in one that --time cuts the timeline stands for them. */
static void count_by_weight(struct request_scan *scan, const struct record_request_event *request,
			    struct interval during)
{
	uint64_t weight = request->weight, queue_ns = weight * request->queue_ns;

	if (request->outcome == REQUEST_OPEN || !selects(scan, request->group.pid) ||
	    !interval_overlap(scan->window->range, request->start_ns + request->duration_ns, 1))
		return;

	struct endpoint_totals *totals = totals_of(scan, &request->group, during);

	if (request->outcome == REQUEST_ABANDONED) {
		totals->counts.abandoned += weight;
		return;
	}
	endpoint_totals_add_bucket(totals, latency_bucket(request->duration_ns), weight);
	endpoint_totals_add_counts(
		totals, &(struct request_counts){
				.answered = weight,
				.total_ns = weight * request->duration_ns,
				.max_ns = request->duration_ns,
				.queue_ns = queue_ns,
				.accept_queue_ns = request->in_accept_queue ? queue_ns : 0,
				.first_turns = request->first_turn ? weight : 0 });
}

static void add_counts(struct request_scan *scan, const struct record_request_counts *record,
		       struct interval during, uint64_t inside_ns)
{
	const struct request_counts *all = &record->counts;
	uint64_t run_ns = during.to_ns - during.from_ns;
	struct request_counts part = {
		.split_requests = proportion(all->split_requests, inside_ns, run_ns),
		.split_answers = proportion(all->split_answers, inside_ns, run_ns),
		.overlapped = proportion(all->overlapped, inside_ns, run_ns),
		.streamed = proportion(all->streamed, inside_ns, run_ns),
	};

	if (selects(scan, record->group.pid))
		endpoint_totals_add_counts(totals_of(scan, &record->group, during),
					   inside_ns == run_ns ? all : &part);
}

static void add_latencies(struct request_scan *scan, const struct record_latencies *record,
			  struct interval during)
{
	if (!selects(scan, record->group.pid))
		return;

	struct endpoint_totals *totals = totals_of(scan, &record->group, during);

	for (unsigned i = 0; i < LATENCY_BUCKETS_A_RECORD; i++)
		endpoint_totals_add_bucket(totals, record->first_bucket + i, record->counts[i]);
}

static void add_listener(struct request_scan *scan, const struct record_listener *record)
{
	struct record_listener *sum =
		keyed_item(&scan->recording->listeners, &scan->listeners, record->endpoint, 0);

	sum->endpoint = record->endpoint;
	sum->length = record->length;
	sum->peak = MAX(sum->peak, record->peak);
	sum->limit = record->limit;
	sum->drops += record->drops;
}

static void add_request(struct request_scan *scan, const struct record_request_event *request,
			struct interval during, bool is_whole)
{
	if (request->outcome == REQUEST_OPEN)
		vec_push(&scan->open, *request);
	else
		hand_out(scan, request);
	if (!is_whole)
		count_by_weight(scan, request, during);
}

void request_scan_checkpoint(struct request_scan *scan, struct interval during)
{
	uint64_t run_ns = during.to_ns - during.from_ns;
	uint64_t inside_ns = interval_overlap(scan->window->range, during.from_ns, run_ns);
	bool is_whole = inside_ns && inside_ns == run_ns;

	scan->open.count = 0;
	vec_for_each(record, &scan->run) {
		if (record->type == RECORD_REQUEST)
			add_request(scan, &record->request, during, is_whole);
		else if (record->type == RECORD_REQUEST_COUNTS && inside_ns)
			add_counts(scan, &record->request_counts, during, inside_ns);
		else if (record->type == RECORD_LATENCIES && is_whole)
			add_latencies(scan, &record->latencies, during);
		else if (record->type == RECORD_LISTENER && inside_ns)
			add_listener(scan, &record->listener);
	}
	scan->run.count = 0;
}

void request_scan_flush(struct request_scan *scan)
{
	vec_for_each(request, &scan->open)
		hand_out(scan, request);
	scan->open.count = scan->run.count = 0;
}
