#pragma once

#define TASK_INTERRUPTIBLE 0x1
#define TASK_UNINTERRUPTIBLE 0x2
#define TASK_STOPPED_OR_TRACED 0xc
#define TASK_DEAD 0x80
#define TASK_WAKING 0x200
#define TASK_NOLOAD 0x400

#define PF_EXITING 0x4
#define PF_IO_WORKER 0x10
#define PF_FORKNOEXEC 0x40
#define PF_USER_WORKER 0x4000 /* unused before Linux 6.4 */
#define PF_KTHREAD 0x200000

struct upid {
	int nr;
	struct pid_namespace *ns;
};

struct hlist_node {
	struct hlist_node *next;
};

struct pid {
	unsigned int level;
	struct {
		struct hlist_node *first;
	} tasks[1];
	struct upid numbers[1];
};

struct kernfs_node {
	struct kernfs_node *parent;
	const char *name;
	__u64 id;
};

/* From Linux 6.15. */
struct kernfs_node___with_rcu {
	struct kernfs_node *__parent; /* NOLINT(bugprone-reserved-identifier) */
};

struct cgroup_subsys_state {
	struct cgroup *cgroup;
	struct cgroup_subsys_state *parent;
};

struct cgroup {
	struct cgroup_subsys_state self;
	struct kernfs_node *kn;
};

struct css_set {
	struct cgroup *dfl_cgrp;
};

struct rq {
	__u64 clock, clock_task;
};

struct cfs_rq {
	struct rq *rq;
	int throttle_count;
};

struct cfs_bandwidth {
	__s64 period;
	__u64 quota;
	struct list_head throttled_cfs_rq;
};

struct task_group {
	struct cgroup_subsys_state css;
	struct task_group *parent;
	struct cfs_bandwidth cfs_bandwidth;
};

struct sched_entity {
	unsigned char sched_delayed;
	__u64 exec_start, sum_exec_runtime;
	struct cfs_rq *cfs_rq;
};

struct sched_info {
	__u64 run_delay, last_arrival, last_queued;
};

struct xol_area {
	unsigned long vaddr;
};

struct uprobes_state {
	struct xol_area *xol_area;
};

struct return_instance {
	unsigned long orig_ret_vaddr;
	bool chained;
	struct return_instance *next;
};

struct uprobe_task {
	unsigned long vaddr, xol_vaddr;
	void *active_uprobe;
	struct return_instance *return_instances;
};

struct rw_semaphore {
	struct {
		__s64 counter;
	} count;
};

struct mm_struct {
	struct rw_semaphore mmap_lock;
	unsigned long start_stack;
	unsigned long arg_start, arg_end, env_end;
	struct file *exe_file;
	struct uprobes_state uprobes_state;
};

struct thread_info {
	__u32 cpu;
};

struct signal_struct {
	struct {
		int counter;
	} live;
	unsigned int flags;
};

struct task_struct {
	struct thread_info thread_info;
	unsigned int __state;
	void *stack;
	unsigned int flags;
	int on_cpu, on_rq;
	struct sched_entity se;
	struct sched_info sched_info;
	unsigned long nvcsw, nivcsw;
	struct task_group *sched_task_group;
	struct mm_struct *mm;
	int exit_state;
	unsigned int in_execve : 1;
	int pid, tgid;
	struct task_struct *real_parent, *group_leader;
	struct pid *thread_pid;
	struct hlist_node pid_links[1];
	__u64 start_time;
	char comm[16];
	struct files_struct *files;
	struct signal_struct *signal;
	unsigned long sas_ss_sp, sas_ss_size;
	__u64 self_exec_id;
	struct css_set *cgroups;
	struct uprobe_task *utask;
	struct thread_struct thread;
};

/* Before Linux 5.16. */
struct task_struct___with_cpu {
	unsigned int cpu;
};

union futex_key {
	struct {
		__u64 i_seq;
		unsigned long pgoff;
		unsigned int offset;
	} shared;
};

struct futex_q {
	struct task_struct *task;
	union futex_key key;
	__u32 bitset;
};

struct hrtimer {
	void *function;
};

struct hrtimer_sleeper {
	struct task_struct *task;
};

struct bpf_iter_meta {
	struct seq_file *seq;
	__u64 seq_num;
};

struct bpf_iter__task {
	struct bpf_iter_meta *meta;
	struct task_struct *task;
};
