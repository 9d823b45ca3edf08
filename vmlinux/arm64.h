#pragma once

struct pt_regs {
	__u64 regs[31];
	__u64 sp, pc, pstate;
	__u64 orig_x0;
	__s32 syscallno;
};

struct cpu_context {
	unsigned long sp;
};

struct thread_struct {
	struct cpu_context cpu_context;
	struct {
		unsigned long tp_value;
	} uw;
};

struct bpf_perf_event_data {
	__u64 sample_period;
};
