/* Each thread's previous wait, from which writer and reader both predict its next. */
#pragma once

#include <stdlib.h>

#include "base/map.h"
#include "base/memory.h"
#include "store/record.h"

struct last_waits {
	struct map by_thread;
};

/* All zero for a thread that has had none. */
static inline struct record_wait *last_waits_of(struct last_waits *waits, thread_id thread)
{
	struct record_wait *wait = map_get_pointer(&waits->by_thread, thread);

	if (!wait) {
		wait = xcalloc(1, sizeof(*wait));
		map_put_pointer(&waits->by_thread, thread, wait);
	}
	return wait;
}

static inline void last_waits_forget(struct last_waits *waits, thread_id thread)
{
	free(map_get_pointer(&waits->by_thread, thread));
	map_remove(&waits->by_thread, thread);
}

static inline void last_waits_deinit(struct last_waits *waits)
{
	map_for_each(entry, &waits->by_thread)
		free(entry->pointer);
	map_deinit(&waits->by_thread);
}
