/* Reads the memory of running processes, without stopping or signalling them. The pieces are
 * fetched in batches, since each batch is a call to a helper. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/vec.h"

enum {
	EXCERPT_PAGE = 4096
};

struct excerpt {
	uint32_t pid, tid; /* the leader may have exited */
	uint64_t address;
	size_t size;
	const void *subject; /* the caller's */
	/* The rest is the answer. EBUSY: the process is stuck holding its memory map's lock. */
	int errnum;
	uint8_t *bytes;
	uint64_t *missing_pages; /* bit i: the i-th page that it touches could not be read */
};

/* Starts zeroed, but for the first two. */
struct excerpts {
	/* Called for each piece, in the order of asking. The bytes last until it returns. */
	void (*take)(void *context, const struct excerpt *excerpt);
	void *context;
	VEC(struct excerpt) wanted;
	size_t wanted_bytes;
};

/* May first fetch those asked for earlier. */
void excerpts_ask(struct excerpts *excerpts, struct excerpt wanted);
/* Fetches all that is left, and frees everything. */
void excerpts_finish(struct excerpts *excerpts);

/* Of a piece that touches at most 64 pages. */
static inline bool excerpt_is_whole(const struct excerpt *excerpt)
{
	return !excerpt->errnum && !excerpt->missing_pages[0];
}
