/* A scan that is fed record by record: by scan() from files, by the live view from the recorder. */
#pragma once

#include "analysis/scan/scan.h"

struct idle_rule;

/* What these point to must outlive the scanner. */
struct scanner_options {
	const struct scan_visitor *visitor;
	/* Of ids, names and states. Without a survey a thread matches by its present name. */
	const struct filter *filter;
	const struct recording *survey; /* optional: an earlier scan of the same records */
	const struct idle_rule *idle;   /* optional: leave out what it calls idle */
	uint64_t from_ns, to_ns;        /* on the first source's clock; 0 for an open end */
};

struct scanner;

/* *recording is zeroed but for the catalog of the records' ids. To keep that catalog, take it out
 * again before recording_deinit(). */
struct scanner *scanner_create(const struct scanner_options *options, struct recording *recording);
void scanner_destroy(struct scanner *scanner);

/* An INFO record begins the next file. The files of a series come one after the other, in the
 * order of their start; what an earlier one has covered is skipped. */
void scanner_put(struct scanner *scanner, const struct record *record);

/* Right after a checkpoint: hands out the waits that are open, up to that instant, and brings the
 * recording up to date. More records may follow, and the rest of such a wait then `began_before`.
 */
void scanner_finish(struct scanner *scanner);
