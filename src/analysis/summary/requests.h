/* The requests of the selected processes, endpoint by endpoint. docs/requests.md has the terms. */
#pragma once

#include "analysis/graph/wait_graph.h"

typedef VEC(const struct request_event *) request_vec;

struct request_stats {
	const struct endpoint_totals *totals; /* exact: all requests, not only the timeline's */
	object_id endpoint;
	uint8_t role;
	/* Without turns there are no requests to speak of: all below but `listener` is empty. */
	bool has_turns;
	uint64_t count, p50_ns, p90_ns, p99_ns, max_ns; /* of the answered ones */
	/* These are on the timeline, each standing for `weight` like it. Shortest first. */
	request_vec answered;
	request_vec slowest;   /* of those: from the 99th percentile up */
	request_vec typical;   /* of those: the middle half */
	request_vec open;      /* at the end of the recording */
	request_vec abandoned; /* the connection ended before any answer */
	uint64_t open_count;   /* the sum of their weights */
	/* For made ones: how many the program has, and whether they are nearly always in use. */
	uint32_t connections;
	bool all_connections_busy;
	/* The rest is for served ones. */
	uint32_t workers; /* threads that read requests */
	/* How many requests were being worked on, and were waiting to be read, on average. */
	double mean_in_service, mean_queued;
	/* Each worker takes one request at a time, they hardly rest, and requests queue for them.
	 */
	bool all_workers_busy;
	const struct record_listener *listener; /* its accept queue over the range, or NULL */
};

struct requests {
	VEC(struct request_stats) list; /* served before made, then by total time */
};

void requests_init(struct requests *requests, const struct wait_graph *graph);
void requests_deinit(struct requests *requests);

/* Of the answered requests' time: the part in which their data lay unread. */
static inline double request_queue_share(const struct request_stats *stats)
{
	const struct request_counts *counts = &stats->totals->counts;

	return counts->total_ns ? (double)counts->queue_ns / (double)counts->total_ns : 0;
}
