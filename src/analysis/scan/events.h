/* The pieces of a thread's time, as a scan hands them out.
 *
 * `other_name` marks one from when the thread had a name that the filter does not select. Only an
 * unfiltered visitor gets those. */
#pragma once

#include "analysis/scan/recording.h"

/* Clipped to the range: blocked from start_ns, then runnable. Either part may be 0. */
struct wait_event {
	uint64_t start_ns, blocked_ns, runnable_ns;
	thread_index thread;
	string_id comm, label; /* at the time */
	uint32_t cpu;
	bool other_name;
	bool began_before;  /* the range */
	bool unfinished;    /* still going on at the end of the range, or its end was lost */
	struct cause cause; /* the stack is never 0 */
	/* Here task.thread is a thread_index plus 1, and still 0 for a task outside the target. */
	struct waker waker; /* known also when only --time makes the wait unfinished */
	struct task cpu_holder;
	thread_index lock_owner; /* as last seen, or NO_THREAD */
};

/* The time between two timeline waits or checkpoints: running, and waits under the threshold. */
struct stretch {
	uint64_t start_ns;
	struct totals totals; /* exact, unless --time cuts it: then in proportion */
	thread_index thread;
	bool other_name;
};

/* An on-CPU sample, one state of a sampled short wait, or time without a stack. */
struct sample {
	uint64_t time_ns;
	uint64_t weight_ns; /* scaled to the exact totals of its checkpoint */
	uint64_t own_ns;    /* how long this part of the short wait itself took; 0 on a CPU */
	uint64_t period;    /* on a CPU: as recorded, in the sampling event's unit */
	thread_index thread;
	string_id comm, label;
	uint32_t cpu;
	stack_id stack; /* never 0 */
	object_id object;
	object_id holder; /* cause.holder if it is blocked, and cause.cgroup if runnable */
	/* A thread_index plus 1, if a recorded thread ended the blocked part and that was seen. */
	uint32_t waker;
	stack_id waker_stack; /* also of other wakers */
	uint8_t state, reason, sleep_kind;
	uint8_t burst_part; /* as recorded */
	bool other_name;
	bool unfinished;          /* own_ns is only what the wait had lasted when it was seen */
	bool made_up;             /* MARKER_LOST or MARKER_UNSAMPLED: no event happened then */
	const uint64_t *counters; /* COUNTERS_MAX, in the order of recording.counters; or NULL */
};

/* With its true times. Only an unfiltered visitor gets those that are partial. */
struct span {
	uint64_t start_ns;
	struct totals spent;
	thread_index thread;
	string_id name;
	object_id object;
	uint32_t depth;
	uint8_t source;
	bool other_name;
	bool partial;    /* it reaches outside the range, or is unfinished */
	bool unfinished; /* this is the part up to the last checkpoint that saw it */
};

/* A struct record_request_event with its true times, if any of it lies inside the range. */
struct request_event {
	uint64_t start_ns, duration_ns, queue_ns, first_answer_ns;
	thread_index first_thread, last_thread; /* either may be NO_THREAD */
	uint32_t pid, weight;
	object_id endpoint, socket;
	uint8_t role, outcome; /* REQUEST_OPEN only if it still is at the end of the recording */
	bool in_accept_queue, first_turn;
	bool selected; /* a thread of its process is */
	bool partial;  /* it reaches outside the range, or is open */
};

/* Each is optional. A thread's waits come in time order, and so do its stretches. They are called
 * for the threads and states that the filter selects; a wait's unselected part reads 0, and a
 * stretch is always whole. */
struct scan_visitor {
	void *context;
	bool unfiltered; /* only the time filter removes anything */
	bool histograms; /* fill recording.histograms */
	bool task_waits; /* fill recording.task_waits */
	void (*wait)(void *context, const struct wait_event *wait);
	void (*stretch)(void *context, const struct stretch *stretch);
	void (*sample)(void *context, const struct sample *sample);
	void (*span)(void *context, const struct span *span);
	void (*request)(void *context, const struct request_event *request);
	void (*task_sample)(void *context, const struct task_sample *sample); /* with task_waits */
};
