/* How a runtime's folder finds a process's managed frames and names them. Its walker in
 * bpf/runtime/ takes them at the event. All that is read from the process may be garbage. */
#pragma once

#include <linux/types.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "runtime/managed_records.h"
#include "runtime/traits.h"

/* A process's memory, as it was at some time after an event. It keeps the pages that were read. */
struct memory {
	bool (*read)(struct memory *memory, uint64_t address, void *bytes, size_t size);
	/* Optional. Reads up to a word again, and drops all pages if it has changed. */
	void (*refresh)(struct memory *memory, uint64_t address, size_t size);
	uint64_t event_ns;
	/* Optional. Pages are read at different times, so what was read since the last call may
	 * never have been there together. This reads it again, and drops all pages if it differs.
	 */
	bool (*confirm)(struct memory *memory);
};

/* A mapped file that runtime_info.modules matches. Addresses are the process's. */
struct runtime_file {
	const char *path;
	uint64_t code_start, code_end;
	struct memory *contents; /* as in the file, so the process may be gone, or not yet ready */
	/* 0 if there is none. `size` may be NULL. */
	uint64_t (*symbol)(const struct runtime_file *file, const char *name, uint64_t *size);
};

enum attach_result {
	ATTACH_DONE,
	ATTACH_NOT_HERE, /* the runtime is in some other file */
	ATTACH_LATER,    /* it has not started up yet */
	ATTACH_UNSUPPORTED
};

struct attachment {
	void *state; /* given to the other functions. Forked processes share it */
	struct raw_runtime walker;
	char note[200]; /* for the user, if unsupported */
};

struct native_frame {
	uint64_t address; /* less 1 if it is a return address */
	uint64_t sp, fp;
};

enum generated_step {
	GENERATED_ELSEWHERE, /* the code is not the runtime's */
	GENERATED_UNKNOWN,
	GENERATED_LEFT
};

/* A thread whose stack the recorder has unwound. */
struct managed_thread {
	uint64_t thread_pointer;
	const __u64 *registers; /* by DWARF number */
	const struct native_frame *frames;
	size_t frame_count;
	/* It waits still, so all its memory is as it was. If not, only its stack is, since reads of
	 * that come from the copy. */
	bool is_waiting;
};

/* What identifies a function, in the reader's own form. The walker sends it when it first meets the
 * function, which may be moved or freed, or its process gone, before the recorder could look. */
struct description {
	const void *bytes; /* aligned to 8 */
	size_t size;       /* 0 for none */
};

struct managed_location {
	const char *name, *file; /* last until the reader's next call. No name: it is unknown */
	uint32_t line;
	struct frame_traits traits; /* the runtime is filled in */
};

struct thread_key {
	uint64_t thread_pointer;
	uint32_t inner_tid;
};

enum {
	THREAD_NAME_SIZE = 256
};

/* See struct record_pause. */
struct runtime_pause {
	uint64_t start_ns, end_ns;
	uint32_t thread, requester; /* serials */
	char operation[48], cause[48];
	bool collects_garbage;
	bool requester_waits; /* still, so the end of its wait is yet to come */
};

struct runtime_reader {
	/* Set if it reads only x86-64: what the user is told on other machines. */
	const char *other_machine_note;
	enum attach_result (*attach)(const struct runtime_file *file, struct memory *memory,
				     struct attachment *attachment);
	void (*detach)(void *state);
	/* The walker's work, for a wait that has not ended, and for a copied stack that came
	 * without managed frames. Returns their count, up to RAW_MANAGED_FRAMES_MAX. */
	size_t (*walk)(void *state, struct memory *memory, const struct managed_thread *thread,
		       struct raw_managed_frame *frames);
	/* Optional. Makes the description that the walker has not sent, in RAW_DESCRIPTION_MAX
	 * bytes. Returns its size, or 0 if the frame's check fails. */
	size_t (*describe)(void *state, struct memory *memory,
			   const struct raw_managed_frame *frame, void *bytes);
	/* The frame's function, after those inlined into it, innermost first. Returns their count:
	 * 0 if its check fails. The answer is kept, by code, position and check. */
	size_t (*locate)(void *state, struct memory *memory, const struct raw_managed_frame *frame,
			 struct description description, struct managed_location *locations,
			 size_t capacity);
	/* Optional, for generated code without frame pointers. Moves to the caller, whose address
	 * is left as it was found. `registers` is NULL if the frame is in a call. */
	enum generated_step (*step_out)(void *state, struct memory *memory, const __u64 *registers,
					struct native_frame *frame);
	/* Optional. Names generated code that has no managed frames, and stays where it is.
	 * A name in square brackets stands for frames that are missing. */
	bool (*name_stub)(void *state, struct memory *memory, uint64_t address, char *name,
			  size_t size);
	/* Optional. Whether a native frame there has managed frames in it. */
	bool (*runs_frames)(void *state, uint64_t address);
	/* Optional. False if the thread has no name, none yet, or has ended. */
	bool (*thread_name)(void *state, struct memory *memory, struct thread_key thread,
			    char name[THREAD_NAME_SIZE]);
	/* Optional. The walker's raw_wait.runtime_lock, for a wait that has not ended. */
	struct raw_runtime_lock (*find_lock)(void *state, struct memory *memory,
					     uint64_t thread_pointer, uint64_t futex);
	/* One or the other. With false, the wait is only on its futex. */
	const char *lock_name;
	bool (*name_lock)(void *state, struct memory *memory, const struct raw_runtime_lock *lock,
			  char *name, size_t size);
	/* Optional. Takes a description of no function, which a thread sent about the runtime
	 * itself. Returns whether that showed the end of a pause. */
	bool (*find_pause)(void *state, struct memory *memory, uint32_t serial,
			   struct description description, struct runtime_pause *pause);
	/* Optional. Opens the names in its perf map that only repeat the managed frames. */
	const char *perf_map_prefix;
};
