/* Which waits a page holds, and their critical paths. The paths are found here, by the code behind
 * `offcpu why`, so the two cannot disagree. Where not all fit, the longest waits come first. */
#pragma once

#include "analysis/graph/wait_graph.h"
#include "output/html/html_tables.h"

/* What becomes of a wait. From FATE_FIRST_PATH up it also numbers its path. */
enum {
	FATE_PATH_LEFT_OUT,
	FATE_OWN_PATH, /* the path never leaves the thread */
	FATE_FIRST_PATH,
	FATE_MERGED = INT32_MAX, /* into the stretch around it */
};

struct html_plan {
	uint32_t *fates; /* by wait_number() */
	size_t wait_count, merged_count, left_out_count, path_count;
	uint64_t longest_merged_ns;
	html_pack paths;
	size_t most_path_bytes;
};

/* Of the selected threads' waits, of which at most most_waits stay apart. */
void html_plan_init(struct html_plan *plan, const struct wait_graph *graph,
		    struct html_tables *tables, size_t most_waits);
void html_plan_deinit(struct html_plan *plan);
