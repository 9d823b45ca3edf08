/* --trigger: notices a wait or a span that began during the recording and has lasted too long. */
#pragma once

#include "record/options.h"

struct trigger {
	const struct trigger_options *options;
	bool on_spans;
	uint64_t armed_ns;
	char *fired; /* what happened, for the user; the caller takes it */
};

struct trigger_candidate {
	bool is_span;
	uint64_t start_ns, duration_ns;
	enum reason reason;
	uint32_t tid;
	const char *comm; /* at most 16 bytes */
};

void trigger_init(struct trigger *trigger, const struct trigger_options *options, bool on_spans);

/* *last_fired_ns is the thread's own, so that one long wait fires once. */
void trigger_consider(struct trigger *trigger, const struct trigger_candidate *candidate,
		      uint64_t *last_fired_ns);
