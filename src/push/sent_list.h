/* What has been sent, kept in a file so that a restart resumes where it stopped.
 *
 * What counts is the time of each recording, not the names of its files. So a file that is renamed
 * or copied is not sent twice, and of snapshots that overlap each gives only what is new.
 *
 * A delivery is a receiver and a selection of what it gets. Each has its own part of the file. */
#pragma once

#include "analysis/scan/interval.h"
#include "base/error.h"
#include "base/map.h"
#include "base/vec.h"

struct sent_time {
	uint64_t recording_id;
	struct interval time;
};

struct sent_list {
	char *path; /* NULL if it is kept only in memory */
	int lock;
	bool cannot_save;
	uint64_t delivery;
	VEC(char *) other_deliveries; /* their lines, which are only kept */
	VEC(struct sent_time) times;  /* the oldest first */
	struct map files;             /* keys of those that need not be read again */
	struct map last_numbers;      /* by the hash of a series' name */
	uint64_t deleted_unsent;
	/* How many of a batch's requests have gone, if not all. */
	uint64_t batch_hash, batch_requests;
};

/* Reads or makes the file, and locks it. Deinit after a failure too. */
MUST_CHECK struct error *sent_list_init(struct sent_list *list, const char *path,
					uint64_t delivery);
void sent_list_deinit(struct sent_list *list);
/* A failure is only a warning, since sending can go on. */
void sent_list_save(struct sent_list *list);

void sent_list_add(struct sent_list *list, const struct sent_time *sent);
/* The first part of `time` that has not been sent. It is empty if there is none. */
struct interval sent_list_next_unsent(const struct sent_list *list, uint64_t recording_id,
				      struct interval time);
