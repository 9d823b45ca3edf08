/* Who holds a file lock, and which lock a thread has just tried in vain.
 *
 * A program that must not block, such as SQLite, tries the lock and sleeps. Nothing in that sleep
 * shows what it is for, so the refusal is kept until then. The kernel's lists are read without
 * their lock: a walk is bounded, and a list that changes under it gives no holder. */
#pragma once

#include "identity.h"
#include "stack_window.h"
#include "timing.h"

enum {
	LOCKS_WALKED_MAX = 256,
	TAKER_SLOT_BITS = 12,
	/* A thread that runs for longer before it sleeps has gone on without the lock. */
	RETRY_RUNNING_MAX_NS = 1000000,
};

/* A lock has only its process's id, and that in the first PID namespace. */
struct lock_taker {
	__u64 key;
	struct raw_lock_holder ids;
};

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, 1 << TAKER_SLOT_BITS);
	__type(key, __u32);
	__type(value, struct lock_taker);
} lock_takers SEC(".maps");

#define LOCK_FIELD(lock, name)                                                                     \
	(bpf_core_field_exists(struct file_lock___with_core, c)                                    \
		 ? BPF_CORE_READ((struct file_lock___with_core *)(lock), c.flc_##name)             \
		 : BPF_CORE_READ((struct file_lock *)(lock), fl_##name))
#define LOCK_OFFSET(name)                                                                          \
	(bpf_core_field_exists(struct file_lock___with_core, c)                                    \
		 ? bpf_core_field_offset(struct file_lock___with_core, c.flc_##name)               \
		 : bpf_core_field_offset(struct file_lock, fl_##name))

static __always_inline struct lock_taker *taker_slot(__u64 key)
{
	__u32 slot = key >> (64 - TAKER_SLOT_BITS);

	return bpf_map_lookup_elem(&lock_takers, &slot);
}

/* Without an inode, it notes only the process's id in the recorder's namespace. */
static __noinline void note_taker(struct task_struct *task, __u64 inode)
{
	__u64 key = mix(mix(0, task->tgid), inode);
	struct lock_taker *taker = taker_slot(key);
	__u32 pid = 0, tid = 0;

	read_ids(task, &pid, &tid);
	if (taker)
		*taker = (struct lock_taker){ key, { pid, inode ? tid : 0 } };
}

static __always_inline struct raw_lock_holder identify_holder(__s32 first_pid, __u64 inode)
{
	/* The lock of an open file description is no process's. */
	if (first_pid <= 0)
		return (struct raw_lock_holder){ 0 };
	for (int attempt = 0; attempt < 2; attempt++) {
		__u64 key = mix(mix(0, first_pid), attempt ? 0 : inode);
		struct lock_taker *taker = taker_slot(key);

		if (taker && taker->key == key)
			return taker->ids;
	}
	return (struct raw_lock_holder){ learnt.pid_level ? 0 : first_pid, 0 };
}

struct lock_walk {
	struct list_head *head, *link;
	struct file_lock *wanted; /* or NULL, to look for the lock that has waiters */
	__s32 own_pid, holder_pid;
};

static __always_inline bool locks_conflict(struct file_lock *a, struct file_lock *b)
{
	return LOCK_FIELD(a, owner) != LOCK_FIELD(b, owner) &&
	       (LOCK_FIELD(a, type) == F_WRLCK || LOCK_FIELD(b, type) == F_WRLCK) &&
	       BPF_CORE_READ(a, fl_start) <= BPF_CORE_READ(b, fl_end) &&
	       BPF_CORE_READ(b, fl_start) <= BPF_CORE_READ(a, fl_end);
}

LOOP_STEP(try_held_lock, __u32 index, struct lock_walk *walk)
{
	struct list_head *link = walk->link;

	link = walk->link = BPF_CORE_READ(link, next);
	if (!link || link == walk->head)
		return LOOP_STOP;

	struct file_lock *held = (void *)link - LOCK_OFFSET(list);
	struct list_head *waiters = (void *)held + LOCK_OFFSET(blocked_requests);
	__s32 pid = LOCK_FIELD(held, pid);

	if (walk->wanted) {
		if (!locks_conflict(held, walk->wanted))
			return LOOP_ON;
		walk->holder_pid = pid;
		return LOOP_STOP;
	}
	if (pid == walk->own_pid || BPF_CORE_READ(waiters, next) == waiters)
		return LOOP_ON;
	/* With two such holders, it is not known which one this thread waits for. */
	walk->holder_pid = walk->holder_pid && walk->holder_pid != pid ? -1 : pid;
	return walk->holder_pid < 0 ? LOOP_STOP : LOOP_ON;
}

static __noinline void find_lock_holder(struct inode *inode, bool is_flock,
					struct file_lock *wanted, __s32 own_pid,
					struct raw_lock_holder *holder)
{
	struct file_lock_context *locks = BPF_CORE_READ(inode, i_flctx);
	struct list_head *head =
		(void *)locks + (is_flock ? bpf_core_field_offset(locks->flc_flock)
					  : bpf_core_field_offset(locks->flc_posix));
	struct lock_walk walk = {
		.head = head, .link = head, .wanted = wanted, .own_pid = own_pid, .holder_pid = 0
	};

	if (locks)
		bpf_loop(LOCKS_WALKED_MAX, try_held_lock, &walk, 0);
	*holder = identify_holder(walk.holder_pid, (__u64)inode);
}

/* Whether a wait is the first since the refusal, and came soon after it. */
static __always_inline bool follows_refusal(const struct thread *thread, __u64 blocked_ns)
{
	const struct refusal *refusal = &thread->refusal;
	const __u64 *totals_ns = thread->account.totals_ns;

	return refusal->inode && totals_ns[RAW_BLOCKED] - blocked_ns == refusal->blocked_ns &&
	       totals_ns[RAW_ON_CPU] - refusal->on_cpu_ns < RETRY_RUNNING_MAX_NS;
}

static __always_inline void on_file_lock(struct file_lock *lock, int result, bool is_flock)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct thread *thread = adopted_thread(task);

	if (!thread || !lock || (result && result != -EAGAIN))
		return;

	struct refusal *refusal = &thread->refusal;
	struct file *file = LOCK_FIELD(lock, file);
	struct inode *inode = BPF_CORE_READ(file, f_inode);

	if (!result) {
		bool took = LOCK_FIELD(lock, type) != F_UNLCK;

		if (took)
			note_taker(task, (__u64)inode);
		/* SQLite tries a lock as it closes a database. Users of flock() close to retry. */
		if (refusal->inode == (__u64)inode &&
		    (took || (!is_flock && LOCK_FIELD(lock, flags) & FL_CLOSE)))
			refusal->inode = 0;
		return;
	}
	refusal->inode = (__u64)inode;
	refusal->dentry = (__u64)BPF_CORE_READ(file, f_path.dentry);
	refusal->mount = (__u64)BPF_CORE_READ(file, f_path.mnt);
	refusal->blocked_ns = thread->account.totals_ns[RAW_BLOCKED];
	refusal->on_cpu_ns = thread->account.totals_ns[RAW_ON_CPU] + bpf_ktime_get_ns() -
			     thread->account.since_ns;
	find_lock_holder(inode, is_flock, lock, 0, &refusal->holder);
}

SEC("tp_btf/posix_lock_inode")
int BPF_PROG(offcpu_fcntl, struct inode *inode, struct file_lock *lock, int result)
{
	if (may_be_recorded(bpf_get_current_task_btf()))
		TIMED(RAW_PROGRAM_FILE_LOCK, on_file_lock(lock, result, false));
	return 0;
}

SEC("tp_btf/flock_lock_inode")
int BPF_PROG(offcpu_flock, struct inode *inode, struct file_lock *lock, int result)
{
	if (may_be_recorded(bpf_get_current_task_btf()))
		TIMED(RAW_PROGRAM_FILE_LOCK, on_file_lock(lock, result, true));
	return 0;
}
