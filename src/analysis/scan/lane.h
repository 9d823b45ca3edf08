/* One thread's time, as a timeline keeps it. There are as many waits and stretches as the thread
 * had long waits, so those two are packed. */
#pragma once

#include "analysis/scan/events.h"
#include "analysis/scan/list_arena.h"

#define LANE_LIST(type)                                                                            \
	struct {                                                                                   \
		type *items;                                                                       \
		size_t count;                                                                      \
	}

struct waiter {
	struct cause cause;
	string_id comm, label;
	thread_index lock_owner;
};

/* Where a thread ran after a wait, and who ran there before it. */
struct wait_cpu {
	uint32_t number;
	struct task holder;
};

enum {
	WAIT_CPU_BITS = 29,
};

/* A struct wait_event, whose repeating parts are shared with other waits. */
struct wait {
	uint64_t start_ns, blocked_ns, runnable_ns;
	const struct waiter *waiter;
	const struct waker *waker;
	thread_index thread;
	uint32_t cpu_entry : WAIT_CPU_BITS; /* for timeline_wait_cpu() */
	bool other_name : 1;
	bool began_before : 1;
	bool unfinished : 1;
};

/* As many stretches as fit in a cache line, as variable-length numbers. */
struct stretch_block {
	uint64_t end_ns; /* of its last; the next block's first start counts from here */
	uint8_t used;
	uint8_t bytes[55];
};

/* Each list is in order of its start. */
struct lane {
	LANE_LIST(struct wait) waits;
	LANE_LIST(struct stretch_block) stretch_blocks;
	LANE_LIST(struct sample) samples;
	LANE_LIST(struct span) spans;
	/* Those that it ended, or else began; if nobody has read one, the main thread has it. */
	LANE_LIST(const struct request_event *) requests;
	thread_index thread;
	/* Bits by the enum reason of its waits, so that a search can pass the lane by. */
	uint32_t reasons;
};

static inline bool lane_waits_for(const struct lane *lane, enum reason reason)
{
	return lane->reasons & 1U << reason;
}

/* Appends it to its thread's list in an arena of struct stretch_block. */
void stretch_blocks_add(struct list_arena *blocks, const struct stretch *stretch);

/* A zeroed one is before a lane's first stretch. */
struct stretch_cursor {
	struct stretch stretch;
	size_t block, offset;
};

/* Moves on and returns the cursor's stretch; NULL after the last. */
const struct stretch *lane_next_stretch(const struct lane *lane, struct stretch_cursor *cursor);
/* Finds the first that ends after time_ns, if there is one. */
bool lane_stretch_at(const struct lane *lane, uint64_t time_ns, struct stretch *stretch);

/* Declares `item` as a pointer to each stretch in turn, which lasts until the next. */
#define lane_for_each_stretch(item, lane)                                                          \
	for (struct stretch_cursor cursor_ = { 0 }, *once_ = &cursor_; once_; once_ = NULL)        \
		for (const struct stretch *item; ((item) = lane_next_stretch(lane, &cursor_));)
