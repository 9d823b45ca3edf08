/* The files that a recording goes to, one at a time.
 *
 * Each is made new, under a hidden name, and then renamed: nothing is ever written through a name
 * that existed. A pipe or a device is written as it is, and is never renamed. */
#pragma once

#include "base/error.h"
#include "store/series.h"
#include "store/wire.h"

struct destination;

/* Which names its files will take. */
enum destination_use {
	DESTINATION_PATH,
	DESTINATION_NUMBERS,
	DESTINATION_BOTH
};

/* Checks what can be checked, and changes nothing. The limits are for the numbered files. */
MUST_CHECK struct error *destination_create(const char *path, enum destination_use use,
					    struct series_limits limits,
					    struct destination **destination);
void destination_destroy(struct destination *destination);

/* In the folder that has the path's name by now. One that is gone is made again. */
MUST_CHECK struct error *destination_begin(struct destination *destination);
/* Chains the blocks in place. Fails if another program has changed the file's length. */
MUST_CHECK struct error *destination_write(struct destination *destination, byte_vec *blocks);
/* After a failed write: goes back to where the file stood when it was last marked. */
void destination_mark(struct destination *destination);
MUST_CHECK struct error *destination_rewind(struct destination *destination);

/* A file that was removed meanwhile is written again by each of these three. */

/* Gives the file the path, whose earlier file becomes PATH.old. Writing may go on. If another
 * recorder has finished a file there since we began, ours gets a number instead. */
MUST_CHECK struct error *destination_take_path(struct destination *destination);
/* Gives it the next free PATH.NUMBER instead. Not for a stream. */
MUST_CHECK struct error *destination_take_number(struct destination *destination);
/* For a file that has a name. On success it is whole, and at destination_path(). */
MUST_CHECK struct error *destination_close(struct destination *destination);

/* Closes the file, and removes it if it still has its hidden name. */
void destination_discard(struct destination *destination);

bool destination_is_stream(const struct destination *destination);
uint64_t destination_bytes_written(const struct destination *destination);
/* The file that was given a name last; before any, the hidden one or else the path. */
const char *destination_path(const struct destination *destination);
/* NULL unless the file being written has no name yet. */
const char *destination_hidden_path(const struct destination *destination);
