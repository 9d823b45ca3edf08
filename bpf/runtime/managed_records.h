/* Managed frames, as a walker hands them to the recorder. A managed frame is a call of a function
 * that a runtime interprets or has compiled. Include the __uN types first. */
#pragma once

enum {
	RAW_MANAGED_FRAMES_MAX = 512,
	RAW_LAYOUT_WORDS = 32,
	RAW_DESCRIPTION_MAX = 3584,
	/* pthread_self() is the thread pointer, or on arm64 less than this below it. */
	RAW_THREAD_POINTER_REACH = 4096,
};

/* The numbers of enum runtime, which are also the slots of their programs. */
enum raw_walker {
	RAW_WALKER_FIRST = 5,
	RAW_WALKER_JVM = RAW_WALKER_FIRST,
	RAW_WALKER_V8 = 6,
	RAW_WALKER_PYTHON = 7,
	RAW_UNWINDER = 8 /* added to one, gives the slot of its unwinder */
};

/* The slot, the start of the programs' names, and the function that they run. */
#define RAW_EACH_WALKER(X)                                                                         \
	X(RAW_WALKER_JVM, offcpu_jvm, take_jvm_frames)                                             \
	X(RAW_WALKER_JVM + RAW_UNWINDER, offcpu_jvm_unwind, jvm_unwind)                            \
	X(RAW_WALKER_V8, offcpu_v8, take_v8_frames)                                                \
	X(RAW_WALKER_PYTHON, offcpu_python, take_python_frames)

/* What the recorder has found out about a process. The layout is the walker's own struct. */
struct raw_runtime {
	__u64 walker;
	__u64 layout[RAW_LAYOUT_WORDS];
};

/* Which native frame a managed one runs in. Any other value is an address in that frame's part of
 * the stack. In an event that was unwound in BPF, it has become RAW_PLACE_FIRST plus its index. */
enum raw_place {
	RAW_PLACE_SAME,    /* as the next frame outwards */
	RAW_PLACE_IN_TURN, /* one of its own, among those that the reader's runs_frames() picks */
	RAW_PLACE_FIRST
};

/* The position of a frame without code. */
enum raw_no_code {
	RAW_CODE_UNKNOWN,
	RAW_CODE_CUT /* there were more frames further out */
};

/* Innermost first. But for the place, the fields mean what the runtime's reader wants them to. */
struct raw_managed_frame {
	__u64 code;
	__u32 position;
	__u32 check; /* differs for another function that comes to lie at `code` */
	__u64 place;
};

/* A runtime's own lock, of which the futex of a wait is a part. Zeros for none. */
struct raw_runtime_lock {
	__u64 address;
	__u64 holder;    /* its pthread_self(), or 0 */
	__u64 detail[2]; /* for the reader's name_lock() */
};

#define RAW_GOLDEN 0x9e3779b97f4a7c15ULL

static inline __u64 raw_mix(__u64 hash, __u64 value)
{
	return (hash ^ hash >> 29 ^ value) * RAW_GOLDEN;
}

/* The same for all frames of one function, in the processes of one family. */
static inline __u64 raw_function_key(__u64 family, const struct raw_managed_frame *frame)
{
	return raw_mix(raw_mix(family, frame->code), frame->check);
}

static inline __u64 raw_mix_managed_frame(__u64 hash, const struct raw_managed_frame *frame)
{
	return raw_mix(raw_mix(raw_function_key(hash, frame), frame->position), frame->place);
}
