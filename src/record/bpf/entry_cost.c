#include "record/bpf/entry_cost.h"

#include <sys/file.h>
#include <sys/mman.h>
#include <sys/param.h>

#include "base/memory.h"
#include "base/units.h"

enum {
	BATCHES = 12,
	CALLS = 32
};

static uint64_t batch_ns(int fd, int operation)
{
	uint64_t began_ns = clock_ns(CLOCK_MONOTONIC);

	for (int call = 0; call < CALLS; call++)
		flock(fd, operation);
	return clock_ns(CLOCK_MONOTONIC) - began_ns;
}

struct call_times call_times_measure(void)
{
	AUTO_CLOSE int locked = memfd_create("locked", MFD_CLOEXEC);
	AUTO_CLOSE int never_locked = memfd_create("never locked", MFD_CLOEXEC);
	struct call_times least = { .hooked_ns = UINT64_MAX, .plain_ns = UINT64_MAX };

	/* Unlocking reaches the hook only on a file that has had a lock. */
	flock(locked, LOCK_SH);
	for (int batch = 0; batch < BATCHES; batch++) {
		uint64_t hooked_ns = batch_ns(locked, LOCK_UN);
		uint64_t plain_ns = batch_ns(never_locked, LOCK_UN);

		least.hooked_ns = MIN(least.hooked_ns, hooked_ns);
		least.plain_ns = MIN(least.plain_ns, plain_ns);
	}
	return least;
}

uint64_t entry_cost_ns(struct call_times before, struct call_times after)
{
	/* The CPU's speed may have changed in between. */
	uint64_t unhooked_ns = before.hooked_ns * after.plain_ns / MAX(before.plain_ns, 1);

	return (MAX(after.hooked_ns, unhooked_ns) - unhooked_ns) / CALLS;
}
