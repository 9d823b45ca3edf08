/* --goroutines: probes the scheduler of each Go process, and decodes what the probes send. It is a
 * task source, which reads only the goroutines that were parked before the probes were. */
#pragma once

#include "probe/probes.h"
#include "record/tasks/goroutine_table.h"
#include "record/tasks/task_source.h"

struct go_tracer {
	const struct bpf_program *hook;
	struct goroutine_table table;
	struct probes probes;
	struct map traced; /* by pid */
	uint64_t start_ns; /* of the recording; 0 before it */
};

/* Takes the feed's observer. */
void go_tracer_init(struct go_tracer *tracer, struct feed *feed, const struct bpf_program *hook);
/* After the sampler's. A zeroed one is fine. */
void go_tracer_deinit(struct go_tracer *tracer);

/* False if the event is to be dropped. */
bool go_tracer_decode(struct go_tracer *tracer, struct process *process,
		      const struct raw_goroutine *raw, struct decoded_event *decoded);
