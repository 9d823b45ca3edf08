/* What was counted of the requests to one endpoint, and of stalls.
 */
#pragma once

#include "base/vec.h"
#include "store/record.h"

struct endpoint_totals {
	object_id endpoint; /* the listening side: an object with only a local address or a name */
	uint8_t role;       /* enum request_role */
	struct request_counts counts;
	uint64_t active_ns; /* the part of the range from the first request to the last, or more */
	/* Requests by bucket, from first_bucket on. */
	uint32_t first_bucket;
	VEC(uint64_t) latencies;
};

struct stall_totals {
	uint64_t count, total_ns, max_ns;
};

void stall_totals_add(struct stall_totals *totals, const struct stall_totals *more);

void endpoint_totals_add_bucket(struct endpoint_totals *totals, unsigned bucket, uint64_t count);
void endpoint_totals_add_counts(struct endpoint_totals *totals, const struct request_counts *more);
/* Both of the above, and the time. */
void endpoint_totals_merge(struct endpoint_totals *totals, const struct endpoint_totals *more);

/* For sorting: served before made, then the most time first. */
int endpoint_totals_compare(const void *left, const void *right);

/* By nearest rank, to within half a bucket. 0 without requests. */
uint64_t endpoint_percentile_ns(const struct endpoint_totals *totals, unsigned percent);

/* Whether its connections carry one request and then one answer. If not, as with HTTP/2, pipelines
 * and streams, what was counted are not requests, and no latency may be shown. */
bool endpoint_has_turns(const struct endpoint_totals *totals);
