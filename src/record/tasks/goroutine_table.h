/* --goroutines: each goroutine's account, from the scheduler's events. While it runs, the samples
 * and waits of its thread are its own as well, so that a path can follow it into a system call. */
#pragma once

#include "base/map.h"
#include "record/decode/decoded_event.h"

/* Starts zeroed, but for the first. */
struct goroutine_table {
	struct feed *feed;
	struct map by_key;    /* a hash of the pid and the number */
	struct map by_thread; /* that runs it */
	struct map names;     /* by pid: the process's, to be freed */
	thread_id count;
};

void goroutine_table_deinit(struct goroutine_table *table);

/* Precedes the process's events. */
void goroutine_table_add_process(struct goroutine_table *table, uint32_t pid, const char *name);
/* It was parked at seen_ns, and has been since start_ns unless an event says otherwise. */
void goroutine_table_find(struct goroutine_table *table, uint32_t pid, uint64_t number,
			  const struct cause *cause, uint64_t start_ns, uint64_t seen_ns);
/* Any event, after the thread table has had it. */
void goroutine_table_enter(struct goroutine_table *table, const struct decoded_event *event);
/* Each record, as the feed's observer. The context is the table. */
void goroutine_table_observe(void *context, const struct record *record);
/* After the threads' statuses. `living` has the pids of the processes as its keys. */
void goroutine_table_checkpoint(struct goroutine_table *table, uint64_t cut_ns,
				const struct map *living);
void goroutine_table_migrate(struct goroutine_table *table, const struct migration *migration);
