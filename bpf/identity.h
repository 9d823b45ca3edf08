/* Who a task is, and whether it belongs to the target. */
#pragma once

#include "registers.h"
#include "short_wait.h"
#include "task_counters.h"

static __always_inline struct upid *upid_at(struct pid *pid, __u32 level)
{
	return (void *)pid + bpf_core_field_offset(pid->numbers) +
	       level * bpf_core_type_size(struct upid);
}

/* 0 if the recorder's namespace does not see it. */
static __always_inline __u32 visible_id(struct pid *pid)
{
	struct upid *upid = upid_at(pid, learnt.pid_level);

	if (BPF_CORE_READ(pid, level) < learnt.pid_level ||
	    (__u64)BPF_CORE_READ(upid, ns) != learnt.pid_namespace)
		return 0;
	return BPF_CORE_READ(upid, nr);
}

static __always_inline __u32 innermost_id(struct pid *pid)
{
	struct upid *upid = upid_at(pid, BPF_CORE_READ(pid, level));

	return BPF_CORE_READ(upid, nr);
}

/* Only for programs that run in the recorder's context. */
static __always_inline void learn_namespace(void)
{
	struct pid *pid = BPF_CORE_READ(bpf_get_current_task_btf(), thread_pid);

	learnt.pid_level = BPF_CORE_READ(pid, level);

	struct upid *upid = upid_at(pid, learnt.pid_level);

	learnt.pid_namespace = (__u64)BPF_CORE_READ(upid, ns);
}

/* Likewise. A stack begins near the highest address, which arm64 kernels are built to choose. */
static __always_inline void learn_address_size(void)
{
	__u64 mask = BPF_CORE_READ(bpf_get_current_task_btf(), mm, start_stack);

	for (int shift = 1; shift < 64; shift *= 2)
		mask |= mask >> shift;
	learnt.address_mask = mask;
}

static __noinline void read_ids(struct task_struct *task, __u32 *pid, __u32 *tid)
{
	if (!learnt.pid_level) {
		*pid = task->tgid;
		*tid = task->pid;
		return;
	}
	*pid = visible_id(BPF_CORE_READ(task, group_leader, thread_pid));
	*tid = visible_id(BPF_CORE_READ(task, thread_pid));
}

/* The recorder can vouch only for a family whose members it never loses sight of. */
static __always_inline void leave_family(struct raw_identity *identity)
{
	identity->family = mix(identity->space, 1);
}

/* Kept, since a task has lost its ids by its last switch. Called again after exec. */
static __noinline void identify(struct thread *thread, struct task_struct *task)
{
	struct raw_identity *identity = &thread->identity;
	__u64 space = (BPF_CORE_READ(task, group_leader, start_time) + task->tgid) * RAW_GOLDEN;

	read_ids(task, &identity->pid, &identity->tid);
	identity->inner_pid = innermost_id(BPF_CORE_READ(task, group_leader, thread_pid));
	identity->inner_tid = innermost_id(BPF_CORE_READ(task, thread_pid));
	identity->space = mix(space, task->self_exec_id);
	/* Each exec opens the program anew, and a fork shares that file. */
	identity->family = mix(mix(task->self_exec_id, (__u64)BPF_CORE_READ(task, mm, exe_file)),
			       BPF_CORE_READ(task, mm, start_stack));
	if (options.some_cpus)
		leave_family(identity);
	thread->mm = (__u64)task->mm;
	thread->open_call.start_ns = 0;
}

static __always_inline void read_comm(char *comm, struct task_struct *task)
{
	const __u64 *words = (const __u64 *)task->comm;

	((__u64 *)comm)[0] = words[0];
	((__u64 *)comm)[1] = words[1];
}

/* `thread` is NULL for a task outside the target. */
static __noinline void fill_header(struct raw_header *header, struct task_struct *task,
				   const struct thread *thread, __u64 time_ns, __u16 kind)
{
	if (thread) {
		header->task = thread->identity;
	} else {
		header->task = (struct raw_identity){ 0 };
		read_ids(task, &header->task.pid, &header->task.tid);
	}
	read_comm(header->task.comm, task);
	header->time_ns = time_ns;
	header->kind = kind;
	header->cpu = bpf_get_smp_processor_id();
	header->thread_pointer = thread_pointer(task);
	header->kernel_thread = task->flags & PF_KTHREAD;
	header->cgroup_id = task->cgroups->dfl_cgrp->kn->id;
}

static __always_inline bool is_scoped(void)
{
	return options.some_cpus || options.in_cgroup;
}

static __noinline bool in_cgroup(struct task_struct *task)
{
	enum {
		DEPTH_MAX = 32
	};
	struct cgroup_subsys_state *state = &task->cgroups->dfl_cgrp->self;

	for (int i = 0; i < DEPTH_MAX && state; i++, state = state->parent)
		if (state->cgroup->kn->id == control.cgroup_id)
			return true;
	return false;
}

static __always_inline bool in_scope(struct task_struct *task, __u32 cpu)
{
	if (options.some_cpus &&
	    !(options.cpus[at_most(cpu / 64, RAW_CPUS_MAX / 64 - 1)] >> (cpu % 64) & 1))
		return false;
	return !options.in_cgroup || in_cgroup(task);
}

/* A child of the recorder that runs the recorder's own program, and is not the command. */
static __noinline bool is_helper(struct task_struct *task, __u32 pid)
{
	struct task_struct *parent = BPF_CORE_READ(task, real_parent);

	return visible_id(BPF_CORE_READ(parent, group_leader, thread_pid)) == options.own_pid &&
	       pid != control.launched_pid &&
	       BPF_CORE_READ(task, mm, exe_file, f_inode) ==
		       BPF_CORE_READ(parent, mm, exe_file, f_inode);
}

/* Whether -a, -G or -C may take the task. Idle tasks have id 0. */
static __always_inline bool is_eligible(struct task_struct *task)
{
	__u32 pid = 0, tid = 0;

	if (!learnt.pid_namespace)
		return false;
	read_ids(task, &pid, &tid);
	return tid && pid != options.own_pid && !is_helper(task, pid);
}

static const struct thread blank_thread;

static __always_inline struct thread *add_thread(struct task_struct *task)
{
	long error = add_counted(&threads, &task, &blank_thread, thread_filter_at(task));
	struct thread *thread = thread_of(task);

	if (!thread)
		count_failed_entry(error);
	return thread;
}

/* Before the task's address can be another's. */
static __always_inline void forget(struct task_struct *task)
{
	if (!bpf_map_delete_elem(&threads, &task))
		__sync_fetch_and_add(thread_filter_at(task), -1);
	if (options.has_spans)
		bpf_map_delete_elem(&spans, &task);
}

static __noinline struct thread *adopt(struct task_struct *task, __u64 now_ns, __u32 state)
{
	struct thread *thread = thread_of(task) ?: add_thread(task);

	/* Another program may be adopting it too. */
	if (!thread || __sync_val_compare_and_swap(&thread->identity.entered_ns, 0, now_ns))
		return NULL;
	identify(thread, task);
	thread->until_sample = part_of_a_period();
	thread->account.state = state;
	if (options.sample_only && !control.hooks_are_on)
		begin_counting(thread, task, now_ns);
	thread->identity.serial = __sync_fetch_and_add(&learnt.last_serial, 1) + 1;
	/* Last, since the hooks leave a thread alone until it is set. */
	__sync_lock_test_and_set(&thread->account.since_ns, now_ns);
	return thread;
}

/* For a running thread that was outside the target's CPUs or cgroup. */
static __always_inline void enter_scope(struct thread *thread, struct task_struct *task,
					__u64 now_ns)
{
	thread->identity.entered_ns = now_ns;
	thread->account = (struct raw_account){ .since_ns = now_ns, .state = RAW_ON_CPU };
	thread->identity.parent_serial = thread->cut_ns = 0;
	leave_family(&thread->identity);
	__builtin_memset(thread->counter_offsets, 0, sizeof(thread->counter_offsets));
	if (is_counted(thread))
		begin_counting(thread, task, now_ns);
}

static __always_inline struct thread *adopted_thread(struct task_struct *task)
{
	struct thread *thread = thread_of(task);

	return thread && thread->account.since_ns ? thread : NULL;
}

/* NULL too for a thread whose account the hooks on switches are to leave alone. */
static __always_inline struct thread *if_hooked(struct thread *thread)
{
	return thread && is_counted(thread) ? NULL : thread;
}
