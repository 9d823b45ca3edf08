/* Which memory a futex lies in, read while its thread is still inside the call.
 *
 * The kernel knows a futex in shared memory by a key that is the same in every process, and keeps
 * it in a struct futex_q on the waiter's stack. Looking for that takes no lock, where looking up
 * the mapping would take the one on the memory map. */
#pragma once

#include "user_stack.h"

enum {
	FUTEX_IS_PRIVATE = 128,
	/* The low bits of a key's offset. */
	KEY_IN_INODE = 1,
	KEY_IN_PROCESS = 2,
	KEY_SEARCH_WORDS = 512,
};

LOOP_STEP(try_futex_queue, __u32 index, struct stack_walk *walk)
{
	struct scratch *scratch = walk->scratch;
	struct futex_q *queue = (void *)(scratch->stack_search.from + 8 * (__u64)index);

	if ((__u64)BPF_CORE_READ(queue, task) != scratch->stack_search.task)
		return LOOP_ON;

	__u32 offset = BPF_CORE_READ(queue, key.shared.offset);
	__u32 kind = (offset ^ scratch->event.syscall.arguments[0]) % RAW_PAGE;

	/* The task's address is in other places too, but not with the futex's beside it. */
	if ((kind != KEY_IN_INODE && kind != KEY_IN_PROCESS) || offset >> 16 ||
	    !BPF_CORE_READ(queue, bitset))
		return LOOP_ON;
	if (kind == KEY_IN_INODE)
		scratch->stack_search.found = (__u64)queue;
	return LOOP_STOP;
}

/* False unless the memory is shared. From the innermost frame out, since further out the stack
 * may still hold the keys of earlier calls. */
static __always_inline bool
describe_shared_futex(struct scratch *scratch, struct raw_object *object, struct task_struct *task)
{
	struct stack_walk walk = { .scratch = scratch };

	if (scratch->event.syscall.arguments[1] & FUTEX_IS_PRIVATE)
		return false;
	scratch->stack_search.from = switched_out_sp(task);
	scratch->stack_search.task = (__u64)task;
	scratch->stack_search.found = 0;
	bpf_loop(KEY_SEARCH_WORDS, try_futex_queue, &walk, 0);

	struct futex_q *queue = (void *)scratch->stack_search.found;

	if (!queue)
		return false;
	object->is_shared_futex = true;
	object->inode = BPF_CORE_READ(queue, key.shared.i_seq);
	object->futex_page = BPF_CORE_READ(queue, key.shared.pgoff);
	return true;
}
