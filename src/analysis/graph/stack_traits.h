/* What a stack says about a wait or a wake-up, worked out once for each stack.
 * It goes by the traits of user frames, the names of kernel frames, and the word "wait". */
#pragma once

#include "store/catalog.h"

/* What the kernel frames are doing, as bits. */
enum kernel_activity {
	KERNEL_SENDS = 1, /* writes to a pipe or socket, or connects one */
	KERNEL_SIGNALS = 2,
	KERNEL_EXITS = 4,
	KERNEL_RECLAIMS = 8, /* frees memory before it can give any */
};

struct stack_traits {
	/* Stacks with the same function names have the same of these. */
	stack_id by_name, user_part_by_name;
	uint16_t depth, named_depth;           /* markers do not count */
	uint16_t managed_depth, unknown_depth; /* of those, the managed and the unknown managed */
	uint16_t user_depth;                   /* nor do inlined frames here */
	uint8_t primitive, primitive_distance; /* that the innermost user frames name */
	uint8_t kernel_activity;
	bool whole;
	bool keeps_house; /* a runtime's service or spare thread, woken by the program's work */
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
