/* What the run of records before a checkpoint says of each thread's time between its timeline
 * waits. At the checkpoint that exact time is shared out among the samples. */
#pragma once

#include "analysis/scan/events.h"

struct sample_weights;

typedef void sample_handler(void *context, struct sample *sample);

struct sample_weights *sample_weights_create(struct recording *recording);
void sample_weights_destroy(struct sample_weights *weights);

/* `inside` is the part, perhaps empty, of a stretch of whole_ns that lies inside the range. */
void sample_weights_add_stretch(struct sample_weights *weights, const struct stretch *inside,
				uint64_t whole_ns, uint32_t cpu);
/* The on-CPU time of a stretch, inside the range or not. */
void sample_weights_add_running(struct sample_weights *weights, thread_index thread,
				uint64_t running_ns);
/* weight_ns is still the recorder's weight. A sample outside the range only bears on the share
 * that was lost. */
void sample_weights_add_sample(struct sample_weights *weights, const struct sample *sample,
			       bool inside);
void sample_weights_add_tally(struct sample_weights *weights, thread_index thread,
			      const struct tally *tally);
/* A timeline wait, which a tally counts too. */
void sample_weights_add_wait(struct sample_weights *weights, thread_index thread,
			     uint64_t duration_ns, bool ended_inside);
/* This much of a tally's lost weight is on the timeline after all. */
void sample_weights_add_recovered(struct sample_weights *weights, thread_index thread,
				  const struct totals *recovered);

/* Hands out the scaled and the made-up samples, adds the tallies to the recording's threads, and
 * starts the next run. */
void sample_weights_settle(struct sample_weights *weights, bool run_is_inside,
			   sample_handler *handler, void *context);
