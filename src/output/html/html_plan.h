/* Which waits a page holds, and their critical paths. The paths are found here, by the code behind
 * `offcpu why`, so the two cannot disagree. Where not all fit, the longest waits come first. */
#pragma once

#include "analysis/graph/critical_path.h"
#include "output/html/html_tables.h"

/* What becomes of a wait. From FATE_FIRST_PATH up it also numbers its path. */
enum {
	FATE_PATH_LEFT_OUT,
	FATE_OWN_PATH, /* the path never leaves the thread */
	FATE_FIRST_PATH,
	FATE_MERGED = INT32_MAX, /* into the stretch around it */
};

/* Bounds on the size of the page, and on the time it takes to write. */
enum {
	PATH_BYTES_A_WAIT = 8, /* of the most that the page may hold */
	MOST_BYTES_A_PATH = 128 << 10,
	MOST_SEGMENTS_WALKED = 10000000,
};

struct html_plan {
	uint32_t *fates; /* by wait_number() */
	size_t wait_count, merged_count, left_out_count, path_count;
	uint64_t longest_merged_ns;
	html_pack paths;
	size_t most_path_bytes;
};

/* The last part of a split wait stands for all of it, and any other part only for itself. */
static inline const struct wait *html_first_part(const struct wait_graph *graph,
						 const struct wait *wait)
{
	return wait == wait_last_part(graph, wait) ? wait_first_part(graph, wait) : wait;
}

/* The line across the lanes: each stay on one thread, with its length. */
void html_pack_stays(const struct critical_path *path, html_pack *pack);

/* Of the selected threads' waits, of which at most most_waits stay apart. */
void html_plan_init(struct html_plan *plan, const struct wait_graph *graph,
		    struct html_tables *tables, size_t most_waits);
void html_plan_deinit(struct html_plan *plan);
