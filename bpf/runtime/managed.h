/* What every runtime's walker has to work with. A walker runs in the current task, after its native
 * stack has been unwound or copied. */
#pragma once

#include "stack_window.h"

static __always_inline const struct raw_runtime *runtime_of(const struct raw_identity *task)
{
	return bpf_map_lookup_elem(&runtimes, &task->space)
		       ?: bpf_map_lookup_elem(&runtimes, &task->family);
}

static __always_inline const void *managed_layout(struct scratch *scratch)
{
	return scratch->managed.runtime.layout;
}

/* For what a bpf_loop() carries from step to step. */
static __always_inline void *walker_state(struct scratch *scratch)
{
	return scratch->managed.walker_state;
}

/* 0 if the stack was copied. */
static __always_inline __u32 native_count(const struct scratch *scratch)
{
	return scratch->event.user_stack == RAW_USER_FRAMES ? scratch->event.user_words : 0;
}

static __always_inline __u64 native_address(struct scratch *scratch, __u64 index)
{
	return user_payload(scratch)[at_most(index, RAW_USER_FRAMES_MAX - 1)];
}

/* The next frame's is this one's CFA. */
static __always_inline __u64 native_sp(const struct scratch *scratch, __u64 index)
{
	__u64 outermost = scratch->unwinding.sp;

	return outermost -
	       (__u32)(outermost - scratch->low_sps[at_most(index, RAW_USER_FRAMES_MAX - 1)]);
}

static __always_inline struct raw_managed_frame *managed_frame(struct scratch *scratch, __u64 index)
{
	__u64 *end =
		&user_payload(scratch)[at_most(scratch->event.user_words, RAW_USER_FRAMES_MAX)];

	return (struct raw_managed_frame *)end + at_most(index, RAW_MANAGED_FRAMES_MAX - 1);
}

/* Innermost first. False when there is no room for more. */
static __always_inline bool add_managed_frame(struct scratch *scratch, __u64 code, __u32 position,
					      __u32 check, __u64 place)
{
	__u32 index = scratch->event.managed_count;
	bool has_room = index < RAW_MANAGED_FRAMES_MAX - 1;

	*managed_frame(scratch, index) =
		has_room ? (struct raw_managed_frame){ .code = code,
						       .position = position,
						       .check = check,
						       .place = place }
			 : (struct raw_managed_frame){ .position = RAW_CODE_CUT };
	scratch->event.managed_count = at_most(index + 1, RAW_MANAGED_FRAMES_MAX);
	return has_room;
}

/* The frame that a description is wanted of, and where that goes. */
static __always_inline const struct raw_managed_frame *frame_to_describe(struct scratch *scratch)
{
	return &scratch->managed.description.frame;
}

static __always_inline void *description_bytes(struct scratch *scratch)
{
	return scratch->managed.description.bytes;
}

/* For code that the recorder runs too, which has a read_user() of its own. */
static __always_inline bool read_user(void *unused, void *bytes, __u32 size, __u64 address)
{
	return !bpf_probe_read_user(bytes, size, (void *)address);
}
