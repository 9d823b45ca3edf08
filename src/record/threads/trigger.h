/* --trigger: notices a wait, call, request or stall that began during the recording and has lasted
 * too long. A thread that only has no work does not count. */
#pragma once

#include "record/common/options.h"
#include "record/threads/wait_habits.h"

struct trigger {
	const struct trigger_options *options;
	bool on_spans;
	uint64_t armed_ns;
	uint64_t fired_until_ns; /* the end of what fired last */
	char *fired;             /* what happened, for the user; the caller takes it */
};

struct trigger_candidate {
	uint64_t start_ns, duration_ns;
	uint32_t tid;
	const char *comm; /* at most 16 bytes */
	/* The rest is for a wait. */
	const struct cause *cause; /* NULL for a span */
	bool is_blocked;           /* else it is mostly for a CPU */
	bool is_over, timed_out;
	bool is_main; /* the thread */
};

/* A request or a stall, finished or not. */
struct trigger_work {
	enum trigger_work_kind kind;
	uint64_t start_ns, duration_ns;
	object_id endpoint;
};

/* What the trigger knows of one thread. A zeroed one is of a new thread. */
struct trigger_thread {
	struct wait_habits habits;
	uint64_t last_fired_ns; /* so that one long wait fires once */
	bool leads_others;      /* the main thread of a process that has more */
	/* A long wait at a new place, until the thread shows whether it rests there. Its start is 0
	 * if there is none. */
	struct {
		struct habit_site site;
		uint64_t start_ns;
		bool fires_if_last;
	} undecided;
};

void trigger_init(struct trigger *trigger, const struct trigger_options *options, bool on_spans);

void trigger_consider(struct trigger *trigger, struct trigger_thread *thread,
		      const struct catalog *catalog, const struct trigger_candidate *candidate);
void trigger_consider_work(struct trigger *trigger, const struct catalog *catalog,
			   const struct trigger_work *work, const char *comm);
void trigger_end_thread(struct trigger *trigger, struct trigger_thread *thread, uint32_t tid,
			const char *comm);
