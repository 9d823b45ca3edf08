/* Reads a recording without trusting it: ids, enums and anchors that come out are valid.
 *
 * Only anchors and renames are sure to be of a live thread. Any other thread_id may be of one that
 * has ended, or that this file never introduces. Times and durations are under 2^62.
 *
 * The error for a file that is empty, or ends before its first checkpoint, has errnum ENODATA. */
#pragma once

#include "base/error.h"
#include "store/record.h"

struct reader;

/* Adds what the records refer to to `catalog`, which several readers may share. */
MUST_CHECK struct error *reader_open(const char *path, struct catalog *catalog,
				     struct reader **reader);
void reader_close(struct reader *reader);

/* Sets *record to the next one, valid until the next call, or to NULL at the end. A file that is
 * cut or damaged ends after its last whole checkpoint; without any, that is an error. After
 * an error the reader can only be closed. A FRAME_NAME has been applied to the catalog. */
MUST_CHECK struct error *reader_next(struct reader *reader, const struct record **record);

/* After the end: why the file ended before its END record, or NULL if it is complete. */
const char *reader_damage(const struct reader *reader);

struct reader_position {
	uint64_t file_size;
	uint64_t block_offset;  /* in the file, of the block that holds the last record */
	uint32_t record_offset; /* in that block, inflated */
};

struct reader_position reader_position(const struct reader *reader);

/* How many entries so far were a later release's, and were skipped. */
uint64_t reader_unknown_entries(const struct reader *reader);
