/* What a stack says about a wait or a wake-up, for the recorder's trigger and for the readers.
 * It goes by the traits of user frames, and by the names of some functions. */
#pragma once

#include "store/record.h"

/* What the kernel frames are doing, as bits. */
enum kernel_activity {
	KERNEL_SENDS = 1, /* writes to a pipe or socket, or connects one */
	KERNEL_SIGNALS = 2,
	KERNEL_EXITS = 4,
	KERNEL_RECLAIMS = 8, /* frees memory before it can give any, or reads a page back in */
	KERNEL_CONNECTS = 16,
};

/* What a database does with the rows of a table, as bits. */
enum row_activity {
	ROWS_SCANNED = 1,  /* reads them one after the other, without an index */
	ROWS_FILTERED = 2, /* tests them against a query's condition */
};

struct stack_traits {
	/* Stacks with the same function names have the same of these. */
	stack_id by_name, user_part_by_name;
	uint16_t depth, named_depth;           /* markers do not count */
	uint16_t managed_depth, unknown_depth; /* of those, the managed and the unknown managed */
	uint16_t user_depth;                   /* nor do inlined frames here */
	uint8_t primitive, primitive_distance; /* that the innermost user frames name */
	uint8_t kernel_activity, row_activity;
	uint8_t layer; /* of its innermost frame, as that is used here */
	bool whole;
	bool in_managed_application;
	bool keeps_house; /* a runtime's service or spare thread, woken by the program's work */
	bool in_job;      /* a runtime's thread or task that has taken up the program's work */
	bool paused;      /* for a collection of garbage */
	bool takes_gil;
	bool in_own_lock; /* of the program, whatever it is made of */
	bool sleeps;      /* on a futex, as the JVM does */
	bool in_built_primitive;
	/* Its innermost function has "wait" in its name and is called from several others. */
	bool in_wait_helper;
};

/* An array by stack_id, for the stacks that the catalog has now. The caller frees it. */
struct stack_traits *stack_traits_of_all(const struct catalog *catalog);
/* Of one stack, and quickly, so without by_name, layer, in_wait_helper and row_activity. */
struct stack_traits stack_traits_of(const struct catalog *catalog, stack_id stack);

static inline bool reason_is_disk(enum reason reason)
{
	return reason == REASON_DISK_READ || reason == REASON_DISK_WRITE ||
	       reason == REASON_DISK_SYNC || reason == REASON_PAGE_FAULT;
}

/* The reason as the program meant it. */
static inline enum reason traits_purpose(const struct stack_traits *traits, enum reason reason)
{
	return reason == REASON_FUTEX && traits->sleeps ? REASON_SLEEP : reason;
}

/* Whether the wait was for a lock of any kind, as opposed to a condition or anything else. */
bool traits_say_lock(const struct stack_traits *traits, enum reason reason);

/* What the facts about one wait settle, before any guess from the thread's habits. */
enum wait_need {
	NEED_UNKNOWN,
	NEED_LOCK_OR_IO, /* or it is stopped, or has no room to send */
	NEED_ANSWER,     /* on a TCP connection that this side opened */
	NEED_WORK,       /* a new connection, a terminal, or a job for a spare thread */
};

enum wait_need wait_need_of(const struct catalog *catalog, const struct stack_traits *traits,
			    const struct cause *cause);
