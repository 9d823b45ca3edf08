/* What the recorder cannot do without. These test for features, never for version numbers,
 * because distributions carry features back to old kernels. */
#pragma once

#include "base/error.h"

struct kernel_btf;

/* The quick gate before a recording: refuses an old kernel or a lack of privilege in one line.
 * `btf` is NULL if kernel_btf_open() failed. */
MUST_CHECK struct error *features_require(const struct kernel_btf *btf);

/* Whether it takes the programs that do without bpf_loop and sched_switch's prev_state. */
bool features_needs_compat(const struct kernel_btf *btf);

/* Whether a program can run in a resumed task without a kprobe. */
bool features_has_exit_tracepoint(const struct kernel_btf *btf);

bool features_has_tracepoint(const struct kernel_btf *btf, const char *name);

/* Whether a hook can add to a hash map whose entries were not allocated beforehand. */
bool features_allocates_in_hooks(const struct kernel_btf *btf);

/* Whether a function of a program may make a tail call. */
bool features_has_tail_calls_in_functions(const struct kernel_btf *btf);

/* Whether an iterator can read another task's memory. */
bool features_copies_from_tasks(const struct kernel_btf *btf);

/* Refuses a kernel whose scheduler lacks the counters for --sample-only. */
MUST_CHECK struct error *features_require_task_counters(const struct kernel_btf *btf);

/* Whether BPF may call bpf_perf_event_read_value, which Debian's Linux 6.12 does not allow. */
bool features_has_counter_times(void);

/* The gate's parts, for `offcpu check`. An error reads "WHY; FIX". */
MUST_CHECK struct error *features_test_btf(const struct kernel_btf *btf);
MUST_CHECK struct error *features_test_kernel(const struct kernel_btf *btf);
/* The error's errnum is EPERM if privilege is what is missing. */
MUST_CHECK struct error *features_test_bpf(void);
