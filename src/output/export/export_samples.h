/* Waits in the shape of samples, for formats that know only weighted stacks. */
#pragma once

#include "analysis/scan/timeline.h"

typedef VEC(struct sample) sample_list;

enum {
	WAIT_PARTS_MAX = 2
};

/* The blocked and the runnable part, each dated by its start. Returns how many are not empty. */
size_t wait_event_parts(const struct wait_event *wait, struct sample parts[WAIT_PARTS_MAX]);
/* The same, without their CPU. */
size_t wait_parts(const struct wait *wait, struct sample parts[WAIT_PARTS_MAX]);
/* "blocked: futex", "runnable: preempted". */
const char *wait_part_name(const struct sample *part);

/* The sampling event, such as cycles, if it is neither a clock nor one of the counters; else 0. */
string_id sampled_event(const struct recording *recording);
/* Whether the periods of the thread's samples count that event. */
bool thread_samples_event(const struct recording *recording, thread_index thread, string_id event);

/* Appends all of the lane's time. */
void sample_list_add_lane(sample_list *list, const struct lane *lane);
void sample_list_sort(sample_list *list);
void sample_list_deinit(sample_list *list);
