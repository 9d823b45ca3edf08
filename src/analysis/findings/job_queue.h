/* Whether a request that has handed work to another thread waits in line for that thread. */
#pragma once

#include "analysis/findings/request_index.h"
#include "analysis/graph/critical_path.h"

/* The part of a served request in which the thread that the link leads to was at earlier jobs.
 * Zeros if there is none. */
struct interval time_behind_jobs(const struct request_index *index, const struct subject *subject,
				 const struct instance *served, const struct critical_path *path,
				 const struct path_link *link);
