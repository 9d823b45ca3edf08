/* Who holds the mutex that a thread waits for. */
#pragma once

#include "record/bpf/raw.h"
#include "store/catalog.h"

/* The start of pthread_mutex_t on 64-bit glibc, which static initialisers have made an ABI. */
struct glibc_mutex {
	uint32_t lock, count, owner, users, kind;
};

/* Other runtimes build their locks on futexes too, with other data beside them. */
bool glibc_mutex_may_be_awaited(const struct catalog *catalog, stack_id stack);

/* `mutex` is what lies at the call's address. If the call waits for it and it is locked: the
 * owner's id, in the process's own PID namespace. Else 0. */
uint32_t glibc_mutex_owner(const struct glibc_mutex *mutex, const struct raw_syscall *futex_call);
