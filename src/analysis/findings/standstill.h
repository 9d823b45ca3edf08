/* What shows of a program that is stuck, where no request or path does. */
#pragma once

#include "analysis/findings/explanation.h"

bool threads_did_work(const struct summary *summary);

/* When a launched command's last thread came to rest, if none has moved for the second half of the
 * recording; or 0. */
uint64_t command_still_since_ns(const struct summary *summary);

/* Fills zeroed sites with where the process's own code has waited since then, or else for all of
 * the recording; with a pid of 0, that of any process. The deepest stack is first, as a job is
 * deeper than the wait for one. */
void sites_of_standstill(struct sites *sites, const struct summary *summary, uint32_t pid);

/* Goroutines that waited for one mutex for all of the recording, or NULL. */
const struct task_group *tasks_stuck_on_mutex(const struct summary *summary);

struct unread_requests {
	uint64_t count;
	const struct request_event *oldest;
};

/* Those of the first endpoint where one has lain unread for as long as a hang. */
struct unread_requests requests_left_unread(const struct summary *summary);
