#include "record/checkup.h"

#include <bpf/libbpf.h>
#include <errno.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/units.h"
#include "record/bpf/features.h"
#include "record/bpf/kernel_btf.h"
#include "record/bpf/kernel_bugs.h"
#include "record/common/capabilities.h"
#include "record/common/kernel_file.h"
#include "record/perf/event_open.h"
#include "record/perf/event_syscall.h"
#include "record/recorder.h"
#include "record/recorder_state.h"

#define SWITCH_FUNCTION "finish_task_switch"

/* What several checks share, and what earlier ones found. */
struct machine {
	struct kernel_btf *btf; /* NULL without */
	int cpu;                /* one that is online */
	bool ignore_kernel_bugs;
	bool has_failure;
	bool perf_works;
	bool addresses_visible;
	char switch_symbol[128]; /* empty if the kernel has none */
};

#define RESULT(verdict_, ...)                                                                      \
	((struct check){ .verdict = VERDICT_##verdict_, .detail = xasprintf(__VA_ARGS__) })

static struct check required(struct error *error, const char *success)
{
	struct check check =
		error ? RESULT(FAILED, "%s", error->message) : RESULT(OK, "%s", success);

	error_destroy(error);
	return check;
}

static struct check check_btf(struct machine *machine)
{
	return required(features_test_btf(machine->btf), "the kernel describes its own types");
}

static struct check check_kernel(struct machine *machine)
{
	if (!machine->btf)
		return RESULT(UNTESTED, "needs BTF");
	return required(features_test_kernel(machine->btf),
			features_needs_compat(machine->btf)
				? "task iterators and callbacks, which stand in for bpf_loop"
				: "task iterators, bpf_loop, sched_switch with prev_state");
}

static struct check check_kernel_bugs(struct machine *machine)
{
	if (!machine->btf)
		return RESULT(UNTESTED, "needs BTF");

	struct error *error = kernel_bugs_test(machine->btf, false);
	bool stops_recording = error && !machine->ignore_kernel_bugs;

	error = error ?: kernel_bugs_test(machine->btf, true);

	struct check check = required(error, "none is known that a recording could set off");

	if (check.verdict == VERDICT_FAILED && !stops_recording)
		check.verdict = VERDICT_LIMITED;
	return check;
}

static struct check check_bpf(struct machine *machine __attribute__((unused)))
{
	return required(features_test_bpf(), "tracing programs with atomics load");
}

static struct error *try_sampling(const char *event, int cpu, const struct pmu *pmu, bool hybrid)
{
	struct event_group group = { 0 };
	struct perf_event_attr attr;
	AUTO_CLOSE int fd = -1;
	struct event_request request = {
		.spec = group.events,
		.cpu = cpu,
		.pmu = pmu,
		.hybrid = hybrid,
		.leader_fd = -1,
		.frequency_hz = 1,
	};

	TRY(event_group_parse(&group, event));
	return event_open(&request, &attr, &fd);
}

static struct check check_perf_events(struct machine *machine)
{
	struct error *error = try_sampling("cpu-clock", machine->cpu, NULL, false);
	AUTO_FREE char *success =
		xasprintf("per-CPU events open, and may sample at up to %ld Hz",
			  kernel_file_number("/proc/sys/kernel/perf_event_max_sample_rate", 0));

	machine->perf_works = !error;
	return required(error, success);
}

/* 0 or an errno. The probe stays disabled, so it never fires. */
static int try_probe(const struct machine *machine, const char *kind, const char *place)
{
	AUTO_FREE char *path = xasprintf(PMU_DIRECTORY "/%s/type", kind);
	long type = kernel_file_number(path, -1);
	struct perf_event_attr attr = {
		.size = sizeof(attr),
		.type = type,
		.config1 = (uintptr_t)place,
		.disabled = 1,
	};

	if (type < 0)
		return EOPNOTSUPP;

	AUTO_CLOSE int fd = event_syscall_open(&attr, machine->cpu, -1);

	return fd < 0 ? -fd : 0;
}

static struct check check_resume_hook(struct machine *machine)
{
	if (!machine->btf)
		return RESULT(UNTESTED, "needs BTF");
	if (features_has_exit_tracepoint(machine->btf))
		return RESULT(OK, "the sched_exit_tp tracepoint");
	if (!machine->perf_works)
		return RESULT(UNTESTED, "needs perf events");

	int errnum = try_probe(machine, "kprobe", machine->switch_symbol);

	if (!errnum)
		return RESULT(OK, "a kprobe on %s", machine->switch_symbol);
	if (errnum == EOPNOTSUPP)
		return RESULT(FAILED, "this kernel has neither sched_exit_tp nor kprobes; boot one "
				      "built with CONFIG_KPROBE_EVENTS=y, or a newer one");
	return RESULT(FAILED,
		      "a kprobe on " SWITCH_FUNCTION
		      " was refused (%s); boot a newer kernel, with sched_exit_tp",
		      strerror(errnum));
}

static struct check check_ring_memory(struct machine *machine __attribute__((unused)))
{
	long cpu_count = sysconf(_SC_NPROCESSORS_ONLN);
	long free_kib = kernel_file_number("/proc/sys/kernel/perf_event_mlock_kb", 0);
	struct rlimit limit = { 0 };

	getrlimit(RLIMIT_MEMLOCK, &limit);
	if (capability_held(CAP_IPC_LOCK) || limit.rlim_cur == RLIM_INFINITY ||
	    kernel_file_number("/proc/sys/kernel/perf_event_paranoid", 0) < 0)
		return RESULT(OK, "any amount may be locked");
	return RESULT(
		LIMITED,
		"at most %s may be locked for each CPU, which bounds -m; add CAP_IPC_LOCK, or "
		"raise `ulimit -l`",
		format_size(free_kib * 1024 + limit.rlim_cur / cpu_count).text);
}

static struct check check_kernel_symbols(struct machine *machine)
{
	if (machine->addresses_visible)
		return RESULT(OK, "/proc/kallsyms shows addresses");
	return RESULT(LIMITED,
		      "/proc/kallsyms hides addresses, so kernel frames get no names and wakers "
		      "stay unknown; %s",
		      capability_held(CAP_SYSLOG) ? "set kernel.kptr_restrict to 1 or 0"
						  : "add CAP_SYSLOG");
}

static struct check check_other_processes(struct machine *machine __attribute__((unused)))
{
	bool inspects = capability_held(CAP_SYS_PTRACE);
	bool reads = capability_held(CAP_DAC_READ_SEARCH) || capability_held(CAP_DAC_OVERRIDE);

	if (inspects && reads)
		return RESULT(OK, "their mappings, memory and files can be read");
	return RESULT(LIMITED, "those of other users get no whole, named stacks; add %s%s%s",
		      inspects ? "" : "CAP_SYS_PTRACE", inspects || reads ? "" : " and ",
		      reads ? "" : "CAP_DAC_READ_SEARCH");
}

static struct check check_uprobes(struct machine *machine)
{
	if (!machine->perf_works)
		return RESULT(UNTESTED, "needs perf events");

	/* The kernel checks the privilege before the path, so nothing has to be probed. */
	int errnum = try_probe(machine, "uprobe", "/dev/null/none");

	if (errnum == EOPNOTSUPP)
		return RESULT(LIMITED, "--span needs a kernel built with CONFIG_UPROBE_EVENTS=y");
	if (errnum == EACCES || errnum == EPERM)
		return RESULT(LIMITED, "--span is not permitted; add CAP_SYS_ADMIN");
	return RESULT(OK, "--span can place its probes");
}

static struct check check_pmu(struct machine *machine)
{
	pmu_vec pmus = { 0 };

	if (!machine->perf_works)
		return RESULT(UNTESTED, "needs perf events");

	struct error *error = pmus_discover(PMU_DIRECTORY, &pmus);
	AUTO_FREE char *names = xstrdup(pmus.count ? pmus.items[0].name : "the CPU");

	if (!error)
		error = try_sampling("cycles", machine->cpu, pmus_find(&pmus, machine->cpu),
				     pmus.count > 1);
	for (size_t i = 1; i < pmus.count; i++) {
		AUTO_FREE char *earlier = names;

		names = xasprintf("%s and %s", earlier, pmus.items[i].name);
	}

	struct check check;

	if (!error)
		check = RESULT(OK, "cycles can be sampled, on %s", names);
	else if (pmus.count)
		check = RESULT(LIMITED, "sampling uses cpu-clock: %s", error->message);
	else
		check = RESULT(LIMITED,
			       "no PMU, so sampling uses cpu-clock and -e takes software "
			       "events only; in a virtual machine, turn on its virtual PMU");
	error_destroy(error);
	vec_deinit(&pmus);
	return check;
}

/* The verifier's word, and whatever the others do not foresee. Last, as it drops capabilities. */
static struct check check_recording(struct machine *machine)
{
	if (machine->has_failure)
		return RESULT(UNTESTED, "needs what failed above");
	return required(trial_record(machine->ignore_kernel_bugs),
			"a short trial with the default settings succeeded");
}

/* The compiler may have renamed the function, as to finish_task_switch.isra.0. */
static void read_kernel_symbols(struct machine *machine)
{
	FILE *symbols = fopen("/proc/kallsyms", "re");
	char line[1024], name[sizeof(machine->switch_symbol)];

	if (!symbols)
		return;
	while (fgets(line, sizeof(line), symbols)) {
		machine->addresses_visible |= line[strspn(line, "0")] != ' ';
		if (!strstr(line, " " SWITCH_FUNCTION) || strstr(line, ".cold") ||
		    sscanf(line, "%*s %*c %127s", name) != 1)
			continue;
		memcpy(machine->switch_symbol, name, sizeof(name));
		break;
	}
	fclose(symbols);
}

void checkup_run(check_vec *checks, bool ignore_kernel_bugs)
{
	static const struct {
		const char *name;
		struct check (*run)(struct machine *machine);
	} steps[] = {
		{ .name = "BTF", .run = check_btf },
		{ .name = "kernel features", .run = check_kernel },
		{ .name = "kernel bugs", .run = check_kernel_bugs },
		{ .name = "BPF", .run = check_bpf },
		{ .name = "perf events", .run = check_perf_events },
		{ .name = "stacks of waits", .run = check_resume_hook },
		{ .name = "ring memory", .run = check_ring_memory },
		{ .name = "kernel symbols", .run = check_kernel_symbols },
		{ .name = "other processes", .run = check_other_processes },
		{ .name = "uprobes", .run = check_uprobes },
		{ .name = "hardware counters", .run = check_pmu },
		{ .name = "recording", .run = check_recording },
	};
	libbpf_print_fn_t previous_logger = libbpf_set_print(NULL);
	struct machine machine = { .btf = kernel_btf_open(KERNEL_BTF_PATH),
				   .cpu = sched_getcpu(),
				   .ignore_kernel_bugs = ignore_kernel_bugs };

	read_kernel_symbols(&machine);
	for (size_t i = 0; i < ARRAY_SIZE(steps); i++) {
		struct check check = steps[i].run(&machine);

		check.name = steps[i].name;
		machine.has_failure |= check.verdict == VERDICT_FAILED;
		vec_push(checks, check);
	}
	kernel_btf_close(machine.btf);
	libbpf_set_print(previous_logger);
}

void checkup_deinit(check_vec *checks)
{
	vec_for_each(check, checks)
		free(check->detail);
	vec_deinit(checks);
}

static struct error *discard(void *context __attribute__((unused)),
			     const struct record *record __attribute__((unused)))
{
	return NULL;
}

static struct error *record_process(pid_t pid, bool ignore_kernel_bugs)
{
	CLEANUP(recorder_options_deinit)
	struct recorder_options options = recorder_options_default();
	struct recorder *recorder = NULL;

	options.command_line = "offcpu check";
	options.ignore_kernel_bugs = ignore_kernel_bugs;
	options.sampling.quiet = true;
	vec_push(&options.target.pids, pid);

	struct error *error = recorder_create(&options, &recorder);

	if (!error)
		error = recorder_start(recorder, &(struct consumer){ .put = discard });
	if (!error)
		error = programs_try_walkers(recorder->programs);
	if (!error)
		error = recorder_finish(recorder);
	recorder_destroy(recorder);
	return error;
}

struct error *trial_record(bool ignore_kernel_bugs)
{
	pid_t parent = getpid(), child = fork();

	if (child < 0)
		return error_os(errno, "cannot start a process to record");
	if (!child) {
		prctl(PR_SET_PDEATHSIG, SIGKILL);
		while (getppid() == parent)
			pause();
		_exit(0);
	}

	struct error *error = record_process(child, ignore_kernel_bugs);

	kill(child, SIGKILL);
	waitpid(child, NULL, 0);
	return error;
}
