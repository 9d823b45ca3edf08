#include "probe/span_notes.h"

#include <linux/types.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"

#include "records.h"

enum fact {
	FACT_CALLED = 1 << 0,
	FACT_OMISSION = 1 << 1,
	FACT_SAME_CODE = 1 << 2,
	FACT_OVERLAP = 1 << 3,
	FACT_NO_RETURN = 1 << 4
};

void span_notes_init(struct span_notes *notes, const char *const *names, size_t count,
		     void (*put)(void *context, const char *text), void *context)
{
	*notes = (struct span_notes){
		.names = names, .count = count, .put = put, .context = context
	};
}

void span_notes_deinit(struct span_notes *notes)
{
	map_deinit(&notes->facts);
}

/* Returns whether it is new. */
static bool learn(struct span_notes *notes, uint32_t function, enum fact fact)
{
	uint64_t facts = map_get(&notes->facts, function);

	if (facts & fact)
		return false;
	map_put(&notes->facts, function, facts | fact);
	return true;
}

static void put_note(struct span_notes *notes, char *owned_text)
{
	notes->put(notes->context, owned_text);
	free(owned_text);
}

static void note_missing(struct span_notes *notes, uint32_t function, enum fact fact,
			 const char *reason)
{
	if (learn(notes, function, fact))
		put_note(notes, xasprintf("calls of %s may be missing from the spans: %s",
					  notes->names[function], reason));
}

void span_notes_omission(struct span_notes *notes, uint32_t function, const char *reason)
{
	note_missing(notes, function, FACT_OMISSION, reason);
}

void span_notes_same_code(struct span_notes *notes, uint32_t function, uint32_t counted_as)
{
	const char *name = notes->names[function], *other = notes->names[counted_as];

	if (function != counted_as && learn(notes, function, FACT_SAME_CODE) && strcmp(name, other))
		put_note(notes, xasprintf("%s shares code with %s, under which those calls count",
					  name, other));
}

void span_notes_call(struct span_notes *notes, uint32_t function)
{
	learn(notes, function, FACT_CALLED);
}

void span_notes_overlap(struct span_notes *notes, uint32_t function)
{
	note_missing(notes, function, FACT_OVERLAP,
		     "some overlapped others of their thread, as coroutines' do");
}

void span_notes_no_return(struct span_notes *notes, uint64_t functions)
{
	for (uint32_t function = 0; function < notes->count; function++)
		if (functions & raw_function_bit(function))
			note_missing(notes, function, FACT_NO_RETURN,
				     "some were not seen to return, as after an exception, "
				     "longjmp, exec or exit");
}

void span_notes_leader_exit(struct span_notes *notes)
{
	if (notes->noted_leaderless)
		return;
	notes->noted_leaderless = true;
	notes->put(notes->context,
		   "the main thread of a process has ended, and its probes with it, so "
		   "later calls of that process are missing from the spans");
}

void span_notes_finish(struct span_notes *notes)
{
	for (uint32_t function = 0; function < notes->count; function++)
		if (!(map_get(&notes->facts, function) &
		      (FACT_CALLED | FACT_SAME_CODE | FACT_NO_RETURN)))
			put_note(notes,
				 xasprintf("no call of %s was seen. One that began before the "
					   "recording, or that the compiler inlined, would not be",
					   notes->names[function]));
}
