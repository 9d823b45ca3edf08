/* A thread's time as the Firefox Profiler expects it: in samples of about the same weight.
 *
 * A selected range counts the samples inside it, so a long wait cannot be a single one. And when
 * several threads are selected the profiler drops the weights, and just counts samples. */
#pragma once

#include "output/export/export_samples.h"

/* A millisecond, or more where that would make too many samples. */
uint64_t firefox_piece_ns(const struct recording *recording);

/* In time order. The weights still add up exactly. */
sample_list firefox_samples(const struct thread *thread, const struct lane *lane,
			    uint64_t piece_ns);

/* The CPU time since the sample before. */
uint64_t firefox_cpu_delta_ns(const sample_list *samples, const struct sample *sample);
