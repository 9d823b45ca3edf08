/* Which of the waits under the threshold get a stack. */
#pragma once

#include "registers.h"

/* Lays jittered marks along the thread's short waits, a period apart on average, so a wait is
 * picked in proportion to its length. Returns the time that it stands for, or 0. */
static __always_inline __u64 short_wait_weight_ns(struct thread *thread, __u64 duration_ns)
{
	__u64 period_ns = control.short_wait_period_ns, weight_ns = 0;

	if (duration_ns >= period_ns)
		return duration_ns;
	thread->until_sample_ns -= duration_ns;
	for (int mark = 0; mark < 2 && thread->until_sample_ns < 0; mark++) {
		thread->until_sample_ns += period_ns / 2 + bpf_get_prandom_u32() % period_ns;
		weight_ns += period_ns;
	}
	return weight_ns;
}

/* A server's thread waits in one place nearly always, and more samples of it tell nothing new. So
 * once a place has given the same stack many times in a row since the checkpoint, a sample there
 * stands for several. The place is only what the registers show, so it is the weights that are
 * guessed to be alike, never the stacks; and the first different stack ends it. */
enum {
	REPEATS_BEFORE_THINNING = 32,
	THINNING_STRIDE = 4
};

static __always_inline struct hot_site *hot_site_for(struct thread *thread,
						     const struct raw_wait *wait)
{
	return &thread->hot_sites[wait->blocked_ns ? 1 : 0];
}

/* NULL for a wait that is not to be thinned out. */
static __always_inline struct hot_site *hot_site_of(struct thread *thread, struct task_struct *task,
						    const struct raw_wait *wait)
{
	/* Spans compare single calls, and a wait of a whole period is not a sample. */
	if (thread->open_call.start_ns ||
	    wait->blocked_ns + wait->runnable_ns >= control.short_wait_period_ns)
		return NULL;

	struct pt_regs *regs = user_registers(task);
	struct raw_syscall call;

	read_syscall(&call, regs);

	__u64 place = mix(mix(mix(control.cut_ns, user_pc(regs)), regs->sp), call.arguments[0]);
	struct hot_site *hot_site = hot_site_for(thread, wait);

	if (hot_site->place == place)
		return hot_site;
	/* Waits elsewhere wear a place down, so that it is the commonest that stays. */
	hot_site->lead -= hot_site->lead > 0;
	if (hot_site->lead && hot_site->cut_ns == control.cut_ns)
		return NULL;
	*hot_site = (struct hot_site){ place, .cut_ns = control.cut_ns,
				       .skips_next = bpf_get_prandom_u32() % THINNING_STRIDE };
	return hot_site;
}

/* Returns whether the wait is to have its stack, and raises its weight for those that had none. */
static __always_inline bool hot_site_admit(struct hot_site *hot_site, struct raw_wait *wait)
{
	hot_site->lead += hot_site->lead < REPEATS_BEFORE_THINNING;
	if (hot_site->repeats < REPEATS_BEFORE_THINNING)
		return true;
	wait->weight_ns *= THINNING_STRIDE;
	/* Taking turns would favour the stack that ends the thinning. */
	bool skips = hot_site->skips_next;

	hot_site->skips_next = bpf_get_prandom_u32() % THINNING_STRIDE;
	return !skips;
}

/* At the wake-up: whether the blocked part alone has reached a mark, so that the waker is wanted.
 * Where the thread waits is not looked up yet, so that is taken to be its usual place. */
static __always_inline bool short_wait_is_picked(const struct thread *thread, __u64 blocked_ns)
{
	const struct hot_site *usual = &thread->hot_sites[1];

	if (blocked_ns >= control.short_wait_period_ns)
		return true;
	return thread->until_sample_ns < (__s64)blocked_ns &&
	       (usual->repeats < REPEATS_BEFORE_THINNING || !usual->skips_next);
}

static __always_inline void hot_site_learn(struct hot_site *hot_site, __u64 digest)
{
	__u32 stack = digest >> 32;

	if (!digest || stack != hot_site->stack)
		hot_site->repeats = 0;
	else if (hot_site->repeats < REPEATS_BEFORE_THINNING)
		hot_site->repeats++;
	hot_site->stack = stack;
}
