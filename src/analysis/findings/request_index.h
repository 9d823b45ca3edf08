/* Relates the requests on the timeline to each other, and to the threads' waits. */
#pragma once

#include "analysis/findings/subject.h"

struct request_entry {
	uint64_t owner, end_ns;
	const struct request_event *request;
};

struct request_index {
	const struct summary *summary;
	VEC(struct request_entry) entries; /* by role and owner, and then by their end */
	struct map go_processes;           /* by pid; there any thread may go on with a request */
	struct map full_upstreams;         /* by owner: one whose connections are all busy */
	struct map servers;                /* the threads that answer requests */
	size_t made_per_served;
};

void request_index_init(struct request_index *index, const struct summary *summary);
void request_index_deinit(struct request_index *index);

/* The request that the thread had made, and was waiting on for most of that time; or NULL. */
const struct request_event *request_awaited(const struct request_index *index, thread_index thread,
					    struct interval during);

/* Appends those that a thread made for a served one, in order. An event loop does not say which
 * these are, so they are the longest that lie inside it, and as many as a request makes on average.
 */
void requests_made_for(const struct request_index *index, const struct instance *served,
		       thread_index maker, request_vec *made);

/* The upstream for whose connections the served request had to queue, or NULL. No program shows
 * that queue. But requests must stand in it if each calls the upstream, all its connections are
 * busy, and far more requests are in progress than it has connections. */
const struct request_stats *full_upstream_of(const struct request_index *index,
					     const struct subject *subject,
					     const struct instance *served);

/* Whether it waited for work at any time in the interval. */
bool thread_rested(const struct summary *summary, thread_index thread, struct interval during);

/* While a thread with several clients went back to its poll, and so had nothing to do for this one.
 * Zeros if it never did. */
struct interval request_put_aside(const struct summary *summary, const struct instance *served);

/* Until when it waited for its thread: to be read, or for earlier requests to be answered. */
uint64_t request_queued_until_ns(const struct request_index *index, const struct instance *served,
				 const request_vec *made);

/* "tcp 10.0.0.2:5432", of that endpoint or of a connection to it. The caller frees it. */
char *upstream_name(const struct catalog *catalog, object_id id);
