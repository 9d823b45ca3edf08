/* What the tests of the scan share. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "analysis/scan/timeline.h"
#include "synthetic.h"

#define US NS_PER_US
#define MS NS_PER_MS
#define TEST(name) static void name(void **state __attribute__((unused)))
#define TIMELINE CLEANUP(timeline_deinit) struct timeline

/* Each fails the test on an error, and checks what the scan promises: in each lane, waits and
 * stretches tile the thread's time, and samples add up to the stretches. */
struct timeline scan_input(const struct input *input);
struct timeline scan_file(const char *path, struct filter filter);

struct filter between(uint64_t from_ns, uint64_t to_ns);
/* The weight of the samples of that state whose innermost frame has that name. */
uint64_t sampled_ns(const struct timeline *timeline, thread_index thread, enum state state,
		    const char *name);
const char *innermost_name(const struct timeline *timeline, stack_id stack);
void assert_totals(const struct totals *totals, uint64_t on_cpu_ns, uint64_t runnable_ns,
		   uint64_t blocked_ns);

/* Like synthetic_finish(), without the WAIT records for which `loses` is true. */
const char *finish_losing(struct synthetic *s, uint64_t end_ns,
			  bool (*loses)(const struct record_wait *wait));
