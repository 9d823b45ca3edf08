/* What `offcpu record` says on stderr: that it is armed, how it goes, and how it went. */
#pragma once

#include "cli/record_options.h"
#include "record/recorder.h"

/* Starts zeroed. */
struct record_status {
	bool live; /* a line that is redrawn, on a terminal that no command shares */
	bool drawn;
	uint64_t shown_ns, threshold_ns;
};

void record_status_begin(struct record_status *status, const struct record_request *request,
			 const struct recorder_progress *progress);
void record_status_update(struct record_status *status, const struct recorder_progress *progress,
			  const struct sink *sink);
/* Before anything else is printed. */
void record_status_clear(struct record_status *status);
void record_status_summarize(const struct recorder_progress *progress, const struct sink *sink,
			     const struct sink_options *options);

/* Prints the first finding of a finished recording on stderr. Does nothing unless it is a regular
 * file that can be read in a moment. */
void record_print_finding(const char *path);
