/* A process's arguments, or the title that it has written over them. They are sent when they
 * change, ahead of the event that found them so. The recorder keeps only a label: see titles.h. */
#pragma once

#include "identity.h"

enum {
	TITLE_SLOT_BITS = 12
};

/* A digest of what was last sent. A process that loses its slot to another is only sent again. */
struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, 1 << TITLE_SLOT_BITS);
	__type(key, __u32);
	__type(value, __u64);
} sent_titles SEC(".maps");

/* A title may reach on into the environment. */
static __always_inline struct raw_arguments arguments_of(struct task_struct *task)
{
	struct mm_struct *mm = task->mm;

	if (!mm || task->flags & PF_KTHREAD)
		return (struct raw_arguments){ 0 };

	__u64 start = mm->arg_start, size = mm->arg_end - start, room = mm->env_end - start;

	size = size < RAW_TEXT_MAX ? size : RAW_TEXT_MAX;
	room = room < RAW_TITLE_MAX ? room : RAW_TITLE_MAX;
	return (struct raw_arguments){ .address = start,
				       .size = size,
				       .reach = size > room ? size : room };
}

/* Not static, so that the verifier goes through the loop once. */
__noinline __u64 digest_title(__u32 context, __u32 size)
{
	struct scratch *scratch = scratch_of(context);
	__u64 digest = 0;

	for (__u32 i = 0; scratch && i < RAW_TITLE_MAX / 8 && i < size / 8; i++)
		digest = mix(digest, ((__u64 *)scratch->text.text)[i]);
	return digest;
}

/* Of the current task, once the event's header is in place. */
static __noinline void send_title(void *ctx, struct scratch *scratch, struct task_struct *task)
{
	struct raw_text *title = &scratch->text;
	struct raw_identity *identity = &scratch->event.header.task;
	struct raw_arguments arguments = arguments_of(task);
	__u64 process = mix(identity->pid, identity->space);
	__u32 slot = process >> (64 - TITLE_SLOT_BITS);
	__u64 *sent = bpf_map_lookup_elem(&sent_titles, &slot);
	__u64 size = at_most(arguments.reach, RAW_TITLE_MAX);

	if (!sent || !size || bpf_probe_read_user(title->text, size, (void *)arguments.address))
		return;

	/* Again after each checkpoint, so that the recorder can forget what it has not heard of. */
	__u64 digest =
		mix(mix(digest_title(scratch->event.context, size), process), control.cut_ns);

	size = at_most(arguments.reach, RAW_TEXT_MAX);
	if (*sent == digest || bpf_probe_read_user(title->text, size, (void *)arguments.address))
		return;
	title->header = scratch->event.header;
	title->header.kind = RAW_TITLE;
	bpf_core_read(title->header.task.comm, sizeof(task->comm), &task->group_leader->comm);
	title->arguments_size = arguments.size;
	title->size = size;
	if (!bpf_perf_event_output(ctx, &event_rings, BPF_F_CURRENT_CPU, title,
				   offsetof(struct raw_text, text) + size))
		*sent = digest;
}
