/* Where the recorder's stream of records goes: one file, a rotating series, or a flight buffer.
 *
 * Every file stands alone. Nothing that exists is touched before the first checkpoint, so a failed
 * start leaves an earlier recording as it was; each checkpoint reaches the file at once. */
#pragma once

#include "base/error.h"
#include "store/record.h"

struct sink_options {
	const char *path;
	uint64_t rotate_ns;    /* a new file at the first checkpoint at or past each multiple */
	uint32_t keep;         /* numbered files to keep, of earlier runs too; 0 for all */
	uint64_t max_bytes;    /* of the plain file, or of all numbered ones; 0 for no limit */
	uint64_t flight_ns;    /* keep this much in memory, and write only when asked and at END */
	uint64_t flight_bytes; /* but in no more memory than this; 0 for FLIGHT_DEFAULT_BYTES */
	/* A snapshot with an occasion repeats only this much of the last such one; 0 for all. */
	uint64_t overlap_ns;
	/* For a copy: the plain file gets its name from sink_commit(), or is removed. */
	bool all_or_nothing;
};

enum {
	FLIGHT_DEFAULT_BYTES = 256 << 20
};

struct sink;

/* Fails if the output cannot be written. The records' ids are those of `catalog`. */
MUST_CHECK struct error *sink_create(const struct sink_options *options, struct catalog *catalog,
				     struct sink **sink);
void sink_destroy(struct sink *sink);

/* RECORD_END finishes the last file. A record that contradicts earlier ones is left out and counts
 * as LOSS_INCONSISTENT. After an error the sink can only be destroyed. A series that has begun
 * outlives errors: it says so, and tries a new file at each checkpoint. */
MUST_CHECK struct error *sink_put(struct sink *sink, const struct record *record);

MUST_CHECK struct error *sink_commit(struct sink *sink);

/* Right after a checkpoint: later records use `catalog`, and the old one may be destroyed.
 * This is what keeps a long recording's memory flat. */
MUST_CHECK struct error *sink_switch_catalog(struct sink *sink, struct catalog *catalog);

/* Right after a checkpoint: writes the flight buffer to the next numbered file, and goes on,
 * after an error too. `occasion`, unless NULL, becomes a note in that file alone. */
MUST_CHECK struct error *sink_snapshot(struct sink *sink, const char *occasion);

/* Whether a plain file has reached max_bytes, so that the recording should end. */
bool sink_is_full(const struct sink *sink);
/* After the end: how much of a series is in no file. */
uint64_t sink_missed_ns(const struct sink *sink);
uint64_t sink_bytes_written(const struct sink *sink);
/* The file finished last, else the one being written. */
const char *sink_path(const struct sink *sink);
