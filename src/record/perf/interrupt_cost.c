#include "record/perf/interrupt_cost.h"

#include <sys/param.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/memory.h"
#include "base/units.h"
#include "base/vec.h"

enum {
	PERIOD = 300000, /* nanoseconds, or cycles, which are shorter */
	SPINS = 12
};

/* The longest time between two readings of the clock: an interrupt of ours, or worse. */
static uint64_t longest_gap_ns(void)
{
	uint64_t last_ns = clock_ns(CLOCK_MONOTONIC), longest_ns = 0;

	for (uint64_t end_ns = last_ns + PERIOD; last_ns < end_ns;) {
		uint64_t now_ns = clock_ns(CLOCK_MONOTONIC);

		longest_ns = MAX(longest_ns, now_ns - last_ns);
		last_ns = now_ns;
	}
	return longest_ns;
}

static int compare_gaps(const void *a, const void *b)
{
	return COMPARE(*(const uint64_t *)a, *(const uint64_t *)b);
}

static uint64_t measure_ns(uint32_t type, uint64_t config)
{
	struct perf_event_attr attr = {
		.size = sizeof(attr), .type = type, .config = config, .sample_period = PERIOD
	};
	AUTO_CLOSE int fd =
		(int)syscall(SYS_perf_event_open, &attr, 0, -1, -1, PERF_FLAG_FD_CLOEXEC);
	uint64_t gaps_ns[SPINS], count = 0;

	if (fd < 0)
		return 0;
	for (int spin = 0; spin < SPINS; spin++)
		gaps_ns[spin] = longest_gap_ns();
	if (read(fd, &count, sizeof(count)) != sizeof(count) || count < PERIOD)
		return 0;
	qsort(gaps_ns, SPINS, sizeof(*gaps_ns), compare_gaps);
	/* Below the median, since preemptions and other interrupts only ever lengthen a gap. */
	return gaps_ns[SPINS / 3];
}

uint64_t interrupt_cost_ns(const struct perf_event_attr *leader)
{
	uint64_t cost_ns = 0;

	if (leader->type != PERF_TYPE_SOFTWARE)
		cost_ns = measure_ns(PERF_TYPE_HARDWARE, PERF_COUNT_HW_CPU_CYCLES);
	else if (leader->config != PERF_COUNT_SW_CPU_CLOCK &&
		 leader->config != PERF_COUNT_SW_TASK_CLOCK)
		return 0;
	/* On a hybrid machine, cycles may not count on this CPU. */
	return cost_ns ?: measure_ns(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CPU_CLOCK);
}
