/* What someone waits for the program to finish. A wait matters if it is on the critical path of one
 * of these. */
#pragma once

#include "analysis/summary/summary.h"

/* A wait for a lock or a device that lasts this long, and does not end, is a hang. */
#define HANG_NS NS_PER_S
/* If it began before the recording it may be of any age, and this much is enough. */
#define OLD_HANG_NS (200 * NS_PER_MS)

/* In the order in which their findings are listed. */
enum subject_kind {
	SUBJECT_HANG, /* waits that should be short, and outlast the recording at an end */
	SUBJECT_SERVED,
	SUBJECT_STALLS,
	SUBJECT_SPAN,
	SUBJECT_COMMAND,
	SUBJECT_MADE,
	SUBJECT_THREADS, /* for want of the others: all time that is not idle */
};

/* One request, stall or call. */
struct instance {
	thread_index thread;
	struct interval interval; /* inside the recording */
	uint64_t ns;              /* its whole length */
	double weight;            /* how many like it it stands for */
	const struct request_event *request;
	bool unfinished;
};

struct subject {
	enum subject_kind kind;
	string_id name; /* of a span's function */
	const struct request_stats *requests;
	uint64_t count, p50_ns, p99_ns, max_ns;
	/* Threads under --sample-only: most idle waits are not on the timeline, but in the
	 * instances. */
	bool is_from_passes;
	/* Shortest first. Of many, a few hundred stand for all. */
	VEC(struct instance) instances;
};

typedef VEC(struct subject) subject_vec;

/* Of the selected threads, in the order of their kinds. None is without instances. */
subject_vec subjects_of(const struct summary *summary);
/* Even where subjects_of() leaves it out. If there are requests, only of the threads that serve. */
struct subject subject_of_threads(const struct summary *summary);
void subject_deinit(struct subject *subject);
