#include "record/costs.h"

#include <sys/resource.h>

#include "base/units.h"
#include "stacks/helper/helper.h"

static const char *const program_names[RAW_PROGRAMS] = {
	[RAW_PROGRAM_SWITCH] = "switch",       [RAW_PROGRAM_WAKING] = "waking",
	[RAW_PROGRAM_RESUME] = "resume",       [RAW_PROGRAM_TIMER] = "timer",
	[RAW_PROGRAM_SAMPLE] = "sample",       [RAW_PROGRAM_LIFECYCLE] = "fork and exec",
	[RAW_PROGRAM_SPAN] = "span",           [RAW_PROGRAM_FILE_LOCK] = "file locks",
	[RAW_PROGRAM_GOROUTINE] = "goroutine", [RAW_PROGRAM_SOCKET] = "socket",
};

static const enum loss loss_of_raw[RAW_LOSSES] = {
	[RAW_LOST_RING_FULL] = LOSS_RING_FULL,     [RAW_LOST_NO_RING] = LOSS_RING_FULL,
	[RAW_LOST_MAP_FULL] = LOSS_MAP_FULL,       [RAW_LOST_STORAGE] = LOSS_STORAGE_FAILED,
	[RAW_LOST_SKIPPED] = LOSS_PROGRAM_SKIPPED,
};

static struct cost_readings read_costs(struct costs *costs)
{
	const struct raw_cpu *cpus = programs_read_cpus(costs->programs);
	struct cost_readings now = { 0 };
	struct rusage usage = { 0 };
	struct helper_usage helpers = helpers_usage();

	memcpy(now.lost, costs->feed->lost, sizeof(now.lost));
	now.lost[LOSS_HELPER_FAILED] = helpers.failures;
	now.lost[LOSS_PROGRAM_SKIPPED] += programs_skipped_runs(costs->programs);
	for (const struct raw_cpu *cpu = cpus; cpu < cpus + programs_cpu_count(costs->programs);
	     cpu++) {
		for (int program = 0; program < RAW_PROGRAMS; program++) {
			now.runs[program] += cpu->timed_runs[program] * RAW_TIMING_STRIDE +
					     cpu->runs_since_timed[program];
			now.ns[program] += cpu->timed_ns[program] * RAW_TIMING_STRIDE;
			now.ordinary_ns[program] += cpu->ordinary_ns[program] * RAW_TIMING_STRIDE;
		}
		for (int loss = 0; loss < RAW_LOSSES; loss++)
			now.lost[loss_of_raw[loss]] += cpu->lost[loss];
	}
	now.samples = governor_sampling_use(costs->governor).count[SAMPLES_ON_CPU];
	getrusage(RUSAGE_SELF, &usage);
	now.overhead = (struct record_overhead){
		.wakeups = costs->wakeups,
		.ring_bytes = channels_bytes_read(costs->channels),
		.recorder_cpu_ns = clock_ns(CLOCK_PROCESS_CPUTIME_ID) + helpers.cpu_ns,
		.peak_memory_bytes = usage.ru_maxrss * 1024 + helpers.peak_memory_bytes
	};
	return now;
}

void costs_init(struct costs *costs, struct feed *feed, struct programs *programs,
		struct channels *channels, const struct governor *governor, bool measure_self)
{
	*costs = (struct costs){ .feed = feed,
				 .programs = programs,
				 .channels = channels,
				 .governor = governor,
				 .measure_self = measure_self };
}

void costs_start(struct costs *costs)
{
	costs->last = read_costs(costs);
	/* One that failed while we were arming costs the recording all the same. */
	costs->last.lost[LOSS_HELPER_FAILED] = 0;
}

/* No program can time the kernel's way to it, or the cache lines that it takes from the target.
 * Both grow with its own time, since their code is as cold. The factor is from the benchmark. */
static uint64_t untimed_ns(uint64_t ordinary_ns)
{
	return ordinary_ns * 3 / 2;
}

static void put_overhead(struct costs *costs, struct cost_readings *now)
{
	const struct cost_readings *last = &costs->last;
	struct record record = { .type = RECORD_PROGRAM_COST };
	uint64_t target_ns = (now->samples - last->samples) * costs->governor->interrupt_ns;

	for (int program = 0; program < RAW_PROGRAMS; program++) {
		/* The two parts of the count can be read in the middle of a carry. */
		if (now->runs[program] <= last->runs[program]) {
			now->runs[program] = last->runs[program];
			now->ns[program] = last->ns[program];
			now->ordinary_ns[program] = last->ordinary_ns[program];
			continue;
		}
		record.program_cost = (struct record_program_cost){
			.name = feed_string(costs->feed, program_names[program]),
			.runs = now->runs[program] - last->runs[program],
			.ns = now->ns[program] - last->ns[program]
		};
		feed_put(costs->feed, &record);
		/* These two are timed whichever process they run for. */
		if (program != RAW_PROGRAM_TIMER && program != RAW_PROGRAM_LIFECYCLE)
			target_ns +=
				record.program_cost.ns +
				untimed_ns(now->ordinary_ns[program] - last->ordinary_ns[program]);
	}
	record = (struct record){ .type = RECORD_OVERHEAD, .overhead = now->overhead };
	record.overhead.target_ns = target_ns;
	record.overhead.wakeups -= last->overhead.wakeups;
	record.overhead.ring_bytes -= last->overhead.ring_bytes;
	record.overhead.recorder_cpu_ns -= last->overhead.recorder_cpu_ns;
	feed_put(costs->feed, &record);
}

void costs_settle(struct costs *costs, struct record_checkpoint *checkpoint)
{
	struct cost_readings now = read_costs(costs);

	if (costs->measure_self)
		put_overhead(costs, &now);
	for (int loss = 0; loss < LOSS_COUNT; loss++) {
		checkpoint->lost[loss] = now.lost[loss] - costs->last.lost[loss];
		costs->lost[loss] += checkpoint->lost[loss];
	}
	costs->last = now;
}
