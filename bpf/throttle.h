/* The cgroup whose CPU quota holds a thread back. The scheduler's groups are the same under cgroup
 * v1 and v2. */
#pragma once

#include "emit.h"

enum {
	CGROUP_DEPTH_MAX = 32,
	CGROUP_NAME_MAX = 256
};

struct cgroup_walk {
	struct raw_text *cgroup;
	struct task_group *group;
	struct kernfs_node *node;
};

static __always_inline bool is_throttled(struct task_struct *task)
{
	return bpf_core_field_exists(task->se.cfs_rq) &&
	       bpf_core_field_exists(struct cfs_rq, throttle_count) &&
	       task->se.cfs_rq->throttle_count;
}

/* The quota that ran out may be an ancestor's, as that of a container's pod. */
LOOP_STEP(find_throttled_group, __u32 index, struct cgroup_walk *walk)
{
	struct task_group *group = walk->group;
	struct list_head *queues =
		__builtin_preserve_access_index(&group->cfs_bandwidth.throttled_cfs_rq);

	if (!group)
		return LOOP_STOP;
	if (BPF_CORE_READ(queues, next) == queues) {
		walk->group = BPF_CORE_READ(group, parent);
		return LOOP_ON;
	}
	walk->node = BPF_CORE_READ(group, css.cgroup, kn);
	walk->cgroup->quota_ns = BPF_CORE_READ(group, cfs_bandwidth.quota);
	walk->cgroup->period_ns = BPF_CORE_READ(group, cfs_bandwidth.period);
	return LOOP_STOP;
}

LOOP_STEP(note_cgroup_name, __u32 index, struct cgroup_walk *walk)
{
	struct raw_text *cgroup = walk->cgroup;
	struct kernfs_node *node = walk->node;
	struct kernfs_node___with_rcu *newer = (void *)node;

	walk->node = bpf_core_field_exists(newer->__parent) ? BPF_CORE_READ(newer, __parent)
							    : BPF_CORE_READ(node, parent);
	if (!walk->node || cgroup->size > RAW_TEXT_MAX - CGROUP_NAME_MAX)
		return LOOP_STOP;

	char *name = &cgroup->text[at_most(cgroup->size, RAW_TEXT_MAX - CGROUP_NAME_MAX)];
	long size = bpf_probe_read_kernel_str(name, CGROUP_NAME_MAX, BPF_CORE_READ(node, name));

	if (size <= 0)
		return LOOP_STOP;
	cgroup->size += size;
	return LOOP_ON;
}

/* As the thread is found throttled, which happens to it once a period. */
static __noinline void send_cgroup(void *ctx, struct task_struct *task, struct thread *thread,
				   enum raw_context context)
{
	struct scratch *scratch = scratch_of(context);

	if (!scratch || !control.emitting ||
	    !bpf_core_field_exists(struct cfs_bandwidth, throttled_cfs_rq))
		return;

	struct raw_text *cgroup = &scratch->text;
	struct cgroup_walk walk = { .cgroup = cgroup,
				    .group = BPF_CORE_READ(task, sched_task_group),
				    .node = NULL };

	bpf_loop(CGROUP_DEPTH_MAX, find_throttled_group, &walk, 0);
	if (!walk.node)
		return;
	cgroup->size = 0;
	bpf_loop(CGROUP_DEPTH_MAX, note_cgroup_name, &walk, 0);
	cgroup->is_cut = walk.node != NULL;
	fill_header(&cgroup->header, task, thread, bpf_ktime_get_ns(), RAW_CGROUP);
	emit(ctx, cgroup, offsetof(struct raw_text, text) + at_most(cgroup->size, RAW_TEXT_MAX));
}
