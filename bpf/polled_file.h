/* The file that another thread polls. Its descriptor is in that thread's memory, which cannot be
 * read from here, but the kernel keeps the file in a struct poll_wqueues on the thread's stack. */
#pragma once

#include "user_stack.h"

enum {
	POLL_SEARCH_WORDS = 256
};

LOOP_STEP(try_poll_queues, __u32 index, struct stack_walk *walk)
{
	struct scratch *scratch = walk->scratch;
	struct poll_wqueues *queues = (void *)(scratch->stack_search.from + 8 * (__u64)index);

	if ((__u64)BPF_CORE_READ(queues, polling_task) != scratch->stack_search.task ||
	    BPF_CORE_READ(queues, inline_entries[0].wait.private) != queues)
		return LOOP_ON;

	struct list_head *link =
		__builtin_preserve_access_index(&queues->inline_entries[0].wait.entry);

	/* What earlier calls left on the stack is in no wait queue. */
	if (BPF_CORE_READ(link, next, prev) != link)
		return LOOP_ON;
	scratch->stack_search.found = (__u64)BPF_CORE_READ(queues, inline_entries[0].filp);
	return LOOP_STOP;
}

static __always_inline struct file *first_polled_file(struct scratch *scratch,
						      struct task_struct *task)
{
	struct stack_walk walk = { .scratch = scratch };

	scratch->stack_search.from = switched_out_sp(task);
	scratch->stack_search.task = (__u64)task;
	scratch->stack_search.found = 0;
	bpf_loop(POLL_SEARCH_WORDS, try_poll_queues, &walk, 0);
	return (void *)scratch->stack_search.found;
}
