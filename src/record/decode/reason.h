/* Why a thread is blocked, from its system call, what that call is on, and its kernel stack. */
#pragma once

#include "record/bpf/raw.h"
#include "record/decode/kernel_frames.h"

enum sleep_kind sleep_kind_of(uint32_t kernel_state);

/* The kernel stack shows a wait on another kind of file: the descriptor has been replaced. */
bool object_contradicts(const struct raw_syscall *syscall, const struct raw_object *object,
			enum reason by_stack);

/* `object` may be NULL. */
enum reason reason_of(const struct raw_syscall *syscall, const struct raw_object *object,
		      struct kernel_trait by_stack, enum sleep_kind sleep_kind);
