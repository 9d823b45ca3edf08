/* A recording as the bodies of HTTP requests. The same input always gives the same ones. */
#pragma once

#include "output/export/export.h"

struct request_sink {
	void *context;
	size_t most_bytes; /* a request ends once it may have reached this */
	/* `query` is for the URL, and may be empty. */
	void (*take)(void *context, const char *query, const void *body, size_t size);
};

/* Neither uses job->out, or makes a request that holds no time. */
MUST_CHECK struct error *otlp_requests(struct export_job *job, const struct request_sink *sink);
MUST_CHECK struct error *pyroscope_requests(struct export_job *job,
					    const struct request_sink *sink);
