/* Survives the truncation of a mapped file: pages that are gone read as zeros, not as SIGBUS. */
#pragma once

#include <signal.h>
#include <stddef.h>

struct truncation_guard {
	const char *start; /* NULL while a library maps the file and has not said where */
	size_t size;
	volatile sig_atomic_t truncated;
	struct truncation_guard *next, **link;
};

/* For one thread only. The guard must not move in between. */
void truncation_guard_begin(struct truncation_guard *guard);
void truncation_guard_end(struct truncation_guard *guard);
