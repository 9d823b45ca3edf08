/* A folder as a queue: the recordings in it that are finished and have not been dealt with. */
#pragma once

#include <sys/stat.h>

#include "push/sent_list.h"

struct queued_file {
	char *path;
	struct stat status;
	uint64_t key; /* changes with its name or content */
	/* Of NAME.NUMBER: the path without ".NUMBER" is this long. */
	int series_length;
	uint64_t series, number;
	bool is_retry; /* it could not be read at its last turn */
};

/* Starts zeroed, but for the first two. */
struct queue {
	const char *folder;
	struct sent_list sent;
	VEC(struct queued_file) files; /* each series in order */
	struct map passed_over;        /* from key to the time of its next try, if any */
};

void queue_deinit(struct queue *queue);

/* Lists the files anew. A folder that is gone is empty, since the recorder makes it again. */
MUST_CHECK struct error *queue_refresh(struct queue *queue);

/* Before a file's turn: counts the gap in the numbers before it as deleted unsent, and warns. */
void queue_count_deleted(struct queue *queue, const struct queued_file *file);
/* `retry_ns` is 0 if it was sent, and UINT64_MAX if it is not to be tried before a restart. */
void queue_finish(struct queue *queue, const struct queued_file *file, uint64_t retry_ns);
