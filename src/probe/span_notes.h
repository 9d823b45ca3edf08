/* Says, once each, why the spans do not hold all calls. Functions go by their place among the
 * --span options. */
#pragma once

#include "base/map.h"

struct span_notes {
	const char *const *names; /* by function */
	size_t count;
	void (*put)(void *context, const char *text);
	void *context;
	struct map facts; /* by function */
	bool noted_leaderless;
};

/* The names must outlive it. */
void span_notes_init(struct span_notes *notes, const char *const *names, size_t count,
		     void (*put)(void *context, const char *text), void *context);
void span_notes_deinit(struct span_notes *notes);

void span_notes_omission(struct span_notes *notes, uint32_t function, const char *reason);
void span_notes_same_code(struct span_notes *notes, uint32_t function, uint32_t counted_as);

/* A call is in the recording, ended or not. */
void span_notes_call(struct span_notes *notes, uint32_t function);
void span_notes_overlap(struct span_notes *notes, uint32_t function);
/* `functions` are raw_function_bit()s. */
void span_notes_no_return(struct span_notes *notes, uint64_t functions);
/* A main thread has ended before the other threads of its process. */
void span_notes_leader_exit(struct span_notes *notes);

/* Names the functions of which no call was seen. */
void span_notes_finish(struct span_notes *notes);
