/* Opens events on sysfs fixtures, against a model of what each kind of PMU driver accepts. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include "record/perf/event_open.h"
#include "record/perf/event_syscall.h"
#include "record/perf/sampling.h"

#define FIXTURES "tests/fixtures/pmus/"

static struct model {
	const char *fixture;
	unsigned most_precise[16]; /* by PMU type */
	unsigned counter_count;
	bool chooses_pmu_by_cpu; /* and knows no PMU number in `config`, as older arm64 drivers */
	bool cannot_interrupt;
	int refusal; /* an errno for every call */
	unsigned counters_used;
} model;

static struct sampling *sampling;

/* The type of the PMU that takes the event, or -1. */
static int route(const struct perf_event_attr *attr, int cpu)
{
	AUTO_FREE char *directory = xasprintf(FIXTURES "%s", model.fixture);
	uint32_t named = attr->config >> PERF_PMU_TYPE_SHIFT;
	bool generic = attr->type == PERF_TYPE_HARDWARE || attr->type == PERF_TYPE_HW_CACHE;
	pmu_vec pmus = { 0 };

	assert_null(pmus_discover(directory, &pmus));

	const struct pmu *pmu = pmus_find(&pmus, cpu);
	int own = pmu ? (int)pmu->type : -1;

	vec_deinit(&pmus);
	if (generic && model.chooses_pmu_by_cpu)
		return named ? -1 : own;
	return (int)(generic ? named ?: PERF_TYPE_RAW : attr->type) == own ? own : -1;
}

int event_syscall_open(const struct perf_event_attr *attr, int cpu, int leader_fd)
{
	if (model.refusal)
		return -model.refusal;
	if (leader_fd < 0)
		model.counters_used = 0;
	if (attr->type != PERF_TYPE_SOFTWARE) {
		int type = route(attr, cpu);

		if (type < 0)
			return -ENOENT;
		if (attr->precise_ip > model.most_precise[type] || attr->exclude_idle ||
		    (attr->sample_period && model.cannot_interrupt))
			return -EOPNOTSUPP;
		if (++model.counters_used > (model.counter_count ?: 4))
			return -EINVAL;
	}
	return open("/dev/null", O_RDONLY | O_CLOEXEC);
}

static struct error *create(const char *events, struct sampling_options options)
{
	AUTO_FREE char *directory = xasprintf(FIXTURES "%s", model.fixture);

	sampling_destroy(TAKE(sampling));
	options.pmu_directory = directory;
	options.events.items = &events;
	options.events.count = events != NULL;
	return sampling_create(&options, &sampling);
}

static struct error *open_on(const char *events, const char *cpu_list)
{
	int fds[COUNTERS_MAX];
	struct cpus cpus;

	TRY(cpus_parse(cpu_list, &cpus));
	TRY(create(events, (struct sampling_options){ 0 }));
	for (int cpu = cpus_next(&cpus, -1); cpu >= 0; cpu = cpus_next(&cpus, cpu))
		TRY(sampling_open_cpu(sampling, cpu, fds));
	return NULL;
}

static void expect_error(struct error *error, const char *words)
{
	if (!error || !strstr(error->message, words))
		fail_msg("wanted '%s', got '%s'", words, error ? error->message : "success");
	error_destroy(error);
}

/* Each line: name, PMU, CPUs, type, config, precise_ip. */
static void expect_opened(const char *wanted)
{
	const struct opened_event *event;
	char text[1024] = "";

	for (size_t i = 0, used = 0; (event = sampling_opened(sampling, i)); i++)
		used += snprintf(text + used, sizeof(text) - used, "%s %s %s %u %#llx %u\n",
				 event->name, event->pmu, event->cpus, event->attr.type,
				 event->attr.config, (unsigned)event->attr.precise_ip);
	assert_string_equal(text, wanted);
}

static int lowest_free_fd(void)
{
	AUTO_CLOSE int fd = dup(STDERR_FILENO);

	return fd;
}

static void one_pmu_takes_plain_events(void **state)
{
	(void)state;
	model = (struct model){ .fixture = "uniform" };
	assert_null(open_on("{cycles,instructions:u}", "0-1,6"));
	expect_opened("cycles cpu 0-1,6 0 0 0\n"
		      "instructions:u cpu 0-1,6 0 0x1 0\n");

	const struct opened_event *leader = sampling_opened(sampling, 0);
	const struct opened_event *member = sampling_opened(sampling, 1);

	assert_true(leader->attr.disabled && leader->attr.freq && !leader->leader);
	assert_int_equal(leader->attr.sample_freq, 999);
	assert_int_equal(leader->attr.sample_type, PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_READ);
	assert_true(leader->attr.read_format & PERF_FORMAT_GROUP);
	assert_string_equal(member->leader, "cycles");
	assert_true(member->attr.exclude_kernel && !member->attr.exclude_user);
	assert_false(member->attr.disabled || member->attr.sample_period);
}

static void each_kind_of_core_gets_its_own_group(void **state)
{
	(void)state;
	model = (struct model){ .fixture = "intel_hybrid" };
	assert_null(open_on("{cpu-clock,LLC-loads,r1a8}", "0,2-5,7"));
	expect_opened("cpu-clock software 0,2-3 1 0 0\n"
		      "LLC-loads cpu_core 0,2-3 3 0x400000002 0\n"
		      "r1a8 cpu_core 0,2-3 4 0x1a8 0\n"
		      "cpu-clock software 4-5,7 1 0 0\n"
		      "LLC-loads cpu_atom 4-5,7 3 0xa00000002 0\n"
		      "r1a8 cpu_atom 4-5,7 10 0x1a8 0\n");
	assert_null(open_on("cpu-clock", "0-5"));
	expect_opened("cpu-clock software 0-5 1 0 0\n");
}

static void old_arm_drivers_choose_by_cpu(void **state)
{
	(void)state;
	model = (struct model){ .fixture = "big_little", .chooses_pmu_by_cpu = true };
	assert_null(open_on("instructions", "0-5"));
	expect_opened("instructions armv8_cortex_a53 0,3-5 0 0x1 0\n"
		      "instructions armv8_cortex_a72 1-2 0 0x1 0\n");
}

static void a_cpu_that_comes_online_finds_its_pmu(void **state)
{
	char link[] = "/tmp/offcpu-pmus-XXXXXX";
	AUTO_FREE char *before = realpath(FIXTURES "atoms_offline", NULL);
	AUTO_FREE char *after = realpath(FIXTURES "intel_hybrid", NULL);
	int fds[COUNTERS_MAX];

	(void)state;
	close(mkstemp(link));
	assert_true(before && !unlink(link) && !symlink(before, link));
	model = (struct model){ .fixture = "atoms_offline" };
	sampling_destroy(TAKE(sampling));
	assert_null(
		sampling_create(&(struct sampling_options){ .pmu_directory = link }, &sampling));
	assert_null(sampling_open_cpu(sampling, 0, fds));
	assert_true(after && !unlink(link) && !symlink(after, link));
	model.fixture = "intel_hybrid";
	assert_null(sampling_open_cpu(sampling, 7, fds));
	unlink(link);
	expect_opened("cycles cpu_core 0 0 0x400000000 0\n"
		      "cycles cpu_atom 7 0 0xa00000000 0\n");
}

static void only_a_modifier_asks_for_precision(void **state)
{
	(void)state;
	model = (struct model){ .fixture = "intel_hybrid", .most_precise = { [4] = 3, [10] = 1 } };
	assert_null(open_on("cycles:P", "3-4"));
	expect_opened("cycles:P cpu_core 3 0 0x400000000 3\n"
		      "cycles:P cpu_atom 4 0 0xa00000000 1\n");
	assert_true(sampling_opened(sampling, 1)->attr.sample_type & PERF_SAMPLE_CALLCHAIN);
	assert_true(sampling_opened(sampling, 1)->attr.exclude_callchain_user);
	assert_false(sampling_counts_time(sampling));

	model = (struct model){ .fixture = "uniform", .most_precise = { [4] = 3 } };
	assert_null(open_on(NULL, "0"));
	assert_int_equal(sampling_opened(sampling, 0)->attr.precise_ip, 0);
	assert_int_equal(sampling_opened(sampling, 0)->attr.sample_type, PERF_SAMPLE_IDENTIFIER);
}

static void only_the_default_falls_back(void **state)
{
	(void)state;
	model = (struct model){ .fixture = "none" };
	assert_null(open_on(NULL, "0-1"));
	expect_opened("cpu-clock software 0-1 1 0 0\n");
	assert_true(sampling_counts_time(sampling));
	expect_error(open_on("cycles", "0"), "cycles: this machine has no hardware counters");

	model = (struct model){ .fixture = "uniform", .cannot_interrupt = true };
	assert_null(open_on(NULL, "0"));
	assert_string_equal(sampling_event_name(sampling, 0), "cpu-clock");
	expect_error(open_on("cycles", "0"), "try -e '{cpu-clock,cycles}'");

	model = (struct model){ .fixture = "uniform", .most_precise = { [4] = 2 } };
	expect_error(open_on("cycles:ppp", "0"), "use cycles:pp");
}

static void refusals_are_explained_and_leave_nothing_open(void **state)
{
	(void)state;
	sampling_destroy(TAKE(sampling));

	int free_fd = lowest_free_fd();

	model = (struct model){ .fixture = "uniform", .counter_count = 2 };
	expect_error(open_on("{r1,r2,r3}", "0"), "r3: the group is too large");
	assert_int_equal(lowest_free_fd(), free_fd);
	model.refusal = EACCES;
	expect_error(open_on(NULL, "0"), "cycles: not permitted");
	model.refusal = EMFILE;
	expect_error(open_on(NULL, "0"), "ulimit -n");
	model.refusal = ENODEV;
	expect_error(open_on(NULL, "8191"), "CPU 8191 is offline");
}

static void rates_are_checked(void **state)
{
	int fds[COUNTERS_MAX];

	(void)state;
	model = (struct model){ .fixture = "none" };
	expect_error(create(NULL, (struct sampling_options){ .frequency_hz = 9, .period = 9 }),
		     "only one");
	expect_error(create(NULL, (struct sampling_options){ .frequency_hz = 1ULL << 40 }),
		     "kernel.perf_event_max_sample_rate");
	expect_error(create("cpu-clock", (struct sampling_options){ .period = 9999 }), "10000");
	/* A fine period for cycles, but not for the clock that replaces them. */
	assert_null(create(NULL, (struct sampling_options){ .period = 9999 }));
	expect_error(sampling_open_cpu(sampling, 0, fds), "too short for cpu-clock");

	assert_null(create("page-faults", (struct sampling_options){ .period = 1 }));
	assert_null(sampling_open_cpu(sampling, 0, fds));
	assert_false(sampling_opened(sampling, 0)->attr.freq);
	assert_int_equal(sampling_opened(sampling, 0)->attr.sample_period, 1);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(one_pmu_takes_plain_events),
		cmocka_unit_test(each_kind_of_core_gets_its_own_group),
		cmocka_unit_test(old_arm_drivers_choose_by_cpu),
		cmocka_unit_test(a_cpu_that_comes_online_finds_its_pmu),
		cmocka_unit_test(only_a_modifier_asks_for_precision),
		cmocka_unit_test(only_the_default_falls_back),
		cmocka_unit_test(refusals_are_explained_and_leave_nothing_open),
		cmocka_unit_test(rates_are_checked),
	};
	int failures = cmocka_run_group_tests_name("sampling", tests, NULL, NULL);

	sampling_destroy(sampling);
	return failures;
}
