/* The state of all programs. */
#pragma once

#include "vmlinux.h"

#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>
#include <bpf/bpf_tracing.h>

#include "compat.h"
#include "records.h"

/* See requests/event_loop.h. */
struct event_loop {
	__u64 since_ns; /* its last sign of turning; 0 in its poll, or if it is no loop */
	__u64 runnable_ns, blocked_ns; /* the thread's totals then */
	__u64 instance, sp;            /* of its poll */
	__u32 fd, events_most;
	__u32 served; /* stands for the connection that it read last */
	__u8 is_asleep, serves_many;
	__u8 has_selected; /* it has neither slept nor written since a select() or poll() */
	/* It polls without sleeping: as a sample saw since then, or a read since its last sleep. */
	__u8 seen_polling, reads_promptly;
};

/* A file lock that the thread has tried in vain; see file_lock.h. */
struct refusal {
	__u64 inode, dentry, mount;
	__u64 on_cpu_ns, blocked_ns; /* its totals then */
	struct raw_lock_holder holder;
};

/* See task_counters.h. */
struct task_counters {
	__u64 run_ns, delay_ns;
	__u64 switches, sleeps;
};

struct counted {
	struct task_counters counters; /* as far as the account has them, with its open wait */
	__u64 seen_ns;
	__u32 is_on;                  /* the account is kept so, and not by the hooks */
	bool was_offered, is_sampled; /* its open wait */
	struct raw_wait_end wait_end;
};

/* The fields that each switch touches come first. */
struct thread {
	__s64 until_sample; /* see short_wait.h */
	__u64 mm; /* when it differs from the task's, the registers are another program's */
	struct raw_account account;
	struct event_loop loop;
	__u64 delivered_ns; /* by the write to a Unix socket that it is in */
	struct raw_identity identity;
	__u64 last_sent; /* stands for the last stack sent whole, and the checkpoint then ahead */
	__u64 described_ns;
	__u64 state_when_woken; /* see state_at_switch() */
	struct refusal refusal;
	__u64 walker_word;         /* whatever its runtime's walker wants to remember */
	struct raw_call open_call; /* the outermost */
	__u64 counters_follow;     /* it is on a CPU, whose values have been subtracted */
	__u64 counter_offsets[RAW_COUNTER_VALUES];
	__u64 cut_ns; /* that at_cut is for */
	struct raw_account at_cut;
	struct counted counted;
};

struct unwinding {
	__u64 address, sp, fp, link;
	__u64 fp_saved_at;         /* read only if a rule needs it */
	__u64 window, window_size; /* the part of the stack that is at hand */
	__u64 top;                 /* no frame lies above it, if it is the usual kind of stack */
	__u64 ruled_address;
	union raw_rule rule;
	__u64 window_skew;
	__u64 wanted; /* outside the window */
	__u64 depth;
	__u32 whole;
	__u32 is_over; /* a runtime's unwinder has gone as far as it could */
	__u64 digest;  /* of the addresses so far */
};

struct copying {
	struct raw_stack signal_stack;
	__u64 interrupted_sp;
	__u64 main_top, thread_top, home_top; /* the last is the one of the two that it began on */
	__u64 starts[RAW_PIECES_MAX];         /* stack pointers, or 0 */
	__u64 pages;                          /* of the recorder's buffer, taken so far */
};

enum {
	SENT_PAGES = 256,
	CACHE_LINE = 64,
	STACK_WORDS = RAW_KERNEL_FRAMES_MAX + 1 + RAW_USER_FRAMES_MAX +
		      RAW_MANAGED_FRAMES_MAX * sizeof(struct raw_managed_frame) / 8,
	PAYLOAD_WORDS = STACK_WORDS + 2 * RAW_OBJECT_MAX / 8,
	WALKER_STATE_WORDS = 64,
	DESCRIBED_BITS = 15,
};

enum {
	KNOWN_FRAMES_MAX = 24
};

/* A kernel stack. The outermost address lies right below the user registers, and the others are
 * counted from the switch: between them is a gap that the kernel picks at random for each system
 * call. */
struct known_stack {
	__u64 addresses[KNOWN_FRAMES_MAX];
	__u16 places[KNOWN_FRAMES_MAX]; /* in words, plus 1; 0 for the hook's own frames */
	__u16 count;                    /* 0 while it is not valid */
	__u16 reach;                    /* the highest place but the outermost's */
};

struct kernel_walk {
	__u64 from, words, words_read; /* from the switch up to the user registers */
	__u64 outermost;
	struct known_stack learning;
};

/* See runtime/managed.h. */
struct managed_walk {
	struct raw_runtime runtime;
	__u64 thread_pointer, thread_word;
	__u64 futex;          /* that the wait was on, or 0 */
	__u32 placed, native; /* frames of each kind that have been passed */
	__u64 walker_state[WALKER_STATE_WORDS];
	struct raw_description description;
};

/* The kernel allows it 32 KiB. */
struct scratch {
	__u64 number;
	struct unwinding unwinding;
	/* These three are sent as one piece, from wherever the record begins. */
	struct raw_status status;
	struct raw_event event;
	__u64 payload[PAYLOAD_WORDS];
	union {
		struct raw_chunk chunk;
		struct raw_exit exit;
		struct raw_text text;
		struct managed_walk managed;
		struct {
			__u64 dentry, mount;
		} path_walk;
		struct {
			__u64 from, task, found;
		} stack_search;
		__u8 window[RAW_PAGE + CACHE_LINE];
	};
	__u32 low_sps[RAW_USER_FRAMES_MAX]; /* the low half of each user frame's stack pointer */
	/* In a register, it would make the verifier go through the stacks once for each case. */
	__u64 sampling_from_ns;
	struct kernel_walk kernel;
	struct copying copying;
	/* Digests of what the last pages of the recorder's buffer hold, or 0. */
	__u64 sent_pages[SENT_PAGES + 1];
};

const volatile struct raw_options options;
struct raw_control control;

/* Written rarely, and kept off the cache line that every hook reads. */
struct {
	__u64 pid_namespace; /* the recorder's */
	__u64 address_mask;  /* the bits that a user address can have */
	__u64 scheduler_clock_lag_ns;
	__u32 pid_level;
	__u32 last_serial;
} __attribute__((aligned(64))) learnt;

/* By the task's address. Task storage is not safe: creating it in a hook can sleep on PREEMPT_RT
 * before Linux 6.4, and freeing its map can spin a CPU for ever on 7.0 to 7.3.0. */
struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, 1);
	__type(key, __u64);
	__type(value, struct thread);
} threads SEC(".maps");

/* How many of those have each hash. It turns most other tasks away with one load. */
__u32 thread_filter[1 << RAW_FILTER_BITS] __attribute__((aligned(64)));

struct open_span {
	struct raw_call call;
	__u64 entered_ns; /* the thread's, which changes if it leaves the target meanwhile */
};

struct open_spans {
	__u64 count;
	__u64 unreturned; /* raw_function_bit()s that are yet to be reported */
	__u64 dropped_sp; /* of the last call that was taken for abandoned */
	struct open_span calls[RAW_RETURNS_MAX];
};

/* Likewise, for the threads that have met a probe. */
struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, 1);
	__type(key, __u64);
	__type(value, struct open_spans);
} spans SEC(".maps");

/* From an id in the recorder's namespace to enum raw_target bits. */
struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, __u32);
} targets SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, struct raw_cpu);
} cpus SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, RAW_CONTEXTS);
	__type(key, __u32);
	__type(value, struct scratch);
} scratches SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(map_flags, BPF_F_MMAPABLE);
	__uint(max_entries, 1 << RAW_RULE_BUCKET_BITS);
	__type(key, __u32);
	__type(value, struct raw_rule_bucket);
} rules SEC(".maps");

/* By a raw_identity's space or family. */
struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, 2048);
	__type(key, __u64);
	__type(value, struct raw_runtime);
} runtimes SEC(".maps");

/* Keys of the managed functions whose descriptions were sent lately. */
struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, 1 << DESCRIBED_BITS);
	__type(key, __u32);
	__type(value, __u64);
} described SEC(".maps");

/* Copied stacks have rings of their own, so that a flood of them costs no events. */
struct {
	__uint(type, BPF_MAP_TYPE_PERF_EVENT_ARRAY);
	__type(key, __u32);
	__type(value, __u32);
} event_rings SEC(".maps"), stack_rings SEC(".maps"), counters SEC(".maps");

/* Exits that found the ring full. They hold the only copy of a thread's last totals. */
struct {
	__uint(type, BPF_MAP_TYPE_QUEUE);
	__uint(max_entries, 8192);
	__type(value, struct raw_exit);
} late_exits SEC(".maps");

static __always_inline __u64 mix(__u64 hash, __u64 value)
{
	return raw_mix(hash, value);
}

static __always_inline struct raw_cpu *this_cpu(void)
{
	__u32 zero = 0;

	return bpf_map_lookup_elem(&cpus, &zero);
}

static __always_inline struct scratch *scratch_of(__u32 context)
{
	return bpf_map_lookup_elem(&scratches, &context);
}

static __always_inline __u64 filter_slot(__u64 key)
{
	asm("%0 = -%0" : "+r"(key));
	return raw_filter_slot(key);
}

/* Adds an entry to a map that has a filter, where `count` is the key's. */
static __always_inline long add_counted(void *map, const void *key, const void *blank, __u32 *count)
{
	/* First, so that no hook can miss the entry. */
	__sync_fetch_and_add(count, 1);

	long error = bpf_map_update_elem(map, key, blank, BPF_NOEXIST);

	if (error)
		__sync_fetch_and_add(count, -1);
	return error;
}

static __always_inline __u32 *thread_filter_at(const struct task_struct *task)
{
	return &thread_filter[filter_slot((__u64)task)];
}

static __always_inline bool may_be_recorded(const struct task_struct *task)
{
	return *thread_filter_at(task);
}

static __always_inline struct thread *thread_of(struct task_struct *task)
{
	return bpf_map_lookup_elem(&threads, &task);
}

/* The verifier allows no arithmetic on a pointer until it has been through memory. */
static __always_inline __u64 as_number(struct scratch *scratch, const void *pointer)
{
	*(volatile __u64 *)&scratch->number = (__u64)pointer;
	return *(volatile __u64 *)&scratch->number;
}

static __always_inline void count_loss(enum raw_loss loss)
{
	struct raw_cpu *cpu = this_cpu();

	if (cpu)
		__sync_fetch_and_add(&cpu->lost[loss], 1);
}

static __always_inline void count_failed_entry(long error)
{
	count_loss(error == -E2BIG ? RAW_LOST_MAP_FULL : RAW_LOST_STORAGE);
}

/* The task's entry in `map`, which is a copy of `blank` if it had none. */
static __always_inline void *entry_for(void *map, struct task_struct *task, const void *blank)
{
	void *entry = bpf_map_lookup_elem(map, &task);

	if (entry)
		return entry;

	long error = bpf_map_update_elem(map, &task, blank, BPF_NOEXIST);

	entry = bpf_map_lookup_elem(map, &task);
	if (!entry)
		count_failed_entry(error);
	return entry;
}

/* Keeps the compiler from rewriting a bounds check into a form that the verifier cannot follow.
 * Older verifiers go on first where no jump is taken. With the whole range there, they find the
 * limit covered by it; the other way round, they go through all that follows twice. */
#define at_most(value, limit)                                                                      \
	({                                                                                         \
		__u64 bounded_ = (value);                                                          \
		asm volatile("if %0 > %1 goto +1; goto +1; %0 = %1"                                \
			     : "+r"(bounded_)                                                      \
			     : "i"(limit));                                                        \
		bounded_;                                                                          \
	})
