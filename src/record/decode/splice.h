/* Where managed frames stand among the native ones. All frames here are innermost first. */
#pragma once

#include "stacks/process/managed.h"

/* Turns the places that are addresses into RAW_PLACE_FIRST plus an index, as BPF does for the
 * stacks that it unwinds. A frame beyond a stack that is not whole gets the count. */
void splice_place_by_address(struct raw_managed_frame *frames, size_t count,
			     const struct native_frame *natives, size_t native_count, bool whole);

struct native_stack {
	const uint64_t *addresses;
	size_t count;
	bool whole;
};

/* The index of the native frame that each managed one runs in, or their count for one beyond them.
 * The indexes never fall. */
void splice_find_hosts(const struct managed *managed, struct native_stack natives,
		       const struct raw_managed_frame *frames, size_t count, size_t *hosts);

/* The innermost native frame from that index on that must have managed frames, or their count. */
size_t splice_next_host(const struct managed *managed, struct native_stack natives, size_t from);

static inline bool splice_is_cut(const struct raw_managed_frame *frames, size_t count)
{
	return count && !frames[count - 1].code && frames[count - 1].position == RAW_CODE_CUT;
}
