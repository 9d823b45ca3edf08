/* The files that a recording goes to, one at a time.
 *
 * Each is made new, under a hidden name, and then renamed: nothing is ever written through a name
 * that existed. A pipe or a device is written as it is, and is never renamed. */
#pragma once

#include "base/error.h"
#include "store/wire.h"

struct destination;

/* Which names its files will take. */
enum destination_use {
	DESTINATION_PATH,
	DESTINATION_NUMBERS,
	DESTINATION_BOTH
};

/* Checks what can be checked, and changes nothing. Of the numbered files that it makes, it keeps
 * the last `keep`, or all for 0. */
MUST_CHECK struct error *destination_create(const char *path, enum destination_use use,
					    uint32_t keep, struct destination **destination);
void destination_destroy(struct destination *destination);

MUST_CHECK struct error *destination_begin(struct destination *destination);
/* Chains the blocks in place. */
MUST_CHECK struct error *destination_write(struct destination *destination, byte_vec *blocks);
/* Gives the file the path, whose earlier file becomes PATH.old. Writing may go on. */
MUST_CHECK struct error *destination_take_path(struct destination *destination);
/* Gives it the next free PATH.NUMBER instead. Not for a stream. */
MUST_CHECK struct error *destination_take_number(struct destination *destination);
MUST_CHECK struct error *destination_close(struct destination *destination);
/* Closes the file, and removes it if it still has its hidden name. */
void destination_discard(struct destination *destination);

bool destination_is_stream(const struct destination *destination);
uint64_t destination_bytes_written(const struct destination *destination);
/* The file that was given a name last; before any, the hidden one or else the path. */
const char *destination_path(const struct destination *destination);
/* NULL unless the file being written still has its hidden name. */
const char *destination_hidden_path(const struct destination *destination);
