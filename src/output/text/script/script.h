/* The timeline event by event, as JSON lines or in the layout of `perf script`. */
#pragma once

#include "analysis/scan/event_merge.h"
#include "output/labels.h"

struct script_options {
	bool stacks;       /* text only; without them each event is one line */
	bool waker_stacks; /* text only */
};

/* Both stop at a write error, which stays on the stream. */
void script_write_json(FILE *out, struct event_merge *merge, struct labels *labels);
void script_write_text(FILE *out, struct event_merge *merge, struct labels *labels,
		       const struct script_options *options);
