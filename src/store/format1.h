/* Brings the records of format 1 up to date. It had no traits in its frames, and kept an object as
 * the text that users see. */
#pragma once

#include "base/map.h"
#include "store/record.h"

/* Starts zeroed, but for the catalog. */
struct format1 {
	struct catalog *catalog;
	struct map pids;     /* by thread */
	struct map objects;  /* by text */
	struct map futexes;  /* by object, process and stack */
	uint64_t program_ns; /* since the last OVERHEAD */
};

void format1_deinit(struct format1 *old);

void format1_convert_frame(struct format1 *old, frame_id frame);
object_id format1_convert_object(struct format1 *old, string_id text);
/* After its object is converted. */
void format1_convert_record(struct format1 *old, struct record *record);

/* The object that has this text. A futex belongs to no process yet. */
object_id format1_parse_object(struct catalog *catalog, const char *text);
