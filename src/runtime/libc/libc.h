/* Who holds the mutex that a thread waits for. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* The start of pthread_mutex_t on 64-bit glibc, which static initialisers have made an ABI. */
struct glibc_mutex {
	uint32_t lock, count, owner, users, kind;
};

/* Other runtimes build their locks on futexes too, with other data beside them. */
bool glibc_mutex_may_be_awaited(const char *innermost_function);

/* `mutex` is what lies at a futex call's address. If the call waits for it and it is locked: the
 * owner's id, in the process's own PID namespace. Else 0. */
uint32_t glibc_mutex_owner(const struct glibc_mutex *mutex, uint32_t futex_operation,
			   uint32_t awaited_value);
