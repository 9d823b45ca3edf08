/* A scan that is fed record by record: by scan() from files, by the live view from the recorder. */
#pragma once

#include "analysis/scan/scanner_options.h"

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
