/* The requests that carry the next unsent part of a file.
 *
 * A child process makes them, under the limits of every reader. So no file can end the sender, and
 * its memory does not grow. */
#pragma once

#include "push/sent_list.h"
#include "push/settings.h"

struct request {
	const char *query;
	const void *body;
	size_t size;
};

struct batch {
	struct sent_time covers; /* empty if the file has nothing unsent */
	bool ends_file;
	uint64_t hash; /* of the requests */
	VEC(struct request) requests;
	char *memory;
	size_t size;
};

/* Fills a zeroed *batch; deinit it after a failure too. Fails also when asked to stop. */
MUST_CHECK struct error *batch_make(struct batch *batch, const char *path,
				    const struct input *filters, const struct settings *settings,
				    const struct sent_list *sent);
void batch_deinit(struct batch *batch);
