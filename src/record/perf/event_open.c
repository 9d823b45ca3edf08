#include "record/perf/event_open.h"

#include <dirent.h>
#include <errno.h>
#include <stdio.h>
#include <sys/resource.h>
#include <time.h>
#include <unistd.h>

#include "record/common/capabilities.h"
#include "record/common/kernel_file.h"
#include "record/perf/event_syscall.h"

static void set_precision(struct perf_event_attr *attr, unsigned precise)
{
	attr->precise_ip = precise;
	/* The kernel would walk the user stack of every task, which can crash an older arm64. */
	attr->exclude_callchain_user = precise > 0;
	/* The registers of a precise sample cannot be unwound, so the kernel lets a BPF program
	 * ask for its stack only if the event takes a callchain itself. */
	if (precise)
		attr->sample_type |= PERF_SAMPLE_CALLCHAIN;
	else
		attr->sample_type &= ~(uint64_t)PERF_SAMPLE_CALLCHAIN;
}

static void set_sampling(struct perf_event_attr *attr, const struct event_request *request)
{
	const struct event_spec *spec = request->spec;

	attr->disabled = 1;
	/* An event of a CPU sees no exec. But without this, Arm's driver leaves a disabled leader
	 * out when it checks that a group fits, and accepts one that can never run. */
	attr->enable_on_exec = request->has_members && event_needs_pmu(&spec->event);
	attr->freq = !request->period;
	attr->sample_period = request->period ?: request->frequency_hz;
	attr->sample_type = PERF_SAMPLE_IDENTIFIER;
	if (request->has_members) {
		attr->sample_type |= PERF_SAMPLE_READ;
		attr->read_format = PERF_FORMAT_GROUP | PERF_FORMAT_TOTAL_TIME_ENABLED |
				    PERF_FORMAT_TOTAL_TIME_RUNNING;
	}
	/* Only the clocks honour this; some PMU drivers refuse it. */
	attr->exclude_idle = event_is_clock(&spec->event);
	if (event_needs_pmu(&spec->event))
		set_precision(attr,
			      spec->modifiers.most_precise ? PRECISE_MAX : spec->modifiers.precise);
}

static struct perf_event_attr describe(const struct event_request *request)
{
	const struct event_spec *spec = request->spec;
	bool only_user = spec->modifiers.user && !spec->modifiers.kernel;
	bool only_kernel = spec->modifiers.kernel && !spec->modifiers.user;
	struct perf_event_attr attr = {
		.size = sizeof(attr),
		.type = spec->event.type,
		.config = spec->event.config,
		.exclude_kernel = only_user,
		.exclude_user = only_kernel,
		.exclude_hv = only_user || only_kernel,
		.use_clockid = 1,
		.clockid = CLOCK_MONOTONIC,
	};

	if (request->leader_fd < 0)
		set_sampling(&attr, request);
	return attr;
}

static bool is_about_the_event(int errnum)
{
	return errnum == ENOENT || errnum == EOPNOTSUPP || errnum == EINVAL || errnum == ENODEV ||
	       errnum == ENXIO || errnum == EBUSY || errnum == ENOSPC;
}

/* On a hybrid machine the attributes name the PMU. */
static int open_on_pmu(const struct event_request *request, struct perf_event_attr *attr)
{
	if (request->hybrid && request->pmu && event_needs_pmu(&request->spec->event)) {
		struct perf_event_attr named = *attr;

		if (attr->type == PERF_TYPE_RAW)
			named.type = request->pmu->type;
		else
			named.config |= (uint64_t)request->pmu->type << PERF_PMU_TYPE_SHIFT;

		int fd = event_syscall_open(&named, request->cpu, request->leader_fd);

		if (fd >= 0)
			*attr = named;
		/* Older arm64 drivers do not know that form, and choose the PMU by the CPU. */
		if (fd != -ENOENT)
			return fd;
	}
	return event_syscall_open(attr, request->cpu, request->leader_fd);
}

static bool opens(const struct event_request *request, struct perf_event_attr attr)
{
	AUTO_CLOSE int fd = open_on_pmu(request, &attr);

	return fd >= 0;
}

static bool is_offline(int cpu)
{
	struct cpus online;
	struct error *error = cpus_read_online(&online);
	bool offline = !error && !cpus_has(&online, cpu);

	error_destroy(error);
	return offline;
}

/* One errno stands for many causes, so find the part of the request that the kernel dislikes. */
static struct error *explain_unsupported(const struct event_request *request,
					 struct perf_event_attr attr, int errnum)
{
	struct event_request alone = *request;

	alone.leader_fd = -1;
	attr.disabled = 1;
	if (errnum == EBUSY)
		return error_new("another program has the hardware counters to itself");
	if (request->leader_fd >= 0 && opens(&alone, attr))
		return error_new("the group is too large for this CPU's counters; leave out this "
				 "event or an earlier one");
	if (attr.precise_ip) {
		for (int precise = (int)attr.precise_ip - 1; precise >= 0; precise--) {
			set_precision(&attr, precise);
			if (opens(&alone, attr))
				return error_new("this CPU is not that precise; use %s%s%.*s",
						 request->spec->event.name, precise ? ":" : "",
						 precise, "ppp");
		}
	}
	if (attr.exclude_hv) {
		attr.exclude_user = attr.exclude_kernel = attr.exclude_hv = 0;
		if (opens(&alone, attr))
			return error_new("this CPU cannot count user and kernel code apart; leave "
					 "out :u and :k");
	}
	if (attr.sample_period) {
		attr.sample_period = attr.freq = 0;
		if (opens(&alone, attr))
			return error_new(
				"it can be counted here, but not sampled at that rate; try "
				"-e '{cpu-clock,%s}'",
				request->spec->label);
	}
	if (!event_needs_pmu(&request->spec->event))
		return error_new("this kernel does not support it");
	if (!request->pmu)
		return error_new("this machine has no hardware counters (no PMU), as is usual in a "
				 "virtual machine; use a software event such as cpu-clock");
	return error_new("this CPU's PMU (%s) does not support it", request->pmu->name);
}

bool event_open_needs_admin(void)
{
	return kernel_file_number("/proc/sys/kernel/perf_event_paranoid", 0) > 2;
}

struct error *event_explain_refusal(void)
{
	bool admin = capability_held(CAP_SYS_ADMIN);

	if (!admin && !capability_held(CAP_PERFMON))
		return error_new("not permitted without CAP_PERFMON. Run as root");
	if (!admin && event_open_needs_admin())
		return error_new("not permitted while kernel.perf_event_paranoid is above 2; set "
				 "it to 2, or add CAP_SYS_ADMIN");
	return error_new(
		"not permitted, in spite of the capabilities: a user namespace, seccomp "
		"or a security module forbids perf events; run as root on the host or in a "
		"privileged container");
}

static struct error *explain(const struct event_request *request,
			     const struct perf_event_attr *attr, int errnum)
{
	struct rlimit files;
	struct error *error;

	if (errnum == EACCES || errnum == EPERM)
		return event_explain_refusal();
	if (errnum == ENOSYS)
		return error_new("this kernel or container has no perf events; boot a kernel built "
				 "with CONFIG_PERF_EVENTS=y");
	if (errnum == EMFILE && getrlimit(RLIMIT_NOFILE, &files) == 0)
		return error_new("too many open files: each CPU needs one for each event, and the "
				 "limit is %llu; raise it with `ulimit -n`",
				 (unsigned long long)files.rlim_cur);
	if (!is_about_the_event(errnum))
		return error_os(errnum, "perf_event_open failed");
	if (errnum == ENODEV && is_offline(request->cpu)) {
		error = error_new("CPU %d is offline", request->cpu);
		error->errnum = ENODEV;
		return error;
	}
	error = explain_unsupported(request, *attr, errnum);
	error->errnum = ENOENT;
	return error;
}

struct error *event_open(const struct event_request *request, struct perf_event_attr *attr, int *fd)
{
	*attr = describe(request);

	int result = open_on_pmu(request, attr);

	while (result < 0 && is_about_the_event(-result) && request->spec->modifiers.most_precise &&
	       attr->precise_ip) {
		set_precision(attr, attr->precise_ip - 1);
		result = open_on_pmu(request, attr);
	}
	if (result < 0)
		return error_wrap(explain(request, attr, -result), "cannot open the event %s",
				  request->spec->label);
	*fd = result;
	return NULL;
}

/* A core PMU lists its CPUs in "cpus", unless it is the only one and has the traditional name.
 * Those of caches and memory controllers have a "cpumask" instead. */
static struct error *add_if_core(const char *directory, const char *name, pmu_vec *pmus)
{
	AUTO_FREE char *cpus_path = xasprintf("%s/%s/cpus", directory, name);
	AUTO_FREE char *type_path = xasprintf("%s/%s/type", directory, name);
	bool lists_cpus = access(cpus_path, F_OK) == 0;
	struct pmu pmu = { 0 };

	if (!lists_cpus && strcmp(name, "cpu") != 0)
		return NULL;

	long type = kernel_file_number(type_path, -1);

	if (type < 0 || type > UINT32_MAX)
		return error_new("cannot read the PMU's number in %s", type_path);
	pmu.type = type;
	snprintf(pmu.name, sizeof(pmu.name), "%.*s", (int)sizeof(pmu.name) - 1, name);
	if (lists_cpus)
		TRY(cpus_read(cpus_path, &pmu.cpus));
	else
		memset(&pmu.cpus, 0xff, sizeof(pmu.cpus));
	vec_push(pmus, pmu);
	return NULL;
}

static int compare_names(const void *a, const void *b)
{
	return strcmp(((const struct pmu *)a)->name, ((const struct pmu *)b)->name);
}

struct error *pmus_discover(const char *directory, pmu_vec *pmus)
{
	DIR *listing = opendir(directory);
	struct error *error = NULL;

	pmus->count = 0;
	if (!listing)
		return errno == ENOENT ? NULL : error_os(errno, "cannot list %s", directory);
	for (const struct dirent *entry; !error && (entry = readdir(listing));)
		if (entry->d_name[0] != '.')
			error = add_if_core(directory, entry->d_name, pmus);
	closedir(listing);
	vec_sort(pmus, compare_names);
	return error;
}

const struct pmu *pmus_find(const pmu_vec *pmus, int cpu)
{
	vec_for_each(pmu, pmus)
		if (cpus_has(&pmu->cpus, cpu))
			return pmu;
	return NULL;
}
