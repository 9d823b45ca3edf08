/* What the BPF programs and the recorder share. Include the __uN types first. */
#pragma once

#include "runtime/managed_records.h"

enum {
	RAW_KERNEL_FRAMES_MAX = 127,
	RAW_USER_FRAMES_MAX = 512, /* deeper stacks are copied */
	RAW_REGISTERS = 32,
	RAW_RETURNS_MAX = 64, /* the kernel nests no more uretprobes */
	RAW_OBJECT_MAX = 1024,
	RAW_TITLE_MAX = 256,
	RAW_TEXT_MAX = 4096,
	RAW_HISTOGRAM_BUCKETS = 26,
	RAW_BURST_PARTS = 4,
	RAW_COUNTERS_MAX = 8,
	RAW_COUNTER_VALUES = RAW_COUNTERS_MAX + 2, /* time enabled, time running, the counters */
	RAW_CODE_BYTES = 32,
	RAW_PAGE = 4096,
	RAW_STACK_BYTES_MAX = 8 << 20,
	RAW_PIECES_MAX = 3,
	RAW_SAMPLED_BYTES_MAX = 4 * RAW_PAGE, /* of a waiting thread's stack, at first */
	RAW_SYSCALLS = 512,
	RAW_CPUS_MAX = 8192,
};

enum raw_state {
	RAW_ON_CPU,
	RAW_RUNNABLE,
	RAW_BLOCKED,
	RAW_UNSEEN, /* no hook has met the thread yet; the first one tells what it was doing */
	RAW_AWAY,   /* outside the target's CPUs or cgroup, or dead */
};

enum raw_kind {
	RAW_WAIT,
	RAW_SHORT_WAIT,
	RAW_WAKE,
	RAW_SAMPLE,
	RAW_SPAN,
	RAW_BIRTH,
	RAW_EXEC,
	RAW_EXIT,
	RAW_DESCRIPTION,
	RAW_GOROUTINE,
	RAW_TITLE,
	RAW_CGROUP,
	RAW_STATUS, /* from the task iterator */
};

struct raw_identity {
	__u64 entered_ns; /* when the totals were zero */
	__u64 space;      /* stands for the address space in the unwind rules; changes at exec */
	__u64 family;     /* the same, for the rules that it shares with its forks */
	__u32 serial;     /* 0 for a task outside the target */
	__u32 parent_serial;
	__u32 pid, tid, inner_pid, inner_tid;
	char comm[16];
};

struct raw_header {
	__u64 time_ns; /* orders the rings; of a wait, its end */
	struct raw_identity task;
	__u16 kind;
	__u16 cpu;
	__u32 kernel_thread;
	__u64 thread_pointer;
	__u64 cgroup_id; /* in the v2 hierarchy */
};

enum raw_wait_flags {
	RAW_PREEMPTED = 1,
	RAW_THROTTLED = 2,
	RAW_WOKEN_EARLY = 4, /* a wake-up came while it was still on the CPU */
	RAW_WOKEN_BY_TIMER = 8,
	RAW_SHARED_FILES = 16, /* another thread could replace its descriptors meanwhile */
};

/* A thread's time up to its last switch. The totals add up to since_ns - entered_ns. */
struct raw_account {
	__u64 since_ns;
	__u64 totals_ns[3];
	__u64 woken_ns; /* stale unless at or after since_ns */
	__u32 switches;
	__u16 kernel_state; /* at switch-out */
	__u8 state;
	__u8 flags;
	__u64 burst_ns[RAW_BURST_PARTS]; /* see burst.h */
	__u32 histogram[RAW_HISTOGRAM_BUCKETS];
	__u64 lost_weight[3];
};

enum raw_user_stack {
	RAW_USER_NONE, /* a kernel thread, a task outside the target, or one between two programs */
	RAW_USER_FRAMES,    /* unwound to the end: the addresses follow */
	RAW_USER_COPIED,    /* a raw_copy follows, and the bytes are in the ring of stacks */
	RAW_USER_REGISTERS, /* a raw_copy follows, and the bytes are still in the thread */
	RAW_USER_AS_BEFORE, /* both stacks are those of the thread's last RAW_USER_FRAMES wait */
	RAW_USER_32_BIT,
	RAW_USER_LOST,
};

/* Without --stack-size, a stack is copied up to a generous size if it is known where it ends. If
 * not, most of what a copy takes in is other memory. */
static inline __u32 raw_stack_limit(__u32 stack_bytes)
{
	return stack_bytes ?: 1 << 20;
}

static inline __u32 raw_stack_guess(__u32 stack_bytes)
{
	return stack_bytes ?: 64 << 10;
}

/* The part of one stack that is in use. */
struct raw_piece {
	__u64 address;
	__u32 size;
	__u32 distance; /* of its start, from the end of the recorder's buffer */
};

struct raw_stack {
	__u64 low, high;
	__u64 saved_sp; /* where the thread left it */
};

/* See goroutine.h. Zero for what there is not. */
struct raw_go_stacks {
	__u64 m;
	struct raw_stack system, goroutine;
	__u64 saved_pc, saved_link; /* the goroutine's */
};

struct raw_copy {
	__u64 pc;
	__u64 registers[RAW_REGISTERS]; /* by DWARF number */
	struct raw_piece pieces[RAW_PIECES_MAX];
	struct raw_go_stacks go;
	__u64 thread_pointer;
	__u64 trampoline;
	__u32 chunks;
	__u8 piece_count, return_count;
	__u8 has_code, may_run_go;
	__u8 code[RAW_CODE_BYTES]; /* with the pc in the middle; generated code is in no file */
	__u64 returns[RAW_RETURNS_MAX];
};

/* Programs that can interrupt one another build their records in different places. */
enum raw_context {
	RAW_IN_SWITCH,
	RAW_IN_WAKE,
	RAW_IN_SAMPLE,
	RAW_IN_ITERATOR,
	RAW_CONTEXTS
};

/* One page, or less, of a copied stack. */
struct raw_chunk {
	__u64 time_ns;  /* with the context, names the event that it belongs to */
	__u32 distance; /* from the end of the recorder's buffer */
	__u16 size;
	__u8 context;
	__u8 is_absent; /* it could not be read, and no bytes follow */
	/* Half of a large stack is zeros. A bit for each word says whether it is in `bytes`. */
	__u64 nonzero[RAW_PAGE / 8 / 64];
	__u8 bytes[RAW_PAGE];
};

/* What a system call waits on. The recorder fills the table, since it knows the numbers. */
enum raw_subject {
	RAW_SUBJECT_NONE,
	RAW_SUBJECT_FD,
	RAW_SUBJECT_FLOCK, /* these two have a descriptor too */
	RAW_SUBJECT_FCNTL,
	RAW_SUBJECT_POLL,
	RAW_SUBJECT_FUTEX
};

struct raw_syscall {
	__s64 number; /* negative outside one */
	__u64 arguments[4];
};

enum raw_origin {
	RAW_ORIGIN_UNKNOWN,
	RAW_LISTENING,
	RAW_ACCEPTED,
	RAW_CONNECTED
};

struct raw_lock_holder {
	__u32 pid, tid; /* each 0 if it is not known */
};

struct raw_object {
	__u64 inode;
	union {
		__u64 peer_inode;
		__u64 futex_page; /* its index in the shared memory */
		struct raw_lock_holder lock_holder;
	};
	__u16 mode;
	__u16 family, protocol;
	__u16 local_port, remote_port;
	__u16 name_size;
	__u16 name_is_cut;
	__u8 origin;
	__u8 is_shared_futex;
	__u8 was_refused; /* the call is not on this file, but follows a try for its lock */
	__u8 local_address[16], remote_address[16];
	/* A file's path from its last component up, each with its NUL, or a Unix socket's name. */
	char name[RAW_OBJECT_MAX];
};

/* Where a process's arguments lie. A title may reach further. */
struct raw_arguments {
	__u64 address;
	__u16 size, reach;
} __attribute__((packed, aligned(4)));

/* A RAW_TITLE has the bytes of raw_arguments, and its main thread's comm. A RAW_CGROUP has the path
 * of the one that throttles the thread, as a raw_object has a file's. */
struct raw_text {
	struct raw_header header;
	__u64 quota_ns, period_ns;
	__u16 size, arguments_size;
	__u32 is_cut;
	char text[RAW_TEXT_MAX];
};

struct raw_wait {
	__u64 blocked_ns, runnable_ns;
	__u64 weight_ns;
	__u64 totals_ns[3]; /* at its end */
	__u32 holder_serial, holder_pid, holder_tid;
	__u16 kernel_state;
	__u16 flags;
	char holder_comm[16];
	struct raw_runtime_lock runtime_lock;
};

/* In the header is the task that the wake-up ran in. */
struct raw_wake {
	__u32 woken_serial;
	__u32 is_sample; /* the wait is under the threshold */
};

struct raw_sample {
	__u64 period;
	__u64 burst_part; /* from 1; 0 for none */
	/* Plus the CPU's values at the overflow, these are the thread's own. */
	__u64 counter_offsets[RAW_COUNTER_VALUES];
};

/* What a pass of --sample-only has to say of a thread. */
enum raw_news {
	RAW_WAIT_ENDED = 1,
	RAW_WAIT_BEGAN = 2,
	RAW_LEFT_TARGET = 4
};

/* Of a wait that a pass had met. */
struct raw_wait_end {
	__u64 time_ns, runnable_ns;
	__u64 is_exact; /* else it lasted at least until then */
};

/* A call of a --span function that has not returned. */
struct raw_call {
	__u64 start_ns; /* 0 for none */
	__u64 totals_ns[3];
	__u64 sp, return_address;
	__u64 function;
};

/* The functions past the 63rd share one. */
static inline __u64 raw_function_bit(__u64 function)
{
	return 1ULL << (function < 63 ? function : 63);
}

/* What a probe's cookie says, above the function's number. */
enum raw_probe {
	RAW_PROBE_FUNCTION = 0xffff,
	RAW_PROBE_LOOPS = 1 << 16,       /* a call may pass its entry again */
	RAW_PROBE_AFTER_RETURN = 1 << 17 /* else it is on the return instruction */
};

/* Followed by kernel frames, the user stack, managed frames and the object, each as long as it
 * needs to be. */
struct raw_event {
	struct raw_header header;
	union {
		struct raw_wait wait;
		struct raw_wake wake;
		struct raw_sample sample;
		struct {
			struct raw_call open_call; /* the outermost */
			__u64 trampoline;          /* of return probes */
			__u32 described;           /* the open wait is new, and its stacks follow */
			struct raw_arguments arguments;
			/* Only from a pass. So much of the stack and the title follow the event. */
			struct raw_wait_end wait_end;
			__u16 news, stack_size, title_size;
		} status;
	};
	struct raw_syscall syscall;
	__u64 digest; /* of a wait's addresses, if it has them all; else 0 */
	__u8 context;
	__u8 user_stack;
	__u16 kernel_words, user_words, managed_count, object_words;
};

/* Of the three parts before the object. */
static inline __u64 raw_stack_words(const struct raw_event *event)
{
	return event->kernel_words + event->user_words +
	       event->managed_count * (sizeof(struct raw_managed_frame) / 8);
}

static inline __u64 raw_whole_words(__u64 size)
{
	return (size + 7) & -8ULL;
}

/* Of a managed function, right before the first event that has it. */
struct raw_description {
	struct raw_header header;
	struct raw_managed_frame frame;
	__u64 size;
	__u8 bytes[RAW_DESCRIPTION_MAX];
};

/* The iterator writes this, then the raw_event, which has the header. */
struct raw_status {
	struct raw_account account; /* at the cut */
};

/* What the iterator writes when it is only asked who has run since. */
struct raw_recheck {
	__u64 since_ns;
	__u32 serial;
	__u32 state;
};

/* Also of an exec. */
struct raw_birth {
	struct raw_header header;
	__u64 parent_pid;
	__u64 unreturned; /* the call that an exec ended, as a raw_function_bit() */
};

struct raw_exit {
	struct raw_header header;
	struct raw_account last;
	struct raw_account at_cut;
	__u64 cut_ns; /* that at_cut is for */
	__u32 died;
	__u32 leaves_others; /* it led a process that runs on */
	__u64 unreturned;    /* the call that it died in, as a raw_function_bit() */
	struct raw_wait_end wait_end;
};

struct raw_span {
	struct raw_header header;
	__u64 spent_ns[3];
	__u32 function;
	__u16 depth;
	__u16 is_missed;  /* it had been taken for abandoned, so nothing else is known */
	__u64 unreturned; /* raw_function_bit()s of abandoned calls. If any, it says only that */
};

#define RAW_WHOLE_PERIOD (1LL << 48)

/* Written by the recorder while the programs run, and only read by the hooks. */
struct raw_control {
	/* The checkpoint's instant. A thread that switches later first saves its account. */
	__u64 cut_ns;
	__u64 threshold_ns;
	__u64 short_wait_period_ns;
	__u64 short_wait_rate; /* the part of RAW_WHOLE_PERIOD that a nanosecond is */
	__u64 hrtimer_wakeup;  /* the function's address */
	__u64 cgroup_id;       /* changes when the cgroup is removed and made again */
	__u64 clock_period_ns; /* 0 if the samples show their own period */
	__u32 times_bursts;
	__u32 sample_stride; /* one on-CPU sample in this many is kept */
	__u32 wait_stride;   /* likewise, of the waits that a pass meets */
	__u32 hooks_are_on;  /* with --sample-only: those on switches, for a while */
	__u32 emitting;
	__u32 launched_pid;
	__u32 has_runtimes;      /* the map of runtimes has had an entry */
	__u32 description_round; /* changes when the recorder has dropped the descriptions */
	__u32 rechecking;        /* the iterator writes raw_recheck records */
	__u32 describing_again;  /* it also describes the waits that it has described before */
} __attribute__((aligned(64)));

enum raw_target {
	RAW_TARGET_THREAD = 1,
	RAW_TARGET_PROCESS = 2
};

/* Fixed at load time, so that the verifier removes what is not used. */
struct raw_options {
	__u32 own_pid;
	__u32 stack_bytes;   /* 0 unless the user chose */
	__u32 counter_count; /* 0 unless the group has members */
	__u8 everything;     /* in scope, rather than the tasks in the map of targets */
	__u8 some_cpus, in_cgroup;
	__u8 inherit;
	__u8 measure_self;
	__u8 has_spans;
	__u8 sample_only;
	__u8 copies_in_iterator; /* the kernel offers bpf_copy_from_user_task */
	__u8 can_call_walkers;
	__u8 reads_counter_times; /* the kernel offers bpf_perf_event_read_value */
	__u8 subjects[RAW_SYSCALLS];
	__u64 cpus[RAW_CPUS_MAX / 64];
};

enum raw_program {
	RAW_PROGRAM_SWITCH,
	RAW_PROGRAM_WAKING,
	RAW_PROGRAM_RESUME,
	RAW_PROGRAM_TIMER,
	RAW_PROGRAM_SAMPLE,
	RAW_PROGRAM_LIFECYCLE,
	RAW_PROGRAM_SPAN,
	RAW_PROGRAM_SOCKET,
	RAW_PROGRAM_GOROUTINE,
	RAW_PROGRAM_FILE_LOCK,
	RAW_PROGRAMS
};

/* One run in this many is timed. A prime, so that it does not fall in step with the target. */
enum {
	RAW_TIMING_STRIDE = 61
};

enum raw_loss {
	RAW_LOST_RING_FULL,
	RAW_LOST_NO_RING, /* the CPU was plugged in, and has none yet */
	RAW_LOST_MAP_FULL,
	RAW_LOST_STORAGE,
	RAW_LOST_SKIPPED,
	RAW_LOSSES
};

/* The samples that were taken of the target, and the time that their stacks took. */
struct raw_sampling {
	__u64 samples, sample_ns;
	__u64 short_waits, short_wait_ns, waker_ns;
};

struct raw_cpu {
	__u32 resume_work; /* left by the switch for the resumed task */
	__u32 runs_since_timed[RAW_PROGRAMS];
	__u64 emitting_ns; /* the end of the wait that is on its way to the ring, or 0 */
	__u64 arrived;     /* the task that the target's last switch here went to */
	__u64 timer_wakes; /* the task that the running timer is about to wake */
	__u64 timed_runs[RAW_PROGRAMS], timed_ns[RAW_PROGRAMS];
	__u64 ordinary_ns[RAW_PROGRAMS]; /* the same, with little for the runs that took a stack */
	__u64 lost[RAW_LOSSES];
	struct raw_sampling sampling;
};

enum {
	RAW_FILTER_BITS = 12
};

/* In a map's filter. The verifier lets a pointer be negated, and then takes it for a number. */
static inline __u64 raw_filter_slot(__u64 negated_key)
{
	return negated_key * RAW_GOLDEN >> (64 - RAW_FILTER_BITS);
}

/* How to step out of a frame; see stacks/unwind_stack.h. */
enum raw_rule_kind {
	RAW_RULE_NONE,
	RAW_RULE_FROM_SP,
	RAW_RULE_FROM_FP,
	RAW_RULE_OUTERMOST
};

union raw_rule {
	struct {
		__s32 cfa_offset_and_kind; /* offset * 4 + kind */
		__s16 return_offset, fp_offset;
	};
	__u64 bits;
};

/* The recorder writes these without a lock. `check` mixes the key with the rule, so an entry that
 * is read half-written matches nothing. */
struct raw_rule_entry {
	__u64 check, rule;
};

enum {
	RAW_RULE_BUCKET_BITS = 15,
	RAW_RULE_WAYS = 4
};

struct raw_rule_bucket {
	struct raw_rule_entry ways[RAW_RULE_WAYS];
};

static inline __u32 raw_rule_bucket_of(__u64 key)
{
	return key * RAW_GOLDEN >> (64 - RAW_RULE_BUCKET_BITS);
}

static inline __u64 raw_rule_check(__u64 key, __u64 rule)
{
	return key ^ rule * RAW_GOLDEN;
}
