/* Tells, as each wait happens, whether the thread is held up or only has no work. It is a cautious
 * form of the readers' idle rule, which sees the whole recording: a wait that could be either
 * counts as idle unless the thread is known to wait for its work somewhere else. */
#pragma once

#include "store/record.h"

enum {
	HABIT_SITES = 8
};

/* Holds no ids, so that it outlives the catalog. */
struct habit_site {
	uint64_t blocked_ns, longest_ns;
	uint32_t count;
	uint16_t depth; /* of the user stack; 0 if that is not whole */
	uint8_t reason;
};

/* One thread's. A zeroed one knows nothing. */
struct wait_habits {
	struct habit_site sites[HABIT_SITES];
};

enum wait_kind {
	WAIT_HOLDS_UP,   /* a lock, a disk, an answer that was asked for */
	WAIT_RESTS,      /* a new connection, a terminal, a runtime's spare thread */
	WAIT_MAY_BE_IDLE /* the habits decide */
};

/* Fills in *site, for one wait of that length. */
enum wait_kind wait_kind_of(const struct catalog *catalog, const struct cause *cause,
			    uint64_t blocked_ns, struct habit_site *site);

void wait_habits_add(struct wait_habits *habits, const struct habit_site *wait);
bool wait_habits_include(const struct wait_habits *habits, const struct habit_site *wait);
/* Whether the wait, which has not been added, is not how this thread waits for work. */
bool wait_habits_exclude(const struct wait_habits *habits, const struct habit_site *wait);
/* The same, if the thread waits for work at `rest`. */
bool site_is_apart(const struct habit_site *wait, const struct habit_site *rest);
