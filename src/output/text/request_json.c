#include "output/text/request_json.h"

enum {
	STALL_STACKS_MAX = 10
};

static void put_figure(struct json *json, const char *key, uint64_t value, bool is_known)
{
	if (is_known)
		json_uint(json, key, value);
	else
		json_null(json, key);
}

static void put_saturation(struct json *json, const struct request_stats *stats)
{
	json_uint(json, "workers", stats->workers);
	json_double(json, "mean_in_service", stats->mean_in_service);
	json_double(json, "mean_queued", stats->mean_queued);
	json_bool(json, "all_workers_busy", stats->all_workers_busy);
}

static void put_accept_queue(struct json *json, const struct record_listener *listener)
{
	json_begin_object(json, "accept_queue");
	json_uint(json, "peak", listener->peak);
	json_uint(json, "limit", listener->limit);
	json_uint(json, "drops", listener->drops);
	json_end_object(json);
}

static void put_turns(struct json *json, const struct request_stats *stats)
{
	const struct request_counts *counts = &stats->totals->counts;
	const request_vec *open = &stats->open;

	json_uint(json, "total_ns", counts->total_ns);
	json_uint(json, "queue_ns", counts->queue_ns);
	json_uint(json, "accept_queue_ns", counts->accept_queue_ns);
	json_uint(json, "first_turns", counts->first_turns);
	json_uint(json, "abandoned", counts->abandoned);
	json_uint(json, "open", stats->open_count);
	json_uint(json, "longest_open_ns",
		  open->count ? open->items[open->count - 1]->duration_ns : 0);
	if (stats->role == REQUEST_SERVED)
		put_saturation(json, stats);
}

static void put_endpoint(struct json *json, struct labels *labels,
			 const struct request_stats *stats)
{
	json_begin_object(json, NULL);
	json_string(json, "role", request_role_name(stats->role));
	json_string(json, "endpoint", labels_object(labels, stats->endpoint));
	json_bool(json, "has_turns", stats->has_turns);
	json_bool(json, "has_streams", stats->totals->counts.streamed);
	json_uint(json, "count", stats->count);
	put_figure(json, "p50_ns", stats->p50_ns, stats->count);
	put_figure(json, "p90_ns", stats->p90_ns, stats->count);
	put_figure(json, "p99_ns", stats->p99_ns, stats->count);
	put_figure(json, "max_ns", stats->max_ns, stats->count);
	if (stats->has_turns)
		put_turns(json, stats);
	if (stats->listener)
		put_accept_queue(json, stats->listener);
	json_end_object(json);
}

static void put_loop(struct json *json, struct labels *labels, const struct loop_stalls *loop)
{
	const struct thread *thread = &labels->recording->threads.items[loop->thread];

	json_begin_object(json, NULL);
	json_uint(json, "pid", thread->pid);
	json_uint(json, "tid", thread->tid);
	json_name(json, "comm", labels, thread->comm);
	json_uint(json, "count", loop->stalls.count);
	json_uint(json, "total_ns", loop->total_ns);
	json_uint(json, "max_ns", loop->max_ns);
	json_uint(json, "on_cpu_ns", loop->spent.ns[STATE_ON_CPU]);
	json_uint(json, "runnable_ns", loop->spent.ns[STATE_RUNNABLE]);
	json_uint(json, "blocked_ns", loop->spent.ns[STATE_BLOCKED]);
	json_uint(json, "delayed_requests", loop->delayed_requests);
	json_stack(json, "stack", labels, loop->stacks.count ? loop->stacks.items[0].stack : 0);
	json_begin_array(json, "stacks");
	for (size_t i = 0; i < MIN(loop->stacks.count, STALL_STACKS_MAX); i++) {
		const struct stall_stack *stack = &loop->stacks.items[i];

		json_begin_object(json, NULL);
		json_string(json, "state", state_name(stack->state));
		json_string(json, "reason", reason_name(stack->reason));
		json_uint(json, "total_ns", stack->ns);
		json_stack(json, "stack", labels, stack->stack);
		json_end_object(json);
	}
	json_end_array(json);
	json_end_object(json);
}

void request_json_put(struct json *json, struct labels *labels, const struct summary *summary)
{
	json_begin_array(json, "requests");
	vec_for_each(stats, &summary->requests.list)
		put_endpoint(json, labels, stats);
	json_end_array(json);
	json_begin_array(json, "stalls");
	vec_for_each(loop, &summary->stalls.list)
		put_loop(json, labels, loop);
	json_end_array(json);
}
