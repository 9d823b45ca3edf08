#include "record/decode/glibc_mutex.h"

#include <linux/futex.h>
#include <string.h>

bool glibc_mutex_may_be_awaited(const struct catalog *catalog, stack_id stack)
{
	for (; stack; stack = catalog_stack(catalog, stack).caller) {
		const struct frame *frame =
			catalog_frame(catalog, catalog_stack(catalog, stack).frame);
		const char *name = catalog_string(catalog, frame->name);

		if (frame->kind == FRAME_KERNEL || frame->inlined)
			continue;
		/* In a stripped static program, any code may be the C library's. */
		return frame->unnamed || strstr(name, "lll_lock_wait") ||
		       strstr(name, "pthread_mutex") || strstr(name, "futex_lock_pi") ||
		       strstr(name, "futex_abstimed_wait");
	}
	return false;
}

uint32_t glibc_mutex_owner(const struct glibc_mutex *mutex, const struct raw_syscall *futex_call)
{
	enum {
		CONTENDED = 2,
		KIND_FLAGS = 0x3f3
	};
	uint32_t operation = futex_call->arguments[1] & FUTEX_CMD_MASK;
	uint32_t awaited_value = futex_call->arguments[2];

	if (mutex->kind & ~KIND_FLAGS)
		return 0;

	bool waits = operation == FUTEX_WAIT || operation == FUTEX_WAIT_BITSET;
	bool inherits = operation == FUTEX_LOCK_PI || operation == FUTEX_LOCK_PI2;
	/* Robust and priority-inheriting mutexes hold the owner in the futex word too. */
	bool names_owner =
		mutex->lock & FUTEX_WAITERS && (mutex->lock & FUTEX_TID_MASK) == mutex->owner;

	if ((waits || inherits) && names_owner)
		return mutex->owner;
	return waits && awaited_value == CONTENDED && mutex->lock == CONTENDED && mutex->users
		       ? mutex->owner
		       : 0;
}
