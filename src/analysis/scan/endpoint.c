#include "analysis/scan/endpoint.h"

#include <sys/param.h>

void stall_totals_add(struct stall_totals *totals, const struct stall_totals *more)
{
	totals->count += more->count;
	totals->total_ns += more->total_ns;
	totals->max_ns = MAX(totals->max_ns, more->max_ns);
}

void endpoint_totals_add_bucket(struct endpoint_totals *totals, unsigned bucket, uint64_t count)
{
	if (!count)
		return;
	if (!totals->latencies.count)
		totals->first_bucket = bucket;
	for (; totals->first_bucket > bucket; totals->first_bucket--) {
		vec_add(&totals->latencies);
		memmove(totals->latencies.items + 1, totals->latencies.items,
			(totals->latencies.count - 1) * sizeof(*totals->latencies.items));
		totals->latencies.items[0] = 0;
	}
	while (totals->first_bucket + totals->latencies.count <= bucket)
		vec_add(&totals->latencies);
	totals->latencies.items[bucket - totals->first_bucket] += count;
}

void endpoint_totals_add_counts(struct endpoint_totals *totals, const struct request_counts *more)
{
	struct request_counts *sum = &totals->counts;

	sum->answered += more->answered;
	sum->total_ns += more->total_ns;
	sum->max_ns = MAX(sum->max_ns, more->max_ns);
	sum->queue_ns += more->queue_ns;
	sum->accept_queue_ns += more->accept_queue_ns;
	sum->first_turns += more->first_turns;
	sum->abandoned += more->abandoned;
	sum->split_requests += more->split_requests;
	sum->split_answers += more->split_answers;
	sum->overlapped += more->overlapped;
	sum->streamed += more->streamed;
}

void endpoint_totals_merge(struct endpoint_totals *totals, const struct endpoint_totals *more)
{
	endpoint_totals_add_counts(totals, &more->counts);
	totals->active_ns += more->active_ns;
	for (size_t i = 0; i < more->latencies.count; i++)
		endpoint_totals_add_bucket(totals, more->first_bucket + i,
					   more->latencies.items[i]);
}

int endpoint_totals_compare(const void *left, const void *right)
{
	const struct endpoint_totals *a = left, *b = right;

	return COMPARE(a->role, b->role)
		       ?: COMPARE(b->counts.total_ns, a->counts.total_ns)
		       ?: COMPARE(a->endpoint, b->endpoint);
}

uint64_t endpoint_percentile_ns(const struct endpoint_totals *totals, unsigned percent)
{
	uint64_t count = 0, seen = 0;

	vec_for_each(bucket, &totals->latencies)
		count += *bucket;

	uint64_t rank = (count * percent + 99) / 100;

	if (rank == count)
		return totals->counts.max_ns;
	for (size_t i = 0; i < totals->latencies.count; i++) {
		unsigned bucket = totals->first_bucket + i;

		if ((seen += totals->latencies.items[i]) >= rank)
			return MIN((latency_floor_ns(bucket) + latency_floor_ns(bucket + 1)) / 2,
				   totals->counts.max_ns);
	}
	return totals->counts.max_ns;
}

bool endpoint_has_turns(const struct endpoint_totals *totals)
{
	const struct request_counts *counts = &totals->counts;
	/* An upload comes in parts, and so does a slow answer. Where requests share a connection,
	 * each that is sent early is matched by an answer that comes late. */
	uint64_t interleaved = MIN(counts->split_requests, counts->split_answers);

	/* A stream counts once a checkpoint, and may open with a few turns. */
	if (counts->streamed && counts->streamed >= counts->answered / 4)
		return false;
	/* Busy clients and servers split messages too, but they never talk over each other. */
	return (interleaved < 4 || interleaved < counts->answered / 10) &&
	       (counts->overlapped < 3 || counts->overlapped < counts->answered / 100);
}
