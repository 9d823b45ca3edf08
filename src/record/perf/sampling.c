#include "record/perf/sampling.h"

#include <errno.h>
#include <inttypes.h>
#include <sys/ioctl.h>
#include <sys/param.h>
#include <unistd.h>

#include "base/units.h"
#include "record/common/kernel_file.h"
#include "record/perf/event_open.h"

enum {
	/* A change interrupts each CPU once, and drops what it had counted towards a sample. */
	SAMPLES_BETWEEN_CHANGES = 90,
	/* The kernel would lengthen a shorter one, and still report the period that was asked. */
	CLOCK_PERIOD_MIN_NS = 10000,
};

struct cpu_group {
	int fds[COUNTERS_MAX];
	size_t count; /* 0 while it is closed */
};

/* An event as it was opened on one PMU's CPUs. */
struct placement {
	struct opened_event opened;
	size_t event_index;
	char *core_pmu, *cpus_text;
	struct cpus cpus;
};

struct sampling {
	struct event_group group;
	bool was_tried;  /* whether the group has been seen to get counters, or not to */
	bool is_default; /* no -e, and no CPU has been opened yet */
	uint64_t frequency_hz, period;
	uint64_t limit_hz;
	uint64_t next_change_ns, sequence; /* of the rate */
	char *pmu_directory;
	bool quiet;
	pmu_vec pmus;
	VEC(struct cpu_group) by_cpu;
	VEC(struct placement) placements;
};

static struct error *choose_events(struct sampling *sampling,
				   const struct sampling_options *options)
{
	struct event_group *group = &sampling->group;

	sampling->is_default = !options->events.count;
	if (sampling->is_default)
		TRY(event_group_parse(group, "cycles"));
	vec_for_each(text, &options->events)
		TRY(event_group_parse(group, *text));
	return NULL;
}

static struct error *check_period(const struct sampling *sampling)
{
	if (sampling->period > INT64_MAX)
		return error_usage("-c may be at most %" PRId64, INT64_MAX);
	if (sampling->period && sampling->period < CLOCK_PERIOD_MIN_NS &&
	    sampling_counts_time(sampling))
		return error_usage("-c %" PRIu64 " is too short for %s, which counts nanoseconds; "
				   "the kernel's least period is %d",
				   sampling->period, sampling_event_name(sampling, 0),
				   CLOCK_PERIOD_MIN_NS);
	return NULL;
}

uint64_t sampling_frequency_limit_hz(void)
{
	return kernel_file_number("/proc/sys/kernel/perf_event_max_sample_rate",
				  NS_PER_S / CLOCK_PERIOD_MIN_NS);
}

static struct error *choose_rate(struct sampling *sampling, const struct sampling_options *options)
{
	uint64_t limit_hz = sampling_frequency_limit_hz();

	if (options->frequency_hz && options->period)
		return error_usage("-F and -c both set how often to sample; give only one");
	if (options->frequency_hz > limit_hz)
		return error_usage("-F %" PRIu64 " is over the kernel's limit of %" PRIu64
				   " Hz; lower it, or raise kernel.perf_event_max_sample_rate",
				   options->frequency_hz, limit_hz);
	sampling->period = options->period;
	if (!options->period)
		sampling->frequency_hz = options->frequency_hz ?: SAMPLING_DEFAULT_HZ;
	return check_period(sampling);
}

static struct error *prepare(struct sampling *sampling, const struct sampling_options *options)
{
	sampling->pmu_directory = xstrdup(options->pmu_directory ?: PMU_DIRECTORY);
	sampling->quiet = options->quiet;
	TRY(choose_events(sampling, options));
	TRY(choose_rate(sampling, options));
	TRY(pmus_discover(sampling->pmu_directory, &sampling->pmus));
	if (sampling->group.part_count > 1)
		notice("the %zu events form one group: %s takes the samples, and the rest are read "
		       "at each",
		       sampling->group.count, sampling_event_name(sampling, 0));
	return NULL;
}

struct error *sampling_create(const struct sampling_options *options, struct sampling **sampling)
{
	struct sampling *created = xcalloc(1, sizeof(*created));
	struct error *error = prepare(created, options);

	if (error)
		sampling_destroy(created);
	else
		*sampling = created;
	return error;
}

void sampling_destroy(struct sampling *sampling)
{
	if (!sampling)
		return;
	for (size_t cpu = 0; cpu < sampling->by_cpu.count; cpu++)
		sampling_close_cpu(sampling, (int)cpu);
	vec_for_each(placement, &sampling->placements) {
		free(placement->core_pmu);
		free(placement->cpus_text);
	}
	vec_deinit(&sampling->placements);
	vec_deinit(&sampling->by_cpu);
	vec_deinit(&sampling->pmus);
	free(sampling->pmu_directory);
	free(sampling);
}

static bool needs_pmu(const struct event_group *group)
{
	for (size_t i = 0; i < group->count; i++)
		if (event_needs_pmu(&group->events[i].event))
			return true;
	return false;
}

static struct placement *placement_of(struct sampling *sampling, size_t index, const char *core_pmu)
{
	vec_for_each(placement, &sampling->placements)
		if (placement->event_index == index && !strcmp(placement->core_pmu, core_pmu))
			return placement;

	struct placement *added = vec_add(&sampling->placements);
	const struct event_spec *events = sampling->group.events;

	added->event_index = index;
	added->core_pmu = xstrdup(core_pmu);
	added->opened.name = events[index].label;
	added->opened.leader = index ? events[0].label : NULL;
	added->opened.pmu = event_needs_pmu(&events[index].event) ? added->core_pmu : "software";
	return added;
}

static void remember(struct sampling *sampling, const struct event_request *request,
		     const struct perf_event_attr *attrs)
{
	for (size_t i = 0; i < sampling->group.count; i++) {
		struct placement *placement =
			placement_of(sampling, i, request->pmu ? request->pmu->name : "cpu");

		cpus_add(&placement->cpus, request->cpu);
		free(placement->cpus_text);
		placement->opened.cpus = placement->cpus_text = cpus_format(&placement->cpus);
		placement->opened.attr = attrs[i];
	}
}

static struct error *find_pmu(struct sampling *sampling, struct event_request *request)
{
	if (!needs_pmu(&sampling->group))
		return NULL;
	/* A PMU may list only the CPUs that were online when we last looked. */
	if (!pmus_find(&sampling->pmus, request->cpu))
		TRY(pmus_discover(sampling->pmu_directory, &sampling->pmus));
	request->pmu = pmus_find(&sampling->pmus, request->cpu);
	request->hybrid = sampling->pmus.count > 1;
	return NULL;
}

static void obey_frequency_limit(struct sampling *sampling)
{
	uint64_t limit_hz = sampling->limit_hz = sampling_frequency_limit_hz();

	if (sampling->frequency_hz <= limit_hz)
		return;
	notice("sampling at %" PRIu64 " Hz, not %" PRIu64
	       ": that is now the limit in kernel.perf_event_max_sample_rate",
	       limit_hz, sampling->frequency_hz);
	sampling->frequency_hz = limit_hz;
}

/* The kernel accepts a group that fits an empty PMU, even if others never leave it the room. */
static void warn_unless_it_runs(struct sampling *sampling, int cpu)
{
	struct {
		uint64_t count, enabled_ns, running_ns, values[COUNTERS_MAX];
	} reading;

	if (sampling->was_tried || sampling->group.count == 1 || !needs_pmu(&sampling->group))
		return;
	sampling->was_tried = true;
	sampling_enable_cpu(sampling, cpu);
	sampling_disable_cpu(sampling, cpu);
	if (read(sampling->by_cpu.items[cpu].fds[0], &reading, sizeof(reading)) > 0 &&
	    reading.enabled_ns && !reading.running_ns)
		notice("too few hardware counters are free, so the group will be multiplexed, or "
		       "never run; stop other profilers, set kernel.nmi_watchdog to 0, or use "
		       "fewer events");
}

static struct error *open_group(struct sampling *sampling, int cpu)
{
	struct cpu_group *opened = &sampling->by_cpu.items[cpu];
	struct perf_event_attr attrs[COUNTERS_MAX];
	struct event_request request = {
		.cpu = cpu,
		.leader_fd = -1,
		.has_members = sampling->group.count > 1,
		.frequency_hz = sampling->frequency_hz,
		.period = sampling->period,
	};

	TRY(find_pmu(sampling, &request));
	for (size_t i = 0; i < sampling->group.count; i++) {
		request.spec = &sampling->group.events[i];

		struct error *error = event_open(&request, &attrs[i], &opened->fds[i]);

		if (error) {
			sampling_close_cpu(sampling, cpu);
			return error;
		}
		opened->count++;
		request.leader_fd = opened->fds[0];
	}
	remember(sampling, &request, attrs);
	warn_unless_it_runs(sampling, cpu);
	return NULL;
}

static struct error *open_default(struct sampling *sampling, int cpu)
{
	struct error *error = open_group(sampling, cpu);

	if (!error || error->errnum != ENOENT)
		return error;
	error_destroy(error);
	sampling->group = (struct event_group){ 0 };
	TRY(event_group_parse(&sampling->group, "cpu-clock"));
	TRY(check_period(sampling));
	TRY(open_group(sampling, cpu));
	if (!sampling->quiet)
		notice("this machine cannot sample cycles, so using cpu-clock");
	return NULL;
}

struct error *sampling_open_cpu(struct sampling *sampling, int cpu, int fds[COUNTERS_MAX])
{
	while (sampling->by_cpu.count <= (size_t)cpu)
		vec_push(&sampling->by_cpu, (struct cpu_group){ 0 });
	sampling_close_cpu(sampling, cpu);
	obey_frequency_limit(sampling);
	TRY(sampling->is_default ? open_default(sampling, cpu) : open_group(sampling, cpu));
	sampling->is_default = false;
	memcpy(fds, sampling->by_cpu.items[cpu].fds, sampling->group.count * sizeof(*fds));
	return NULL;
}

static struct cpu_group *open_on(const struct sampling *sampling, int cpu)
{
	if ((size_t)cpu >= sampling->by_cpu.count || !sampling->by_cpu.items[cpu].count)
		return NULL;
	return &sampling->by_cpu.items[cpu];
}

void sampling_close_cpu(struct sampling *sampling, int cpu)
{
	struct cpu_group *opened = open_on(sampling, cpu);

	while (opened && opened->count)
		close(opened->fds[--opened->count]);
}

/* Members count only while their leader does, so this moves all at one instant.
 * PERF_IOC_FLAG_GROUP would move them one after the other. */
static void switch_leader(const struct sampling *sampling, int cpu, unsigned long request)
{
	const struct cpu_group *opened = open_on(sampling, cpu);

	if (opened)
		ioctl(opened->fds[0], request, 0);
}

void sampling_enable_cpu(struct sampling *sampling, int cpu)
{
	switch_leader(sampling, cpu, PERF_EVENT_IOC_ENABLE);
}

void sampling_disable_cpu(struct sampling *sampling, int cpu)
{
	switch_leader(sampling, cpu, PERF_EVENT_IOC_DISABLE);
}

/* From three quarters to five quarters of the frequency. Steps of the golden ratio cover that
 * range evenly from the first few on, where chance might pick the same bad rate twice. */
static double next_rate_hz(struct sampling *sampling, uint64_t now_ns)
{
	const uint64_t golden_ratio = 0x9e3779b97f4a7c15;
	double lowest_hz = 0.75 * (double)sampling->frequency_hz;
	double highest_hz = MIN(1.25 * (double)sampling->frequency_hz, (double)sampling->limit_hz);

	sampling->sequence = (sampling->sequence ?: now_ns * golden_ratio) + golden_ratio;
	return lowest_hz + (highest_hz - lowest_hz) * ((double)sampling->sequence / 0x1p64);
}

uint64_t sampling_frequency_hz(const struct sampling *sampling)
{
	return sampling->frequency_hz;
}

/* Any other software event would take a sample at once, as if a whole period had passed. */
bool sampling_can_change_rate(const struct sampling *sampling)
{
	return sampling->frequency_hz && (sampling_counts_time(sampling) ||
					  event_needs_pmu(&sampling->group.events[0].event));
}

void sampling_set_frequency(struct sampling *sampling, uint64_t hz)
{
	if (hz == sampling->frequency_hz)
		return;
	sampling->frequency_hz = hz;
	sampling->next_change_ns = 0;
}

uint64_t sampling_vary_rate(struct sampling *sampling, uint64_t now_ns)
{
	bool is_clock = sampling_counts_time(sampling);

	if (!sampling_can_change_rate(sampling) || now_ns < sampling->next_change_ns)
		return 0;
	sampling->next_change_ns =
		now_ns + SAMPLES_BETWEEN_CHANGES * NS_PER_S / sampling->frequency_hz;

	double rate_hz = next_rate_hz(sampling, now_ns);
	/* The kernel turned a clock's frequency into a period when it was opened. */
	uint64_t value = (uint64_t)(is_clock ? NS_PER_S / rate_hz : rate_hz + 0.5);

	vec_for_each(opened, &sampling->by_cpu)
		if (opened->count)
			ioctl(opened->fds[0], PERF_EVENT_IOC_PERIOD, &value);
	return is_clock ? value : 0;
}

size_t sampling_event_count(const struct sampling *sampling)
{
	return sampling->group.count;
}

const char *sampling_event_name(const struct sampling *sampling, size_t index)
{
	return sampling->group.events[index].label;
}

bool sampling_counts_time(const struct sampling *sampling)
{
	return event_is_clock(&sampling->group.events[0].event);
}

bool sampling_counts_all_time(const struct sampling *sampling)
{
	const struct event_spec *leader = &sampling->group.events[0];

	return sampling_counts_time(sampling) && leader->modifiers.user == leader->modifiers.kernel;
}

const struct opened_event *sampling_opened(const struct sampling *sampling, size_t index)
{
	return index < sampling->placements.count ? &sampling->placements.items[index].opened
						  : NULL;
}
