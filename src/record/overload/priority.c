#include "record/overload/priority.h"

#include <sched.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/units.h"
#include "stacks/helper/helper.h"

enum {
	HIGH_NICENESS = -15,
	/* More could fill the rings and keep a normal thread from its turn, both at once. */
	THREADS_A_CPU_FOR_HIGH = 8,
	/* Niceness gives the share of some thirty threads, and a ring holds what a few thousand
	 * leave in it when they all wake at once. */
	THREADS_FOR_REAL_TIME = 1000,
	RING_PERCENT_FOR_HIGH = 20,
};

static const uint64_t late_for_high_ns = 20 * NS_PER_MS;
static const uint64_t real_time_ns = NS_PER_S;
static const uint64_t opening_ns = 250 * NS_PER_MS, aftermath_ns = 10 * NS_PER_S;

void priority_init(struct priority *priority)
{
	*priority = (struct priority){ .cpu_count = sysconf(_SC_NPROCESSORS_ONLN) };
	/* Someone who ran us under `nice` or `chrt` meant it. */
	priority->is_ours = !getpriority(PRIO_PROCESS, 0) && sched_getscheduler(0) == SCHED_OTHER &&
			    !setpriority(PRIO_PROCESS, 0, HIGH_NICENESS);
	priority->level = PRIORITY_HIGH;
}

void priority_begin_recording(struct priority *priority, uint64_t now_ns)
{
	priority->high_until_ns = now_ns + opening_ns;
}

enum priority_level priority_needed(struct priority *priority, const struct workload_signs *signs,
				    uint64_t now_ns)
{
	/* Where new programs keep coming, as in a build, the next may be deleted at once. Niceness
	 * gives a large share of a CPU, but not within the milliseconds that there are to open it.
	 */
	if (signs->has_new_files)
		priority->real_time_until_ns = now_ns + real_time_ns;
	if (signs->ring_percent >= RING_PERCENT_FOR_HIGH || signs->late_ns >= late_for_high_ns ||
	    signs->has_new_files)
		priority->high_until_ns = now_ns + aftermath_ns;
	if ((signs->thread_count >= THREADS_FOR_REAL_TIME && !signs->has_no_hooks) ||
	    now_ns < priority->real_time_until_ns)
		return PRIORITY_REAL_TIME;
	if (signs->thread_count > THREADS_A_CPU_FOR_HIGH * priority->cpu_count ||
	    now_ns < priority->high_until_ns)
		return PRIORITY_HIGH;
	return PRIORITY_NORMAL;
}

void priority_set(struct priority *priority, enum priority_level level)
{
	bool real_time = level == PRIORITY_REAL_TIME;

	if (!priority->is_ours || level == priority->level)
		return;
	priority->level = level;
	setpriority(PRIO_PROCESS, 0, level == PRIORITY_NORMAL ? 0 : HIGH_NICENESS);
	/* A container may forbid real time, and then the niceness has to do. */
	sched_setscheduler(0, real_time ? SCHED_RR : SCHED_OTHER,
			   &(struct sched_param){ .sched_priority = real_time });
	helpers_follow_priority();
}

/* A stack with new code in it takes dozens of calls to the helpers. Niceness counts only within a
 * session or cgroup, so on a busy machine each call may wait its turn for a CPU twice. */
void priority_keep_up(struct priority *priority, uint64_t drain_began_ns)
{
	uint64_t now_ns = clock_ns(CLOCK_MONOTONIC);

	if (now_ns - drain_began_ns < late_for_high_ns)
		return;
	priority->real_time_until_ns = now_ns + real_time_ns;
	priority_set(priority, PRIORITY_REAL_TIME);
}
