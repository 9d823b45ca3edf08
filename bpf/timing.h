/* The programs' own cost to the target. Only a sample of the runs reads the clock. */
#pragma once

#include "maps.h"

enum {
	ORDINARY_RUN_NS_MOST = 1000 /* a longer one has taken a stack */
};

static __always_inline __u64 timing_begin(struct raw_cpu *cpu, enum raw_program program)
{
	if (!options.measure_self || ++cpu->runs_since_timed[program] < RAW_TIMING_STRIDE)
		return 0;
	cpu->runs_since_timed[program] = 0;
	return bpf_ktime_get_ns();
}

static __always_inline void timing_end(struct raw_cpu *cpu, enum raw_program program,
				       __u64 began_ns)
{
	if (!began_ns)
		return;

	__u64 ended_ns = bpf_ktime_get_ns(), clock_ns = bpf_ktime_get_ns() - ended_ns;
	__u64 spent_ns = ended_ns - began_ns > clock_ns ? ended_ns - began_ns - clock_ns : 0;

	cpu->timed_runs[program]++;
	cpu->timed_ns[program] += spent_ns;
	cpu->ordinary_ns[program] += at_most(spent_ns, ORDINARY_RUN_NS_MOST);
}

/* For the budget, once a sample's stacks are sent. `began_ns` is 0 for what is no sample. */
static __always_inline void count_sampling(__u32 context, __u64 began_ns)
{
	struct raw_cpu *cpu = this_cpu();

	if (!cpu || !began_ns)
		return;

	__u64 spent_ns = bpf_ktime_get_ns() - began_ns;

	if (context == RAW_IN_SAMPLE) {
		cpu->sampling.samples++;
		cpu->sampling.sample_ns += spent_ns;
	} else if (context == RAW_IN_SWITCH) {
		cpu->sampling.short_waits++;
		cpu->sampling.short_wait_ns += spent_ns;
	} else {
		cpu->sampling.waker_ns += spent_ns;
	}
}

/* The body of a program: `work` may use `cpu`. */
#define TIMED(program, work)                                                                       \
	({                                                                                         \
		struct raw_cpu *cpu = this_cpu();                                                  \
		if (cpu) {                                                                         \
			__u64 began_ns = timing_begin(cpu, program);                               \
			work;                                                                      \
			timing_end(cpu, program, began_ns);                                        \
		}                                                                                  \
	})
