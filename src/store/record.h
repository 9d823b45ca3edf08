/* What a recording says, record by record. docs/format.md describes the bytes.
 *
 * Order: INFO; an EVENT for each perf event; the threads and mappings that exist, each thread with
 * a PROGRESS; a CHECKPOINT at info.start_ns. Then runs of records, each closed by a CHECKPOINT and
 * holding what ended before that instant. END follows the last. The file's window reaches from its
 * first checkpoint to its last; what follows the last one in a file cut short is ignored.
 *
 * Time adds up through anchors: THREAD, PROGRESS, WAIT and THREAD_END give a thread's running
 * totals at an instant. Its anchors never go back in time, no total ever falls, and between two
 * anchors the three totals together grow by exactly the time that passed. Times are true
 * CLOCK_MONOTONIC times and may precede the window, so readers clip.
 *
 * The numbers of every enum here are on disk: only ever append. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "store/catalog.h"
#include "store/latency.h"

enum state {
	STATE_ON_CPU,
	STATE_RUNNABLE,
	STATE_BLOCKED,
	STATE_COUNT
};

/* The kernel's state of a blocked thread. */
enum sleep_kind {
	SLEEP_NONE,
	SLEEP_INTERRUPTIBLE,   /* S */
	SLEEP_UNINTERRUPTIBLE, /* D */
	SLEEP_IDLE,            /* I */
	SLEEP_STOPPED,         /* T, t */
	SLEEP_KIND_COUNT
};

enum reason {
	REASON_NONE,
	REASON_OTHER,
	REASON_FUTEX,
	REASON_KERNEL_LOCK,
	REASON_SLEEP,
	REASON_POLL,
	REASON_PIPE,
	REASON_SOCKET,
	REASON_DISK_READ,
	REASON_DISK_WRITE,
	REASON_DISK_SYNC,
	REASON_PAGE_FAULT,
	REASON_CHILD,
	REASON_STOPPED,
	REASON_SIGNAL,
	REASON_TERMINAL,
	REASON_EVENT, /* eventfd, timerfd, signalfd, inotify */
	REASON_FILE_LOCK,
	REASON_SEMAPHORE, /* System V */
	REASON_ACCEPT,
	REASON_KERNEL_IDLE, /* a kernel thread without work */
	/* Of runnable time. */
	REASON_RUN_QUEUE, /* woken or newborn, and waiting for a CPU */
	REASON_PREEMPTED,
	REASON_THROTTLED,
	/* Of tasks that are not threads. */
	REASON_MUTEX,
	REASON_CHANNEL,
	REASON_SELECT,
	REASON_NETWORK,
	REASON_CONDITION,
	REASON_WAIT_GROUP,
	REASON_GC,
	REASON_COUNT
};

enum waker_kind {
	WAKER_UNKNOWN,
	WAKER_THREAD,
	WAKER_TIMER,
	WAKER_IRQ,
	WAKER_SOFTIRQ,
	WAKER_KIND_COUNT
};

enum loss {
	LOSS_RING_FULL,
	LOSS_MAP_FULL,
	LOSS_STORAGE_FAILED,
	LOSS_PROGRAM_SKIPPED,
	LOSS_THROTTLED,
	LOSS_UNWIND_FAILED,
	LOSS_INCONSISTENT, /* the sink left out a record that contradicted earlier ones */
	LOSS_HELPER_FAILED,
	LOSS_COUNT
};

enum {
	COUNTERS_MAX = 8,
	/* Bucket 0 counts waits under 2^10 ns, bucket i those under 2^(10+i), the last the rest. */
	HISTOGRAM_BUCKETS = 26,
	/* A burst is the running from the end of a sleep to the next switch. Its parts end after
	 * 2^14, 2^16, 2^18 and 2^20 ns. */
	BURST_PARTS = 4,
};

/* Numbers a thread for a whole recording, rotated files included, whatever becomes of its tid.
 * From 1, never reused, and not dense. */
typedef uint32_t thread_id;

struct totals {
	uint64_t ns[STATE_COUNT];
};

/* Some task, recorded or not. All zero for none. */
struct task {
	thread_id thread; /* 0 if it is outside the target */
	uint32_t pid, tid;
	string_id comm;
	string_id label; /* as in a LABEL */
};

struct waker {
	struct task task; /* only for WAKER_THREAD */
	stack_id stack;   /* kernel frames only, unless task.thread is set */
	string_id source; /* "network", "block", ... for interrupts; "loopback" for a local peer */
	uint8_t kind;     /* enum waker_kind */
};

/* What a thread was waiting for. */
struct cause {
	stack_id stack; /* 0 if it was lost */
	object_id object;
	object_id holder;     /* the process that holds the file lock */
	object_id cgroup;     /* whose CPU quota had run out */
	uint8_t reason;       /* of the blocked part; REASON_NONE if there is none */
	uint8_t queue_reason; /* of the runnable part */
	uint8_t sleep_kind;
	bool timed; /* a futex wait with a timeout, or a sleep before a file lock is tried again */
};

struct record_info {
	uint64_t recording_id; /* random; the files of one series share it */
	uint64_t start_ns, start_unix_ns;
	uint64_t threshold_ns;
	uint64_t skew_ns; /* from enabling the first perf event to the last */
	int32_t utc_offset_s;
	uint32_t cpu_count;
	string_id host, kernel, architecture, version, command_line, target;
	string_id sampling_event;
	bool weight_is_ns;                /* an on-CPU sample's weight is a time */
	uint32_t counter_count;           /* 0 without -e */
	string_id counters[COUNTERS_MAX]; /* the leader first */
	bool launched; /* the target is a command that the recorder started: the first thread */
	uint32_t budget_ppm;   /* in millionths; 0 if the sampling rates were fixed */
	uint64_t interrupt_ns; /* of an on-CPU sample, as measured at the start */
	bool sample_only;      /* waits are only sampled, but where a DETAIL says otherwise */
};

struct record_event {
	string_id name, pmu, cpus;
	string_id leader;   /* 0 unless it is a member of a group */
	uint32_t attr_size; /* at most sizeof(attr) */
	uint8_t attr[256];  /* struct perf_event_attr as opened */
};

enum thread_change {
	THREAD_FOUND, /* existed already, or came (back) into the target's CPUs or cgroup */
	THREAD_FORKED,
	THREAD_EXECED,
	THREAD_RENAMED,
	THREAD_MOVED, /* to another cgroup */
	THREAD_CHANGE_COUNT
};

/* A task that a runtime schedules is recorded as a thread is, with a thread_id, anchors, waits and
 * wakers. Its time overlaps that of the threads that run it, so it is not thread time. */
enum task_kind {
	TASK_THREAD,
	TASK_GOROUTINE,
	TASK_ASYNC,
	TASK_KIND_COUNT
};

/* Precedes the thread's other records. With FOUND and FORKED it is the first anchor, also of a
 * thread that returns after a THREAD_END; otherwise only ids and names count. A launched command
 * is FOUND at its exec. */
struct record_thread {
	thread_id thread, parent;
	uint64_t time_ns;
	struct totals totals;
	uint32_t pid, tid;             /* in the recorder's PID namespace */
	uint32_t inner_pid, inner_tid; /* in the thread's own */
	string_id comm;
	uint8_t change;
	bool kernel_thread;
	uint8_t task_kind;
	uint64_t task_number; /* unless it is a thread: its runtime's number for it. Its tid is 0 */
	string_id cgroup;     /* a thread's path in the v2 hierarchy, if that is known */
};

/* The script or the title of the thread's process, for the records that follow. Like a new name, it
 * precedes the wait that it was found to hold for. */
struct record_label {
	thread_id thread;
	string_id label;
};

/* Increases since the thread's previous PROGRESS or THREAD_END. */
struct tally {
	uint64_t switches;
	/* Weight of the samples, and duration of the waits, that never reached the recorder. That
	 * share of the time between timeline waits has no stack. */
	uint64_t lost_weight[STATE_COUNT];
	uint32_t histogram[HISTOGRAM_BUCKETS]; /* of all waits that ended, short or long */
	uint64_t burst_ns[BURST_PARTS];        /* 0 unless a clock samples all of the running */
};

/* A thread as the next CHECKPOINT found it.
 *
 * On a CPU: time_ns is the checkpoint's. Off it: time_ns is when its open wait began, and that
 * holds at later checkpoints too until the thread has another anchor. A WAIT with that start
 * replaces the open wait. Any other later anchor means that the wait ended unreported (it was
 * short, or lost) some time after the last checkpoint that saw it. */
struct record_progress {
	thread_id thread;
	uint64_t time_ns;
	struct totals totals;
	struct tally tally;
	uint8_t state;
	uint32_t cpu;
	uint64_t runnable_from_ns; /* for STATE_RUNNABLE; blocked before that */
	struct cause cause;
	/* For a wait on a glibc mutex or a file lock: its owner, read while this thread stayed
	 * blocked. The record is repeated when that changes. */
	thread_id lock_owner;
};

struct record_thread_end {
	thread_id thread;
	uint64_t time_ns;
	struct totals totals;
	struct tally tally;
	bool exited; /* else it left the target's CPUs or cgroup */
};

/* A wait at or over the threshold: blocked from start_ns, then runnable. Anchors at both ends. */
struct record_wait {
	thread_id thread;
	uint32_t cpu; /* where it ran again */
	uint64_t start_ns, blocked_ns, runnable_ns;
	struct totals totals; /* at start_ns */
	struct cause cause;
	struct waker waker;
	struct task cpu_holder; /* the last to run there before it; none if the CPU was idle */
	thread_id lock_owner;   /* cause.holder, if that is a recorded thread */
};

/* A shorter wait, picked with a probability proportional to its length. It stands for about
 * weight_ns of such waits, blocked and runnable in its own proportion. */
struct record_short_wait {
	thread_id thread;
	uint32_t cpu;
	uint64_t start_ns, blocked_ns, runnable_ns, weight_ns;
	struct cause cause;
	struct waker waker; /* known for only some */
	bool unfinished; /* it was seen from outside, so its length is only what it had by then */
};

struct record_sample {
	thread_id thread;
	uint32_t cpu;
	uint64_t time_ns;
	uint64_t weight; /* the period, in the sampling event's unit */
	stack_id stack;
	/* This thread's increases since its previous sample, scaled by enabled_ns / running_ns. */
	uint64_t counters[COUNTERS_MAX];
	uint64_t enabled_ns, running_ns;
	uint8_t burst_part; /* from 1; 0 for none */
};

/* A thread's calls lie within one another. Spans from the other sources may overlap. */
enum span_source {
	SPAN_CALL,  /* of a --span function */
	SPAN_STALL, /* of an event loop */
	SPAN_PAUSE, /* by a runtime */
	SPAN_SOURCE_COUNT
};

/* A finished piece of a thread's work. As an OPEN_SPAN: the outermost of its source that the thread
 * is in at the next CHECKPOINT, up to then. It is repeated at each one that finds it open. */
struct record_span {
	thread_id thread;
	string_id name;
	uint32_t depth; /* spans of its source that are open around it */
	uint64_t start_ns;
	struct totals spent; /* adds up to its duration */
	object_id object;    /* that it is about, if any */
	uint8_t source;
};

/* A runtime stopped all threads of a process that ran the program's code. */
struct record_pause {
	uint64_t start_ns, duration_ns;
	uint32_t pid;
	thread_id thread;    /* the runtime's own, which did the work */
	thread_id requester; /* that asked for it; 0 if the runtime did, or if it is not known */
	stack_id stack;      /* the requester's */
	string_id operation; /* in the runtime's words: "G1CollectFull" */
	string_id cause;     /* of a collection, likewise: "System.gc()". May be 0 */
	uint8_t runtime;
	bool collects_garbage;
};

enum request_role {
	REQUEST_SERVED, /* on a connection that this side accepted */
	REQUEST_MADE,
	REQUEST_ROLE_COUNT
};

enum request_outcome {
	REQUEST_ANSWERED,
	REQUEST_OPEN,      /* at the next CHECKPOINT, and repeated at each one that finds it so */
	REQUEST_ABANDONED, /* the connection ended first */
	REQUEST_OUTCOME_COUNT
};

/* One process's requests to one endpoint. */
struct request_group {
	object_id endpoint; /* the listening side: only a local address, or a name */
	uint32_t pid;
	uint8_t role;
};

/* A request that was picked for the timeline. A served one runs from the arrival of its data to the
 * last write of the answer, and a made one from its first write to the last read of the answer. */
struct record_request_event {
	struct request_group group;
	object_id socket;
	/* Served: who read it and who answered. Made: who sent it and who read the answer. */
	thread_id first_thread, last_thread;
	uint32_t weight; /* how many of about its length it stands for */
	uint64_t start_ns, duration_ns;
	/* For which data lay unread. Served: from the start. Made: from first_answer_ns. */
	uint64_t queue_ns;
	uint64_t first_answer_ns; /* from the start; 0 without an answer */
	uint8_t outcome;
	bool in_accept_queue; /* its data came before the connection was accepted */
	bool first_turn;      /* of a new connection, so it may be a handshake */
};

struct request_counts {
	/* Of the answered ones. accept_queue_ns is the part of queue_ns of those in_accept_queue.
	 */
	uint64_t answered, total_ns, max_ns, queue_ns, accept_queue_ns, first_turns;
	uint64_t abandoned;
	/* Signs that the connections do not take turns: requests and answers that came in parts
	 * with a pause between, answers that met more data from the asker, and messages that kept
	 * going one way. */
	uint64_t split_requests, split_answers, overlapped, streamed;
};

/* Of all that were found to be over since the previous checkpoint. */
struct record_request_counts {
	struct request_group group;
	struct request_counts counts;
};

/* A part of the histogram of those that were answered. */
struct record_latencies {
	struct request_group group;
	uint32_t first_bucket;
	uint32_t counts[LATENCY_BUCKETS_A_RECORD];
};

/* An accept queue, in connections. Left out while nothing happens there. */
struct record_listener {
	object_id endpoint;
	uint32_t length, limit; /* at the next CHECKPOINT */
	uint32_t peak, drops;   /* since the previous one */
};

/* Sampled waits of a process's tasks: between them they waited here for about weight_ns, during
 * a time that lies between two checkpoints. */
struct record_task_waits {
	uint32_t pid;
	string_id comm;
	uint64_t start_ns, duration_ns, weight_ns;
	uint64_t task_number; /* 0 if there were several */
	struct cause cause;
	uint8_t task_kind;
	bool dormant; /* they have not run since the recording began */
};

struct record_mapping {
	uint32_t pid;
	module_id module;
	uint64_t time_ns, start, size, file_offset;
};

/* A name learnt after the frame was written, from a perf map that came late. */
struct record_frame_name {
	frame_id frame;
	string_id name;
};

/* The threshold and the sampling rates from here on. */
struct record_detail {
	uint64_t time_ns, threshold_ns, short_wait_period_ns;
	uint64_t sample_period_ns; /* on average; 0 with -c */
	/* No hook sees the waits. Passes over all threads do, short_wait_period_ns apart. */
	bool sample_only;
};

struct record_throttle {
	uint64_t time_ns;
	uint32_t cpu;
	bool throttled;
};

/* Advice for the reader, such as a JIT runtime without its perf map. */
struct record_note {
	string_id text;
};

/* Increases since the previous checkpoint. Absent with --no-overhead. */
struct record_program_cost {
	string_id name;
	uint64_t runs, ns;
};

struct record_overhead {
	uint64_t wakeups, ring_bytes, recorder_cpu_ns; /* increases */
	uint64_t peak_memory_bytes;
	uint64_t target_ns; /* an increase too: what hooks and interrupts took from the target */
};

struct record_checkpoint {
	uint64_t time_ns, unix_ns;
	uint64_t lost[LOSS_COUNT]; /* increases */
};

struct record_end {
	uint64_t skew_ns; /* from disabling the first perf event to the last */
};

enum record_type {
	RECORD_INFO,
	RECORD_EVENT,
	RECORD_THREAD,
	RECORD_PROGRESS,
	RECORD_THREAD_END,
	RECORD_WAIT,
	RECORD_SHORT_WAIT,
	RECORD_SAMPLE,
	RECORD_SPAN,
	RECORD_MAPPING,
	RECORD_FRAME_NAME,
	RECORD_DETAIL,
	RECORD_THROTTLE,
	RECORD_NOTE,
	RECORD_PROGRAM_COST,
	RECORD_OVERHEAD,
	RECORD_CHECKPOINT,
	RECORD_END,
	RECORD_OPEN_SPAN,
	RECORD_PAUSE,
	RECORD_REQUEST,
	RECORD_REQUEST_COUNTS,
	RECORD_LATENCIES,
	RECORD_LISTENER,
	RECORD_LABEL,
	RECORD_TASK_WAITS,
	RECORD_TYPE_COUNT
};

/* Only the member that `type` names is read or written. */
struct record {
	enum record_type type;
	union {
		struct record_info info;
		struct record_event event;
		struct record_thread thread;
		struct record_progress progress;
		struct record_thread_end thread_end;
		struct record_wait wait;
		struct record_short_wait short_wait;
		struct record_sample sample;
		struct record_span span;
		struct record_pause pause;
		struct record_request_event request;
		struct record_request_counts request_counts;
		struct record_latencies latencies;
		struct record_listener listener;
		struct record_task_waits task_waits;
		struct record_mapping mapping;
		struct record_frame_name frame_name;
		struct record_detail detail;
		struct record_throttle throttle;
		struct record_note note;
		struct record_program_cost program_cost;
		struct record_overhead overhead;
		struct record_checkpoint checkpoint;
		struct record_end end;
		struct record_label label;
	};
};

static inline uint64_t totals_sum(const struct totals *totals)
{
	return totals->ns[STATE_ON_CPU] + totals->ns[STATE_RUNNABLE] + totals->ns[STATE_BLOCKED];
}

static inline uint64_t record_wait_end_ns(const struct record_wait *wait)
{
	return wait->start_ns + wait->blocked_ns + wait->runnable_ns;
}

static inline struct totals record_wait_end_totals(const struct record_wait *wait)
{
	struct totals totals = wait->totals;

	totals.ns[STATE_BLOCKED] += wait->blocked_ns;
	totals.ns[STATE_RUNNABLE] += wait->runnable_ns;
	return totals;
}

/* The names that users see and scripts match. */
const char *state_name(enum state state);
const char *sleep_kind_name(enum sleep_kind kind);
const char *reason_name(enum reason reason);
const char *waker_kind_name(enum waker_kind kind);
const char *task_kind_name(enum task_kind kind);
const char *loss_name(enum loss loss);
const char *request_role_name(enum request_role role);
const char *request_outcome_name(enum request_outcome outcome);
