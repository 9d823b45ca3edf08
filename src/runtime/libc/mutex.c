#include "runtime/libc/mutex.h"

#include <linux/futex.h>

#include "base/text.h"

bool glibc_mutex_may_be_awaited(const char *innermost_function)
{
	return CONTAINS_ANY(innermost_function, "lll_lock_wait", "pthread_mutex", "futex_lock_pi",
			    "futex_abstimed_wait");
}

uint32_t glibc_mutex_owner(const struct glibc_mutex *mutex, uint32_t futex_operation,
			   uint32_t awaited_value)
{
	enum {
		CONTENDED = 2,
		KIND_FLAGS = 0x3f3
	};
	uint32_t operation = futex_operation & FUTEX_CMD_MASK;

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
