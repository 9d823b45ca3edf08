/* What -e takes: "cycles", "cycles:u", "cycles,instructions", "{cycles,instructions}:u". */
#pragma once

#include "base/error.h"
#include "record/perf/event_names.h"
#include "store/record.h"

enum {
	PRECISE_MAX = 3
};

struct event_modifiers {
	bool user, kernel; /* neither or both: it counts everywhere */
	bool most_precise; /* :P */
	uint8_t precise;   /* how many times :p */
};

struct event_spec {
	struct named_event event;
	struct event_modifiers modifiers;
	char label[EVENT_NAME_SIZE]; /* the name with the modifiers, as users see it */
};

/* All events of a recording; the first one leads. A zeroed one is empty. */
struct event_group {
	struct event_spec events[COUNTERS_MAX];
	size_t count;
	size_t part_count; /* the lone events and the pairs of braces that were joined into it */
};

/* Adds the events of one -e. Gives usage errors. */
MUST_CHECK struct error *event_group_parse(struct event_group *group, const char *text);
