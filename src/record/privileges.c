#include "record/privileges.h"

#include <linux/capability.h>
#include <stdint.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/error.h"
#include "record/common/capabilities.h"
#include "record/perf/event_open.h"
#include "stacks/helper/sandbox.h"

#define BIT(capability) (1ULL << (capability))

void privileges_make_room(void)
{
	struct rlimit limit;

	if (!getrlimit(RLIMIT_NOFILE, &limit)) {
		limit.rlim_cur = limit.rlim_max;
		setrlimit(RLIMIT_NOFILE, &limit);
	}
}

static uint64_t still_needed(bool places_probes)
{
	/* The iterator, and the events of a CPU that comes online. */
	uint64_t needed = BIT(CAP_BPF) | BIT(CAP_PERFMON) | BIT(CAP_IPC_LOCK) | BIT(CAP_SYSLOG);

	/* Raising our priority again. */
	needed |= BIT(CAP_SYS_NICE);
	/* The target's stacks and files, deleted ones too. */
	needed |= BIT(CAP_SYS_PTRACE) | BIT(CAP_DAC_READ_SEARCH) | BIT(CAP_CHECKPOINT_RESTORE);
	/* Output for the user behind sudo, and ending a command that has changed its user. */
	needed |= BIT(CAP_DAC_OVERRIDE) | BIT(CAP_CHOWN) | BIT(CAP_FOWNER) | BIT(CAP_KILL);
	if (places_probes || !capability_held(CAP_BPF) || !capability_held(CAP_PERFMON) ||
	    event_open_needs_admin())
		needed |= BIT(CAP_SYS_ADMIN);
	return needed;
}

void privileges_drop(bool places_probes)
{
	if (!sandbox_keep_capabilities(still_needed(places_probes)))
		notice("cannot drop the capabilities that are no longer needed");
}
