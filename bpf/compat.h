/* What Linux 5.15 lacks. The programs are compiled a second time with OFFCPU_COMPAT, because even
 * dead code would lengthen the start on newer kernels. Both objects must have the same variables.
 */
#pragma once

#include "vmlinux.h"

#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>

static __always_inline __u32 task_cpu(struct task_struct *task)
{
	return bpf_core_field_exists(task->thread_info.cpu)
		       ? task->thread_info.cpu
		       : ((struct task_struct___with_cpu *)task)->cpu;
}

#ifndef OFFCPU_COMPAT

#define SWITCH_HAS_PREV_STATE true

/* Defines a callback of bpf_loop(). */
#define LOOP_STEP(name, index, context) static long name(index, context)

#else

#define SWITCH_HAS_PREV_STATE false

/* bpf_loop() is made of a walk over this array, which must be as long as the longest loop. */
struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, 1 << 20);
	__type(key, __u32);
	__type(value, __u8);
} loop_rounds SEC(".maps");

struct loop {
	void *context;
	__u64 last;
};

/* It stops without a branch, which the verifier would follow both ways. The verifier loses track
 * of an OR, so the mask must stay. */
#define LOOP_STEP(name, index, context_)                                                           \
	static __always_inline long name##_once(index, context_);                                  \
	static long name(void *map, const __u32 *round, void *value, const struct loop *loop)      \
	{                                                                                          \
		__u64 stop = loop->last - *round - 1;                                              \
		barrier_var(stop);                                                                 \
		stop = stop >> 63 | name##_once(*round, loop->context);                            \
		barrier_var(stop);                                                                 \
		return stop & 1;                                                                   \
	}                                                                                          \
	static __always_inline long name##_once(index, context_)

#define bpf_loop loop_by_map

/* The type makes the compiler object to a step that LOOP_STEP() did not define. */
typedef long loop_step(void *map, const __u32 *round, void *value, const struct loop *loop);

static __always_inline long loop_by_map(__u32 count, loop_step *step, void *context, __u64 flags)
{
	struct loop loop = { .context = context, .last = count - 1 };

	return count ? bpf_for_each_map_elem(&loop_rounds, step, &loop, flags) : 0;
}

#endif
