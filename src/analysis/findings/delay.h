/* The time that a subject loses to one kind of cause, and whether that is a problem. */
#pragma once

#include "analysis/findings/finding.h"
#include "analysis/findings/steps.h"

struct explanation;

struct delay_kind {
	const char *name; /* the finding's kind */
	bool (*claims)(const struct step *step);
	const char *headline; /* "Lock contention" */
	const char *spent;    /* "waiting for a lock" */
	const char *advice;
	/* From how much on it is a problem: in a typical instance, and in a slow one. Waiting in
	 * line is waste at once, while the work itself has to take some time. */
	uint32_t typical_ms, slow_ms;
	/* Adds where, and who. It may replace *headline. */
	void (*describe)(struct finding *finding, const struct explanation *explanation,
			 char **headline);
};

/* The first that claims a step has it. NULL if none does. */
const struct delay_kind *delay_kind_of(const struct step *step);
extern const struct delay_kind delay_kinds[];
extern const size_t delay_kind_count;

enum delay_verdict {
	DELAY_HARMLESS,
	DELAY_TYPICAL, /* most instances have it */
	DELAY_TAIL,    /* the slow ones have it, and the typical ones do not */
};

struct delay {
	const struct subject *subject;
	const struct delay_kind *kind;
	enum delay_verdict verdict;
	uint64_t *instance_ns; /* in each of the subject's instances */
	/* Of those that it concerns: the slow ones of a tail, else all. By their weights. */
	uint64_t count, ns, whole_ns, max_ns;
	uint64_t typical_ns; /* what it adds to the median */
	struct gain gain;
};

typedef VEC(struct delay) delay_vec;

/* Appends one for each kind that has any time, the longest first. */
void delays_measure(delay_vec *delays, struct stepper *stepper, const struct summary *summary,
		    const struct subject *subject);
void delays_deinit(delay_vec *delays);

bool delay_concerns(const struct delay *delay, size_t instance);
