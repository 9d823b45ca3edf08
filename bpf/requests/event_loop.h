/* Stalls of a thread that sleeps in epoll_wait(), or serves its connections from select() or
 * poll().
 *
 * No tracepoint shows a poll that does not sleep, short of those on all system calls. So a stall is
 * a long gap between the signs that the loop turns: sleeping in its poll, and reading or writing
 * the sockets that it polls. */
#pragma once

#include "object.h"
#include "requests/request_records.h"

enum {
	STALL_NS = 20000000, /* without the time spent waiting for a CPU */
	POLLER_SLOT_BITS = 12,
	SELECTS = 1, /* as a loop's instance, where it has none of epoll */
};

/* Who sleeps on an epoll instance. Where threads take turns, as in Go, one's absence is no stall.
 */
struct poller {
	__u64 instance;
	__u32 serial, is_shared;
};

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, 1 << POLLER_SLOT_BITS);
	__type(key, __u32);
	__type(value, struct poller);
} pollers SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_QUEUE);
	__uint(max_entries, 4096);
	__type(value, struct raw_stall);
} stalls SEC(".maps");

static __always_inline struct poller *poller_of(__u64 instance)
{
	__u32 slot = instance * RAW_GOLDEN >> (64 - POLLER_SLOT_BITS);

	return bpf_map_lookup_elem(&pollers, &slot);
}

/* `task` is a number, so that this need not be verified for each caller. */
__noinline __u64 epoll_instance(__u64 task, __u32 fd)
{
	struct fdtable *table = BPF_CORE_READ((struct task_struct *)task, files, fdt);
	struct file *file = NULL;

	if (fd < BPF_CORE_READ(table, max_fds))
		bpf_probe_read_kernel(&file, sizeof(void *), BPF_CORE_READ(table, fd) + fd);
	return (__u64)BPF_CORE_READ(file, private_data);
}

static __always_inline bool keeps_its_poll(const struct event_loop *loop, __u64 task)
{
	return loop->instance == SELECTS || epoll_instance(task, loop->fd) == loop->instance;
}

static __always_inline void turn_loop(struct event_loop *loop, const struct raw_account *account,
				      __u64 now_ns)
{
	loop->since_ns = now_ns;
	loop->runnable_ns = account->totals_ns[RAW_RUNNABLE];
	loop->blocked_ns = account->totals_ns[RAW_BLOCKED];
	loop->seen_polling = false;
}

enum gap_end {
	GAP_ENDS_IN_READ,
	GAP_ENDS_OTHERWISE,
	GAP_IS_OPEN
};

struct gap {
	__u64 task;
	__u64 end_ns, runnable_ns, blocked_ns; /* the last two are the thread's totals then */
	__u64 queue_ns;                        /* of what the read found */
	__u64 ending;
};

__noinline int judge_gap(struct event_loop *loop, const struct gap *gap, __u32 serial)
{
	if (!loop || !gap)
		return 0;

	__u64 length_ns = gap->end_ns - loop->since_ns;
	__u64 runnable_ns = gap->runnable_ns - loop->runnable_ns;
	__u64 blocked_ns = gap->blocked_ns - loop->blocked_ns;
	struct poller *poller = poller_of(loop->instance);

	if (runnable_ns > length_ns || blocked_ns > length_ns - runnable_ns ||
	    length_ns - runnable_ns < STALL_NS || !poller ||
	    (poller->instance == loop->instance && poller->is_shared))
		return 0;

	/* A loop that polls without sleeping neither blocks nor leaves data unread. */
	__u64 own_share = (length_ns - runnable_ns) / ((length_ns >> 8) + 1);
	bool is_certain =
		blocked_ns >= STALL_NS / 2 || (gap->queue_ns * own_share >> 8) >= STALL_NS / 2;

	loop->reads_promptly |= gap->ending == GAP_ENDS_IN_READ && !is_certain;
	if ((!is_certain && (loop->reads_promptly || loop->seen_polling)) ||
	    !keeps_its_poll(loop, gap->task))
		return 0;

	struct raw_stall stall = {
		.start_ns = loop->since_ns,
		.spent_ns = { [RAW_ON_CPU] = length_ns - runnable_ns - blocked_ns,
			      [RAW_RUNNABLE] = runnable_ns,
			      [RAW_BLOCKED] = blocked_ns },
		.serial = serial,
		.is_open = gap->ending == GAP_IS_OPEN,
	};

	if (bpf_map_push_elem(&stalls, &stall, 0))
		count_loss(RAW_LOST_RING_FULL);
	return 0;
}

static __always_inline bool gap_is_long(const struct event_loop *loop, __u64 now_ns)
{
	return loop->since_ns && now_ns >= loop->since_ns + STALL_NS;
}

/* Of the current task. */
static __always_inline void end_gap(struct thread *thread, __u64 now_ns, enum gap_end ending,
				    __u64 queue_ns)
{
	if (!gap_is_long(&thread->loop, now_ns))
		return;

	struct gap gap = { .task = bpf_get_current_task(),
			   .end_ns = now_ns,
			   .runnable_ns = thread->account.totals_ns[RAW_RUNNABLE],
			   .blocked_ns = thread->account.totals_ns[RAW_BLOCKED],
			   .queue_ns = queue_ns,
			   .ending = ending };

	judge_gap(&thread->loop, &gap, thread->identity.serial);
}

/* Asking for one event out of several is how PostgreSQL waits for its one client. */
__noinline int learn_poll(struct event_loop *loop, __u64 task, __u32 fd, __u32 events_most)
{
	if (!loop)
		return 0;

	struct eventpoll *instance = (void *)epoll_instance(task, fd);
	struct rb_node *root = BPF_CORE_READ(instance, rbr.rb_root.rb_node);
	bool watches_one = !BPF_CORE_READ(root, rb_left) && !BPF_CORE_READ(root, rb_right);

	loop->fd = fd;
	loop->events_most = events_most;
	loop->instance = events_most > 1 || watches_one || loop->serves_many ? (__u64)instance : 0;
	return 0;
}

static __always_inline void note_poller(const struct event_loop *loop, __u32 serial)
{
	struct poller *poller = poller_of(loop->instance);

	if (!poller)
		return;
	if (poller->instance != loop->instance)
		*poller = (struct poller){ .instance = loop->instance,
					   .serial = serial,
					   .is_shared = false };
	else if (poller->serial != serial && !poller->is_shared)
		poller->is_shared = true;
}

static __always_inline void enter_poll(struct thread *thread, __u64 task,
				       const struct raw_syscall *call)
{
	struct event_loop *loop = &thread->loop;

	if (!loop->has_selected && (loop->fd != (__u32)call->arguments[0] ||
				    loop->events_most != (__u32)call->arguments[2]))
		learn_poll(loop, task, call->arguments[0], call->arguments[2]);
	loop->since_ns = loop->reads_promptly = 0;
	loop->is_asleep = loop->instance != 0;
	if (loop->instance > SELECTS)
		note_poller(loop, thread->identity.serial);
}

/* A handler that blocks may run a loop of its own, as Node's execSync() does. */
static __always_inline bool is_in_handler(const struct event_loop *loop, __u32 fd, __u64 sp)
{
	return sp < loop->sp && loop->serves_many && loop->instance &&
	       (loop->instance == SELECTS || fd != loop->fd) &&
	       keeps_its_poll(loop, bpf_get_current_task());
}

/* The current task is about to sleep. */
static __always_inline void loop_sleeps(struct thread *thread, struct task_struct *task,
					__u64 now_ns)
{
	struct event_loop *loop = &thread->loop;
	struct pt_regs *regs = user_registers(task);
	struct raw_syscall call;

	read_syscall(&call, regs);
	/* A poll of one descriptor is a read with a timeout, unless the loop has no client left. */
	loop->has_selected =
		selected_count(&call) > (loop->instance == SELECTS && regs->sp >= loop->sp ? 0 : 1);
	if (loop->has_selected ? loop->instance != SELECTS
			       : !is_epoll_wait(call.number) ||
					 is_in_handler(loop, call.arguments[0], regs->sp))
		return;
	end_gap(thread, now_ns, GAP_ENDS_OTHERWISE, 0);
	loop->sp = regs->sp;
	enter_poll(thread, bpf_get_current_task(), &call);
}

static __always_inline void loop_wakes(struct thread *thread, __u64 now_ns)
{
	if (!thread->loop.is_asleep)
		return;
	thread->loop.is_asleep = false;
	turn_loop(&thread->loop, &thread->account, now_ns);
}

/* A sample has found the current task running. */
static __always_inline void loop_is_sampled(struct thread *thread, struct task_struct *task,
					    __u64 now_ns)
{
	struct raw_syscall call;

	if (!thread->loop.since_ns)
		return;
	read_syscall(&call, user_registers(task));
	if (!is_epoll_wait(call.number) || (__u32)call.arguments[3])
		return;
	/* Right after a long gap, this is the first poll since. */
	if (!gap_is_long(&thread->loop, now_ns))
		thread->loop.seen_polling = true;
}

/* The current task has read or written a socket that it serves or polls. */
static __always_inline void loop_handles(struct thread *thread, __u64 now_ns, bool is_read,
					 __u64 queue_ns)
{
	/* Then only a read can tell. */
	if (!is_read && thread->loop.reads_promptly)
		return;
	end_gap(thread, now_ns, is_read ? GAP_ENDS_IN_READ : GAP_ENDS_OTHERWISE, queue_ns);
	turn_loop(&thread->loop, &thread->account, now_ns);
}

/* A worker selects too, but it is done with one connection before it takes the next. */
static __always_inline void loop_serves(struct event_loop *loop, __u32 connection,
					bool was_answered_before)
{
	bool is_another = loop->served && loop->served != connection;

	if (is_another && !loop->serves_many) {
		loop->serves_many = true;
		loop->events_most = 0; /* so that its poll is looked at again */
	}
	if (is_another && was_answered_before && loop->has_selected && !loop->instance)
		loop->instance = SELECTS;
	loop->served = connection;
}

/* `account` is the thread's at the cut. */
static __always_inline void note_open_stall(struct thread *thread, __u64 task,
					    const struct raw_account *account, __u64 cut_ns)
{
	if (!gap_is_long(&thread->loop, cut_ns) || account->since_ns > cut_ns)
		return;

	__u64 open_ns = cut_ns - account->since_ns;
	struct gap gap = {
		.task = task,
		.end_ns = cut_ns,
		.runnable_ns = account->totals_ns[RAW_RUNNABLE] +
			       (account->state == RAW_RUNNABLE ? open_ns : 0),
		.blocked_ns = account->totals_ns[RAW_BLOCKED] +
			      (account->state == RAW_BLOCKED ? open_ns : 0),
		.ending = GAP_IS_OPEN,
	};

	judge_gap(&thread->loop, &gap, thread->identity.serial);
}
