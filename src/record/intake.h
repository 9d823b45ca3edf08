/* Reads the merged rings: follows the address spaces, resolves each event while they are as it
 * knew them, and passes it to the thread table, or holds it if it lies past the next checkpoint. */
#pragma once

#include "probe/probes.h"
#include "record/decode/last_stacks.h"
#include "record/decode/resolver.h"
#include "record/decode/titles.h"
#include "record/overload/governor.h"
#include "record/tasks/go_tracer.h"
#include "record/threads/sampled_waits.h"
#include "record/threads/thread_table.h"

/* The recorder fills in all before last_stacks. */
struct intake {
	struct feed *feed;
	struct channels *channels;
	struct programs *programs;
	struct processes *processes;
	struct resolver *resolver;
	struct kernel_symbols *kernel;
	struct probes *probes;
	struct span_notes *span_notes;
	struct thread_table *threads;
	struct go_tracer *go_tracer;
	struct governor *governor;
	size_t counter_count;
	struct last_stacks last_stacks;
	struct titles titles;
	struct sampled_waits sampled_waits;
	uint64_t cut_ns, drain_began_ns;
	VEC(struct decoded_event) held;
};

void intake_deinit(struct intake *intake);

void intake_drain(struct intake *intake);
/* The same, with the exits that found no room in a ring. */
void intake_drain_all(struct intake *intake);

/* For what a pass of --sample-only finds. */
void intake_end_sampled_wait(struct intake *intake, const struct raw_header *header,
			     const struct raw_wait_end *end);
void intake_put_exit(struct intake *intake, const struct raw_exit *exit);

/* Sets the next checkpoint's instant, and passes on what was held and lies before it. */
void intake_move_cut(struct intake *intake, uint64_t cut_ns);

void intake_migrate(struct intake *intake, const struct migration *migration);
