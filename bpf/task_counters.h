/* --sample-only: keeps a thread's account from the counters that the scheduler has anyway.
 *
 * They give its running and its time on a run queue, and the rest is blocked. They also give the
 * instants of its last arrival and departure, and so the start of a wait that is going on. */
#pragma once

#include "maps.h"

struct counter_reading {
	struct task_counters counters;
	__u64 queued_ns; /* since when it has wanted a CPU; 0 if it has one, or is blocked */
	bool on_cpu;
};

static __always_inline __u64 clamped(__u64 value, __u64 least, __u64 most)
{
	return value < least ? least : value > most ? most : value;
}

static __always_inline __u64 excess(__u64 value, __u64 over)
{
	return value > over ? value - over : 0;
}

static __always_inline bool is_counted(const struct thread *thread)
{
	return options.sample_only && thread->counted.is_on;
}

static __always_inline bool has_cpu(struct task_struct *task)
{
	return BPF_CORE_READ_BITFIELD_PROBED(task, on_cpu);
}

static __always_inline bool wants_a_cpu(struct task_struct *task)
{
	if (!task->__state || task->__state == TASK_WAKING)
		return true;
	/* Preempted on its way to sleep, unless the scheduler is only late in dequeueing it. */
	return BPF_CORE_READ_BITFIELD_PROBED(task, on_rq) &&
	       !(bpf_core_field_exists(task->se.sched_delayed) &&
		 BPF_CORE_READ_BITFIELD_PROBED(task, se.sched_delayed));
}

static __always_inline __u64 switch_count(struct task_struct *task)
{
	return BPF_CORE_READ(task, nvcsw) + BPF_CORE_READ(task, nivcsw);
}

/* Since the account was last brought up to date. A switch is counted before the CPU is left. */
static __always_inline bool has_run(const struct thread *thread, struct task_struct *task)
{
	return has_cpu(task) || switch_count(task) != thread->counted.counters.switches;
}

/* In the recorder, which has just made the scheduler read its clock. */
static __always_inline void learn_scheduler_clock(void)
{
	__u64 now_ns = bpf_ktime_get_ns();

	learnt.scheduler_clock_lag_ns =
		now_ns - BPF_CORE_READ(bpf_get_current_task_btf(), se.cfs_rq, rq, clock);
}

static __always_inline __u64 instant_of(__u64 scheduler_ns, __u64 now_ns)
{
	return clamped(scheduler_ns + learnt.scheduler_clock_lag_ns, 1, now_ns);
}

static __always_inline __u64 arrival_ns(struct task_struct *task, __u64 now_ns)
{
	return instant_of(BPF_CORE_READ(task, sched_info.last_arrival), now_ns);
}

/* Up to when its running has been added: the last tick, or its leaving the CPU. That is kept on a
 * clock that stands still while a hypervisor or an interrupt has the CPU. */
static __always_inline __u64 counted_until_ns(struct task_struct *task, __u64 now_ns)
{
	struct rq *queue = BPF_CORE_READ(task, se.cfs_rq, rq);

	return instant_of(BPF_CORE_READ(task, se.exec_start) + BPF_CORE_READ(queue, clock) -
				  BPF_CORE_READ(queue, clock_task),
			  now_ns);
}

static __noinline void read_counters(struct counter_reading *reading, struct task_struct *task,
				     __u64 now_ns)
{
	reading->counters.switches = switch_count(task);
	reading->counters.sleeps = BPF_CORE_READ(task, nvcsw);
	reading->counters.delay_ns = BPF_CORE_READ(task, sched_info.run_delay);
	reading->counters.run_ns = BPF_CORE_READ(task, se.sum_exec_runtime);
	reading->on_cpu = has_cpu(task);
	reading->queued_ns = 0;
	if (reading->on_cpu) {
		reading->counters.run_ns += now_ns - counted_until_ns(task, now_ns);
	} else if (wants_a_cpu(task)) {
		__u64 queued_ns = BPF_CORE_READ(task, sched_info.last_queued);

		reading->queued_ns = queued_ns ? instant_of(queued_ns, now_ns) : now_ns;
	}
}

static __always_inline __u64 delay_until_now_ns(const struct counter_reading *reading, __u64 now_ns)
{
	return reading->counters.delay_ns + (reading->queued_ns ? now_ns - reading->queued_ns : 0);
}

/* For an account whose totals reach up to now, but for a wait that is going on. */
static __noinline void begin_counting(struct thread *thread, struct task_struct *task, __u64 now_ns)
{
	struct counter_reading reading;

	read_counters(&reading, task, now_ns);
	reading.counters.delay_ns = delay_until_now_ns(&reading, now_ns);
	/* A literal's padding would come from unset stack, which older verifiers refuse to read. */
	__builtin_memset(&thread->counted, 0, sizeof(thread->counted));
	thread->counted.counters = reading.counters;
	thread->counted.seen_ns = now_ns;
	thread->counted.is_on = true;
}

static __always_inline bool account_is_waiting(const struct raw_account *account)
{
	return account->state == RAW_BLOCKED || account->state == RAW_RUNNABLE;
}

/* Of an open wait; 0 while it is blocked. */
static __always_inline __u64 runnable_from_ns(const struct raw_account *account)
{
	if (account->state == RAW_RUNNABLE)
		return account->since_ns;
	return account->woken_ns >= account->since_ns ? account->woken_ns : 0;
}

static __always_inline bool passes_cut(const struct raw_account *account, __u64 until_ns)
{
	return account->since_ns < control.cut_ns && control.cut_ns <= until_ns;
}

/* The end is known if the thread has had a CPU just once since. If not, the wait is taken to end
 * where it was last seen. */
static __noinline void close_wait(struct thread *thread, struct task_struct *task,
				  const struct counter_reading *reading, __u64 now_ns)
{
	struct raw_account *account = &thread->account;
	struct counted *counted = &thread->counted;
	struct raw_wait_end *end = &counted->wait_end;
	__u64 arrivals = reading->counters.switches - counted->counters.switches + reading->on_cpu;
	__u64 woken_ns = runnable_from_ns(account), unseen_delay_ns = 0;

	end->is_exact = arrivals == 1;
	end->time_ns = counted->seen_ns;
	if (end->is_exact) {
		end->time_ns = clamped(arrival_ns(task, now_ns), counted->seen_ns, now_ns);
		unseen_delay_ns = excess(reading->counters.delay_ns, counted->counters.delay_ns);
	}
	if (woken_ns)
		counted->counters.delay_ns += end->time_ns - counted->seen_ns;
	else
		woken_ns = clamped(excess(end->time_ns, unseen_delay_ns), counted->seen_ns,
				   end->time_ns);
	end->runnable_ns = excess(end->time_ns, woken_ns);
	if (!runnable_from_ns(account)) {
		counted->counters.delay_ns += end->runnable_ns;
		account->woken_ns = woken_ns;
	}
	if (passes_cut(account, end->time_ns)) {
		thread->at_cut = *account;
		thread->cut_ns = control.cut_ns;
	}
	account->totals_ns[RAW_BLOCKED] += excess(woken_ns, account->since_ns);
	account->totals_ns[RAW_RUNNABLE] += end->runnable_ns;
	account->since_ns = end->time_ns;
}

/* Nothing tells the order of what a thread did between two passes. */
static __always_inline void save_part_at_cut(struct thread *thread, const __u64 *gains_ns,
					     __u64 whole_ns)
{
	struct raw_account *at_cut = &thread->at_cut;
	__u64 part_ns = control.cut_ns - 1 - thread->account.since_ns;
	__u64 fraction = (part_ns << 20) / whole_ns;

	*at_cut = thread->account;
	at_cut->since_ns += part_ns;
	at_cut->state = RAW_ON_CPU;
	for (int state = RAW_RUNNABLE; state <= RAW_BLOCKED; state++) {
		at_cut->totals_ns[state] += gains_ns[state] * fraction >> 20;
		part_ns -= gains_ns[state] * fraction >> 20;
	}
	at_cut->totals_ns[RAW_ON_CPU] += part_ns;
	thread->cut_ns = control.cut_ns;
}

/* What does not fit, since the instants are a little off, is left for the next time. */
static __always_inline void add_gains(struct thread *thread, const struct task_counters *now,
				      __u64 until_ns, bool has_slept)
{
	struct raw_account *account = &thread->account;
	struct task_counters *added = &thread->counted.counters;
	__u64 whole_ns = until_ns - account->since_ns, gains_ns[3] = { 0 };
	__u64 run_ns = clamped(excess(now->run_ns, added->run_ns), 0, whole_ns);

	gains_ns[RAW_RUNNABLE] =
		clamped(excess(now->delay_ns, added->delay_ns), 0, whole_ns - run_ns);
	/* Without a sleep, the rest is what a hypervisor or interrupts took while it ran. */
	if (has_slept)
		gains_ns[RAW_BLOCKED] = whole_ns - run_ns - gains_ns[RAW_RUNNABLE];
	gains_ns[RAW_ON_CPU] = whole_ns - gains_ns[RAW_RUNNABLE] - gains_ns[RAW_BLOCKED];
	if (passes_cut(account, until_ns))
		save_part_at_cut(thread, gains_ns, whole_ns);
	for (int state = RAW_ON_CPU; state <= RAW_BLOCKED; state++)
		account->totals_ns[state] += gains_ns[state];
	account->switches += now->switches - added->switches;
	account->since_ns = until_ns;
	*added = (struct task_counters){ .run_ns = added->run_ns + run_ns,
					 .delay_ns = added->delay_ns + gains_ns[RAW_RUNNABLE],
					 .switches = now->switches,
					 .sleeps = now->sleeps };
}

/* The recorder stops what runs on its CPU, and its timer ends the sleeps there that are nearly
 * over. Such threads are to be seen as they were before that. */
static __always_inline bool waits_for_us(struct task_struct *task, __u64 queued_ns, __u64 now_ns)
{
	enum {
		WAKE_UP_NS = 30000
	};

	return task_cpu(task) == bpf_get_smp_processor_id() &&
	       queued_ns + WAKE_UP_NS >= arrival_ns(bpf_get_current_task_btf(), now_ns);
}

/* A thread that is pushed aside is queued as it leaves the CPU. */
static __always_inline bool was_preempted(struct task_struct *task, __u64 queued_ns, __u64 now_ns)
{
	enum {
		SLACK_NS = 1000
	};

	if (task->__state)
		return task->__state != TASK_WAKING;
	return queued_ns < counted_until_ns(task, now_ns) + SLACK_NS;
}

static __noinline void note_waking(struct thread *thread, struct task_struct *task, __u64 now_ns)
{
	struct counted *counted = &thread->counted;
	struct counter_reading reading;

	read_counters(&reading, task, now_ns);

	__u64 delay_ns = excess(delay_until_now_ns(&reading, now_ns), counted->counters.delay_ns);

	thread->account.woken_ns = clamped(excess(now_ns, delay_ns), counted->seen_ns, now_ns);
	counted->seen_ns = thread->account.woken_ns;
}

/* Brings the account up to now, or to the start of the wait that the thread is in. Returns false if
 * it is in the same wait as last time. Else counted.wait_end says how that ended, if it had one. */
static __noinline bool count_thread(struct thread *thread, struct task_struct *task, __u64 now_ns)
{
	struct raw_account *account = &thread->account;
	struct counted *counted = &thread->counted;
	struct counter_reading reading;
	bool has_slept = false;

	now_ns = clamped(now_ns, counted->seen_ns, -1);
	if (account_is_waiting(account) && !has_run(thread, task)) {
		if (!runnable_from_ns(account) && wants_a_cpu(task))
			note_waking(thread, task, now_ns);
		if (runnable_from_ns(account))
			counted->counters.delay_ns += now_ns - counted->seen_ns;
		counted->seen_ns = now_ns;
		return false;
	}
	read_counters(&reading, task, now_ns);
	if (account_is_waiting(account)) {
		has_slept = !runnable_from_ns(account);
		close_wait(thread, task, &reading, now_ns);
		has_slept &= !counted->wait_end.is_exact;
	}

	__u64 until_ns = now_ns, sleeps = reading.counters.sleeps - counted->counters.sleeps;
	bool is_displaced = reading.queued_ns && waits_for_us(task, reading.queued_ns, now_ns);
	bool is_preempted = reading.queued_ns && was_preempted(task, reading.queued_ns, now_ns);
	__u8 state = RAW_ON_CPU;

	if (is_displaced && (is_preempted || !sleeps)) {
		reading.counters.delay_ns = delay_until_now_ns(&reading, now_ns);
	} else if (reading.queued_ns && !is_displaced) {
		state = RAW_RUNNABLE;
		until_ns = reading.queued_ns;
	} else if (!reading.on_cpu) {
		state = RAW_BLOCKED;
		until_ns = clamped(counted_until_ns(task, now_ns), arrival_ns(task, now_ns),
				   reading.queued_ns ?: now_ns);
		sleeps = excess(sleeps, 1);
	}
	/* A thread that was found may have been asleep then. */
	has_slept |= sleeps || account->state == RAW_UNSEEN;
	add_gains(thread, &reading.counters, clamped(until_ns, account->since_ns, now_ns),
		  has_slept);
	if (state != RAW_ON_CPU && reading.queued_ns)
		counted->counters.delay_ns +=
			now_ns - clamped(reading.queued_ns, account->since_ns, now_ns);
	/* It may be in the middle of the switch, with its sleep counted already. */
	if (reading.on_cpu && task->__state)
		counted->counters.sleeps--;
	account->state = state;
	account->flags = is_preempted ? RAW_PREEMPTED : 0;
	account->woken_ns = state == RAW_BLOCKED && reading.queued_ns
				    ? clamped(reading.queued_ns, account->since_ns, now_ns)
				    : 0;
	account->kernel_state =
		state == RAW_BLOCKED ? task->__state & ~TASK_WAKING ?: TASK_INTERRUPTIBLE : 0;
	counted->seen_ns = now_ns;
	return true;
}
