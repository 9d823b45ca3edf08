/* A child process that runs our functions on request, so that one which hangs or crashes takes
 * only that process with it. It holds none of our descriptors. For one thread to use. */
#pragma once

#include "stacks/helper/message.h"

struct helper;

/* Runs in the helper. `fd` is the one sent with the request, or -1, and is closed afterwards. */
typedef void helper_job(struct bytes request, int fd, struct message *reply);

/* A fork of this process, which keeps the right to read other users' files and memory. */
struct helper *helper_create_trusted(void);
/* A fresh copy of this program, inside sandbox_enter(). Its replies are not to be trusted. */
struct helper *helper_create_sandboxed(uint64_t memory_limit);
/* Kills it. Accepts NULL, which the two above give if no process is to be had. */
void helper_destroy(struct helper *helper);

struct helper_call {
	helper_job *job;
	struct bytes request;
	int fd; /* borrowed, or -1 */
	/* How long it may be blocked without a break; 0 for as long as a slow disk may take. */
	uint64_t patience_ns;
	/* How long it may be on a CPU or blocked. Waiting for a CPU says nothing about the job. */
	uint64_t limit_ns;
	/* Answers helper_ask() with a descriptor, which is taken over, or -1. May be NULL. */
	int (*answer)(void *context, struct bytes question);
	void *context;
	uint64_t spent_ns; /* set by the call */
};

enum helper_outcome {
	HELPER_REPLIED,
	HELPER_ENDED, /* crashed, killed, out of memory, or talking nonsense */
	HELPER_STALLED,
	HELPER_TOO_SLOW
};

/* Without a reply, the helper is good only for helper_late_reply() and helper_destroy(). */
enum helper_outcome helper_call(struct helper *helper, struct helper_call *call,
				struct message *reply);
/* HELPER_STALLED, at once, while a trusted helper is still at the call that was given up. */
enum helper_outcome helper_late_reply(struct helper *helper, struct message *reply);

/* For a job: asks the caller for a descriptor. */
int helper_ask(struct bytes question);
/* Closing a file can block, as on FUSE, so an open one travels inside a socket. */
int helper_wrap_file(int fd);
int helper_unwrap_file(int wrapped_fd);

/* A function's address in a form that holds in every copy of this program, and back. */
uint64_t helper_function_number(const void *function);
void *helper_function(uint64_t number);

/* Of all helpers so far. Those who make the calls count the failures. */
struct helper_usage {
	uint64_t cpu_ns, peak_memory_bytes, failures;
};

struct helper_usage helpers_usage(void);
/* The CPU time of this thread and of the calls that it has made. */
uint64_t cpu_with_helpers_ns(void);
void helpers_count_failure(void);
/* We wait for them, so they must not be less urgent than we are. */
void helpers_follow_priority(void);
