/* The BPF programs and their maps: load, attach, steer, read. Closing the descriptors detaches
 * everything, so nothing outlives the recorder. */
#pragma once

#include "base/vec.h"
#include "record/bpf/raw.h"
#include "record/common/options.h"
#include "record/target/target.h"
#include "stacks/symbols/kernel_symbols.h"

struct programs;
struct bpf_program;
struct offcpu_bpf;

typedef VEC(uint8_t) byte_vec;

/* Checks the kernel and the privileges. Destroy *programs after a failure too. */
MUST_CHECK struct error *programs_open(const struct recorder_options *options,
				       const struct target *target, size_t counter_count,
				       struct programs **programs);
void programs_destroy(struct programs *programs);

MUST_CHECK struct error *programs_load(struct programs *programs, const struct target *target);
MUST_CHECK struct error *programs_attach(struct programs *programs, struct kernel_symbols *symbols);
/* At any time after the others. Takes some milliseconds. */
MUST_CHECK struct error *programs_load_walker(struct programs *programs, enum raw_walker walker);
/* Loads all that this kernel should take. */
MUST_CHECK struct error *programs_try_walkers(struct programs *programs);

/* Part of programs_attach(), but for --sample-only. */
MUST_CHECK struct error *programs_attach_switch_hooks(struct programs *programs,
						      struct kernel_symbols *symbols);
void programs_detach_switch_hooks(struct programs *programs);

struct offcpu_bpf *programs_skeleton(struct programs *programs);

/* Shared with the running programs. */
volatile struct raw_control *programs_control(struct programs *programs);
struct raw_rule_bucket *programs_rules(struct programs *programs);
int programs_runtimes_fd(struct programs *programs);

/* See features_needs_compat(). */
bool programs_are_compat(const struct programs *programs);
/* Possible CPUs are numbered below this. */
int programs_cpu_count(const struct programs *programs);

MUST_CHECK struct error *programs_use_rings(struct programs *programs, int cpu, int events_fd,
					    int stacks_fd);
/* fds[0] is the leader of a group of `count`. */
MUST_CHECK struct error *programs_filter_samples(struct programs *programs, int cpu, const int *fds,
						 size_t count);

/* The programs for a function's entry and for its exits. Loaded only with --span. */
const struct bpf_program *programs_span_hook(const struct programs *programs, bool is_exit);
/* Loaded only with --goroutines. */
const struct bpf_program *programs_goroutine_hook(const struct programs *programs);

/* Loading does it too. The iterator adopts those listed. */
MUST_CHECK struct error *programs_list_targets(struct programs *programs,
					       const struct target *target);
/* So that a process which is given its id later is not taken for it. */
void programs_forget_target(struct programs *programs, uint32_t id);

/* Runs the task iterator, which adopts new threads and reports the others into *out. */
MUST_CHECK struct error *programs_iterate(struct programs *programs, bool rechecking,
					  byte_vec *out);

/* With --sample-only: updates all accounts, and reports the waits that began and ended. */
MUST_CHECK struct error *programs_pass(struct programs *programs, byte_vec *out);

bool programs_next_late_exit(struct programs *programs, struct raw_exit *exit);

/* Each possible CPU's counts, valid until the next call. */
const struct raw_cpu *programs_read_cpus(struct programs *programs);
/* Runs that the kernel skipped because the program was running already. */
uint64_t programs_skipped_runs(const struct programs *programs);
