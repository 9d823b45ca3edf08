/* The C library, with the loader and the vDSO. */
#include "runtime/libc/libc.h"

#include <linux/futex.h>
#include <string.h>

#include "base/text.h"
#include "runtime/runtime.h"

static struct frame_traits classify(const struct function *function)
{
	const char *name = function->name;
	struct frame_traits traits = { 0 };

	/* Names that are reserved for the implementation tell it in a static binary too. */
	if (STARTS_WITH_ANY(name, "__", "pthread_") || !strcmp(name, "_start") ||
	    STARTS_WITH_ANY(name, "libc_start_main", "_start_c") ||
	    STARTS_WITH_ANY(function->module, "libc.so", "libc-", "libpthread", "ld-", "[vdso]",
			    "linux-vdso"))
		traits.layer = LAYER_SYSTEM;
	/* The last two are the locks of musl's own allocator and streams. */
	if (strstr(function->words, " pthread once ") || !strcmp(name, "__lock") ||
	    !strcmp(name, "__lockfile"))
		traits.primitive = PRIMITIVE_MUTEX;
	if (STARTS_WITH_ANY(name, "__libc_start_", "libc_start_main"))
		traits.role = ROLE_CALLS_MAIN;
	return traits;
}

const struct runtime_info libc_runtime = { .name = "libc", .classify = classify };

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
