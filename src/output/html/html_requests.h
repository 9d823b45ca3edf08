/* Requests as web/model/requests.js reads them. Their paths are told in the steps that findings are
 * built from, so the two cannot disagree. Where not all fit, the slowest come first. */
#pragma once

#include "analysis/summary/summary.h"
#include "output/html/html_tables.h"

/* Start with { .summary = ..., .tables = ... }. */
struct html_requests {
	const struct summary *summary;
	struct html_tables *tables;
	/* Set by packing. */
	size_t endpoint_count, undrawn_count, pathless_count;
};

/* Takes room in proportion to most_waits. */
void html_requests_pack(struct html_requests *requests, size_t most_waits, html_pack *pack);
/* After packing: the member "endpoints". */
void html_requests_put_endpoints(const struct html_requests *requests, struct json *json);
