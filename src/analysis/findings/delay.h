/* The time that a subject loses to one kind of cause, and whether that is a problem. */
#pragma once

#include "analysis/findings/steps.h"

/* The first that claims a step has it. So a cause comes before those that it leads to: a throttled
 * thread holds its lock for longer, and a lock keeps all workers busy. */
enum delay_kind {
	DELAY_STOPPED,
	DELAY_THROTTLED,
	DELAY_PAUSE,
	DELAY_GIL,
	DELAY_LOCK,
	DELAY_POOL,
	DELAY_STALL,
	DELAY_SERIAL,
	DELAY_RUN_QUEUE,
	DELAY_SATURATED,
	DELAY_MEMORY,
	DELAY_UPSTREAM,
	DELAY_BACKPRESSURE,
	DELAY_SYNC,
	DELAY_DISK,
	DELAY_SCAN,
	DELAY_UNSEEN, /* never a problem, since a long poll looks the same */
	DELAY_SLEEP,
	DELAY_CPU,
	DELAY_WAIT,
	DELAY_KIND_COUNT
};

struct delay_kind_info {
	const char *name; /* the finding's kind */
	bool (*claims)(const struct step *step);
	/* From how much on it is a problem: in a typical instance, and in a slow one. Waiting in
	 * line is waste at once, while the work itself has to take some time. */
	uint32_t typical_ms, slow_ms;
	bool is_contention; /* threads queue behind a holder */
	bool is_queue;      /* so it goes away with whatever those ahead are slow at */
	bool is_about_cpu;
};

extern const struct delay_kind_info delay_kinds[DELAY_KIND_COUNT];

/* The first from that kind on that claims it, or DELAY_KIND_COUNT. */
enum delay_kind delay_kind_from(enum delay_kind first, const struct step *step);

static inline enum delay_kind delay_kind_of(const struct step *step)
{
	return delay_kind_from(0, step);
}

/* What a measure would be at best, if the cause went away. */
struct gain {
	const char *measure; /* "p50", "p99" or "duration"; NULL if it cannot be told */
	uint64_t now_ns, without_ns;
};

enum delay_verdict {
	VERDICT_HARMLESS,
	VERDICT_TYPICAL, /* most instances have it */
	VERDICT_TAIL,    /* the slow ones have it, and the typical ones do not */
};

struct delay {
	const struct subject *subject;
	enum delay_kind kind;
	enum delay_verdict verdict;
	/* In each of the subject's instances; and the same with the queueing behind it. */
	uint64_t *instance_ns, *saving_ns;
	/* Of those that it concerns: the slow ones of a tail, else all. By their weights. */
	uint64_t count, ns, whole_ns, max_ns;
	bool has_untimed_long_wait; /* it began while requests were not timed */
	double idle_ns;             /* inside the instances, and left out of whole_ns */
	/* A harmless one that would be a problem if only some of the instances had it. */
	bool is_evenly_slow;
	struct gain gain;
};

typedef VEC(struct delay) delay_vec;

/* Appends one for each kind that has any time, the longest first. */
void delays_measure(delay_vec *delays, struct stepper *stepper, const struct summary *summary,
		    const struct subject *subject);
void delays_deinit(delay_vec *delays);

bool delay_concerns(const struct delay *delay, size_t instance);
