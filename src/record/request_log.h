/* Turns what the hooks collect of requests, accept queues and stalls into records. */
#pragma once

#include "record/bpf/request_hooks.h"
#include "record/threads/thread_table.h"

struct request_log {
	struct request_hooks hooks;
	struct thread_table *threads;
	struct feed *feed;
	/* Until the checkpoint, when their threads are known. */
	VEC(struct raw_request) requests;
	VEC(struct raw_stall) stalls;
};

void request_log_init(struct request_log *log, struct offcpu_bpf *skeleton,
		      struct thread_table *threads);
void request_log_deinit(struct request_log *log);

/* A kernel that refuses the hooks costs only a note. */
void request_log_attach(struct request_log *log);

/* Often enough that the kernel's queues do not fill. */
void request_log_drain(struct request_log *log);

/* After the checkpoint's threads have been entered. */
MUST_CHECK struct error *request_log_checkpoint(struct request_log *log, uint64_t cut_ns,
						bool is_last);
