#include "store/record.h"

const char *state_name(enum state state)
{
	static const char *const names[STATE_COUNT] = { "on-cpu", "runnable", "blocked" };

	return names[state];
}

const char *sleep_kind_name(enum sleep_kind kind)
{
	static const char *const names[SLEEP_KIND_COUNT] = {
		"", "interruptible", "uninterruptible", "idle-uninterruptible", "stopped",
	};

	return names[kind];
}

const char *reason_name(enum reason reason)
{
	static const char *const names[REASON_COUNT] = {
		[REASON_NONE] = "",
		[REASON_OTHER] = "other",
		[REASON_FUTEX] = "futex",
		[REASON_KERNEL_LOCK] = "kernel lock",
		[REASON_SLEEP] = "sleep",
		[REASON_POLL] = "poll",
		[REASON_PIPE] = "pipe",
		[REASON_SOCKET] = "socket",
		[REASON_DISK_READ] = "disk read",
		[REASON_DISK_WRITE] = "disk write",
		[REASON_DISK_SYNC] = "disk sync",
		[REASON_PAGE_FAULT] = "page fault",
		[REASON_CHILD] = "child",
		[REASON_STOPPED] = "stopped",
		[REASON_SIGNAL] = "signal",
		[REASON_TERMINAL] = "terminal",
		[REASON_EVENT] = "event",
		[REASON_FILE_LOCK] = "file lock",
		[REASON_SEMAPHORE] = "semaphore",
		[REASON_ACCEPT] = "socket accept",
		[REASON_KERNEL_IDLE] = "kernel idle",
		[REASON_RUN_QUEUE] = "run queue",
		[REASON_PREEMPTED] = "preempted",
		[REASON_THROTTLED] = "cgroup throttled",
		[REASON_MUTEX] = "mutex",
		[REASON_CHANNEL] = "channel",
		[REASON_SELECT] = "select",
		[REASON_NETWORK] = "network",
		[REASON_CONDITION] = "condition",
		[REASON_WAIT_GROUP] = "wait group",
		[REASON_GC] = "garbage collection",
	};

	return names[reason];
}

const char *waker_kind_name(enum waker_kind kind)
{
	static const char *const names[WAKER_KIND_COUNT] = {
		"unknown", "thread", "timer", "irq", "softirq",
	};

	return names[kind];
}

const char *task_kind_name(enum task_kind kind)
{
	static const char *const names[TASK_KIND_COUNT] = { "", "goroutine", "async" };

	return names[kind];
}

const char *loss_name(enum loss loss)
{
	static const char *const names[LOSS_COUNT] = {
		"ring_full", "map_full",      "storage_failed", "program_skipped",
		"throttled", "unwind_failed", "inconsistent",   "helper_failed",
	};

	return names[loss];
}

const char *request_role_name(enum request_role role)
{
	return role == REQUEST_SERVED ? "served" : "made";
}

const char *request_outcome_name(enum request_outcome outcome)
{
	static const char *const names[REQUEST_OUTCOME_COUNT] = { "answered", "open", "abandoned" };

	return names[outcome];
}
