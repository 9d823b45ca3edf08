/* The names that runtimes give their threads, which the kernel knows only in part or not at all. */
#pragma once

#include "record/decode/processes.h"
#include "stacks/process/managed.h"

/* Starts zeroed, but for the first. */
struct thread_names {
	struct processes *processes;
	struct space_memory memory; /* shared by the threads that are looked up in one go */
	uint64_t memory_space, memory_ns;
};

/* A thread's part. Starts zeroed. */
struct thread_name {
	char *text; /* NULL while the kernel's name is the one to use */
	bool has_inherited_comm;
	uint32_t events, checkpoints; /* so far */
};

void thread_names_deinit(struct thread_names *names);

/* For each of a thread's records, of which it picks a few for a look. `leader_comm` may be NULL.
 * Returns whether name->text has changed. */
bool thread_names_update(struct thread_names *names, struct thread_name *name,
			 const struct raw_header *header, const char *leader_comm);
/* The kernel's name has become `comm`. */
void thread_name_renamed(struct thread_name *name, const char *comm);
