/* Chooses the programs for this kernel and these options, and loads them. */
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <unistd.h>

#include "base/units.h"
#include "record/bpf/attach_points.h"
#include "record/bpf/features.h"
#include "record/bpf/kernel_bugs.h"
#include "record/bpf/kernel_types.h"
#include "record/bpf/programs.h"
#include "record/bpf/programs_private.h"
#include "record/bpf/request_hooks.h"
#include "record/bpf/skeleton.h"
#include "record/bpf/syscalls.h"
#include "record/common/kernel_file.h"

static const size_t rules_size = sizeof(struct raw_rule_bucket) << RAW_RULE_BUCKET_BITS;

enum {
	LATE_DESCENDANTS_MOST = 16384,
	PROBED_ADDRESSES_MOST = 16384,
	THREADS_IN_GO_PROBES_MOST = 4096, /* at once */
	/* Alive at once. Each costs 16 bytes beforehand. */
	THREADS_MOST = 1 << 17,
	/* Besides the present ones, where each costs its whole entry beforehand. */
	NEW_THREADS_RESERVED = 8192,
};

static int print_if_debugging(enum libbpf_print_level level, const char *format, va_list arguments)
{
	if (level == LIBBPF_DEBUG || !getenv("OFFCPU_DEBUG"))
		return 0;
	return vfprintf(stderr, format, arguments);
}

static void set_options(struct raw_options *raw, const struct recorder_options *options,
			const struct target *target, size_t counter_count)
{
	*raw = (struct raw_options){
		.in_cgroup = options->target.cgroup != NULL,
		.own_pid = getpid(),
		.stack_bytes = options->stack_bytes,
		.counter_count = counter_count,
		.reads_counter_times = counter_count && features_has_counter_times(),
		.everything = target->everything,
		.some_cpus = options->target.some_cpus,
		.inherit = !options->target.no_inherit,
		.measure_self = !options->no_overhead,
		.has_spans = options->spans.count > 0,
		.sample_only = options->sample_only,
	};
	_Static_assert(sizeof(raw->cpus) == sizeof(options->target.cpus.bits), "one set of CPUs");
	memcpy(raw->cpus, options->target.cpus.bits, sizeof(raw->cpus));
	for (int number = 0; number < RAW_SYSCALLS; number++)
		raw->subjects[number] = syscall_class_of(number).subject;
}

/* A walker's program for one hook. */
struct walker_program {
	uint32_t slot;
	struct bpf_program *program;
	const struct bpf_program *hook;
	const struct bpf_map *array;
};

typedef VEC(struct walker_program) walker_program_vec;

/* The hooks and the arrays are those of `loaded`. */
static walker_program_vec list_walkers(struct offcpu_bpf *skeleton, const struct offcpu_bpf *loaded)
{
	walker_program_vec walkers = { 0 };

#define ADD(its_slot, name, its_hook, its_array)                                                   \
	vec_push(&walkers, ((struct walker_program){ .slot = (its_slot),                           \
						     .program = skeleton->progs.name##_##its_hook, \
						     .hook = loaded->progs.offcpu_##its_hook,      \
						     .array = loaded->maps.its_array }));
#define ADD_FOR_EACH_HOOK(slot, name, function)                                                    \
	ADD(slot, name, resume, wait_walkers)                                                      \
	ADD(slot, name, resumed, wait_walkers)                                                     \
	ADD(slot, name, waking, wake_walkers)                                                      \
	ADD(slot, name, sample, sample_walkers)
	RAW_EACH_WALKER(ADD_FOR_EACH_HOOK)
	return walkers;
}

static struct error *choose_for_sample_only(struct offcpu_bpf *skeleton,
					    const struct kernel_btf *btf,
					    const struct recorder_options *options)
{
	const __typeof__(skeleton->progs) *all = &skeleton->progs;
	struct bpf_program *own[] = { all->offcpu_pass, all->offcpu_dying, all->offcpu_freed };
	struct bpf_program *shared[] = { all->offcpu_threads, all->offcpu_sample, all->offcpu_birth,
					 all->offcpu_exec };
	struct bpf_program *program;

	bpf_object__for_each_program(program, skeleton->obj)
		if (options->sample_only && !options->escalation_ns)
			bpf_program__set_autoload(program, false);
	for (size_t i = 0; i < ARRAY_SIZE(shared); i++)
		bpf_program__set_autoload(shared[i], true);
	for (size_t i = 0; i < ARRAY_SIZE(own); i++)
		bpf_program__set_autoload(own[i], options->sample_only);
	if (features_copies_from_tasks(btf)) {
		skeleton->rodata->options.copies_in_iterator = true;
		bpf_program__set_flags(all->offcpu_pass, BPF_F_SLEEPABLE);
	}
	return options->sample_only ? features_require_task_counters(btf) : NULL;
}

static struct error *choose_programs(struct programs *programs, const struct kernel_btf *btf,
				     const struct recorder_options *options)
{
	struct offcpu_bpf *skeleton = programs->skeleton;
	bool spans = options->spans.count;

	if (!options->ignore_kernel_bugs)
		TRY(error_wrap(kernel_bugs_test(btf, spans || options->goroutines),
			       "cannot record"));
	TRY(kernel_types_write(btf, bpf_object__btf(skeleton->obj), programs->types_fd));

	bool has_exit_hook = features_has_exit_tracepoint(btf);

	bpf_program__set_autoload(skeleton->progs.offcpu_resume, has_exit_hook);
	bpf_program__set_autoload(skeleton->progs.offcpu_resumed, !has_exit_hook);
	bpf_program__set_autoload(skeleton->progs.offcpu_enter, spans);
	bpf_program__set_autoload(skeleton->progs.offcpu_exit, spans);
	bpf_program__set_autoload(skeleton->progs.offcpu_goroutine, options->goroutines);
	request_hooks_choose(skeleton, btf);
	TRY(choose_for_sample_only(skeleton, btf, options));

	walker_program_vec walkers = list_walkers(skeleton, skeleton);

	vec_for_each(walker, &walkers)
		bpf_program__set_autoload(walker->program, false);
	vec_deinit(&walkers);
	skeleton->rodata->options.can_call_walkers = features_has_tail_calls_in_functions(btf);
	return attach_points_find(programs->attach_points, skeleton->obj, btf);
}

static size_t machine_thread_count(void)
{
	AUTO_FREE char *load = NULL;

	/* "0.20 0.18 0.12 RUNNABLE/ALL 11206" */
	error_destroy(kernel_file_read_line("/proc/loadavg", &load));

	const char *slash = load ? strchr(load, '/') : NULL;

	return slash ? strtoul(slash + 1, NULL, 10) : 0;
}

static void size_thread_maps(struct offcpu_bpf *skeleton, const struct kernel_btf *btf,
			     const struct target *target, bool spans)
{
	struct bpf_map *maps[] = { skeleton->maps.threads, skeleton->maps.spans };
	bool on_demand = features_allocates_in_hooks(btf);
	size_t present = target->everything ? machine_thread_count() : target->thread_count;
	size_t most = MAX(2 * present + NEW_THREADS_RESERVED, on_demand ? THREADS_MOST : 0);

	for (size_t i = 0; i < (spans ? 2 : 1); i++) {
		bpf_map__set_map_flags(maps[i], on_demand ? BPF_F_NO_PREALLOC : 0);
		bpf_map__set_max_entries(maps[i], most);
	}
}

struct error *programs_open(const struct recorder_options *options, const struct target *target,
			    size_t counter_count, struct programs **out)
{
	struct programs *programs = *out = xcalloc(1, sizeof(*programs));

	libbpf_set_print(print_if_debugging);
	programs->types_fd = memfd_create("kernel types", MFD_CLOEXEC);
	programs->attach_points = attach_points_create();
	if (programs->types_fd < 0 || !programs->attach_points)
		return bpf_failure(errno, "open the BPF programs");
	programs->cpu_count = libbpf_num_possible_cpus();
	if (programs->cpu_count < 0)
		return error_os(-programs->cpu_count, "cannot count the CPUs in /sys");
	programs->cpus = xcalloc(programs->cpu_count, sizeof(*programs->cpus));

	CLEANUP(kernel_btf_cleanup) struct kernel_btf *btf = kernel_btf_open(KERNEL_BTF_PATH);

	TRY(features_require(btf));
	programs->compat = features_needs_compat(btf);

	struct offcpu_bpf *skeleton = programs->skeleton =
		skeleton_open(programs->compat, programs->types_fd);

	if (!skeleton)
		return bpf_failure(errno, "open the BPF programs");
	set_options(&skeleton->rodata->options, options, target, counter_count);
	TRY(choose_programs(programs, btf, options));
	size_thread_maps(skeleton, btf, target, options->spans.count);
	bpf_map__set_max_entries(skeleton->maps.targets,
				 target->members.count + 1 +
					 (options->target.children ? LATE_DESCENDANTS_MOST : 0));
	if (options->spans.count)
		bpf_map__set_max_entries(skeleton->maps.probed, PROBED_ADDRESSES_MOST);
	if (options->goroutines)
		bpf_map__set_max_entries(skeleton->maps.go_records, THREADS_IN_GO_PROBES_MOST);
	bpf_map__set_max_entries(skeleton->maps.counters, programs->cpu_count * RAW_COUNTERS_MAX);
	return NULL;
}

/* Without descriptors libbpf takes features for missing, and fails with some other error. */
static bool has_descriptors_to_load(int any_fd)
{
	int fds[32];
	size_t count = 0;

	while (count < ARRAY_SIZE(fds) && (fds[count] = fcntl(any_fd, F_DUPFD_CLOEXEC, 0)) >= 0)
		count++;
	for (size_t i = 0; i < count; i++)
		close(fds[i]);
	return count == ARRAY_SIZE(fds);
}

struct error *programs_load(struct programs *programs, const struct target *target)
{
	struct offcpu_bpf *skeleton = programs->skeleton;

	if (!has_descriptors_to_load(programs->types_fd))
		return bpf_failure(EMFILE, "load BPF programs");
	if (offcpu_bpf__load(skeleton))
		return bpf_failure(errno, "load BPF programs");

	void *rules = mmap(NULL, rules_size, PROT_READ | PROT_WRITE, MAP_SHARED,
			   bpf_map__fd(skeleton->maps.rules), 0);

	if (rules == MAP_FAILED)
		return bpf_failure(errno, "map the unwind rules");
	programs->rules = rules;
	return programs_list_targets(programs, target);
}

/* libbpf loads an object only once, so these come from a copy that shares the first one's maps. */
static struct error *load_from_copy(struct programs *programs, struct bpf_object *copy,
				    const walker_program_vec *walkers)
{
	struct bpf_program *program;
	struct bpf_map *map, *original = NULL;

	bpf_object__for_each_map(map, copy) {
		original = bpf_object__next_map(programs->skeleton->obj, original);
		if (bpf_map__reuse_fd(map, bpf_map__fd(original)))
			return bpf_failure(errno, "share the BPF maps");
	}
	bpf_object__for_each_program(program, copy)
		bpf_program__set_autoload(program, false);
	vec_for_each(walker, walkers) {
		bpf_program__set_autoload(walker->program, true);
		TRY(attach_points_apply(programs->attach_points, walker->program));
	}
	if (bpf_object__load(copy))
		return bpf_failure(errno, "load BPF programs");
	vec_for_each(walker, walkers) {
		int fd = bpf_program__fd(walker->program);

		if (bpf_map_update_elem(bpf_map__fd(walker->array), &walker->slot, &fd, BPF_ANY))
			return bpf_failure(errno, "hand a BPF program to the hooks");
	}
	return NULL;
}

struct error *programs_load_walker(struct programs *programs, enum raw_walker wanted)
{
	if (!programs->skeleton->rodata->options.can_call_walkers)
		return error_new("on arm64 that takes Linux 6.0 or later");

	struct offcpu_bpf *copy = skeleton_open(programs->compat, programs->types_fd);

	if (!copy)
		return bpf_failure(errno, "open the BPF programs");

	walker_program_vec walkers = list_walkers(copy, programs->skeleton);
	size_t kept = 0;

	vec_for_each(walker, &walkers)
		if (walker->slot % RAW_UNWINDER == wanted && bpf_program__autoload(walker->hook))
			walkers.items[kept++] = *walker;
	walkers.count = kept;

	struct error *error = load_from_copy(programs, copy->obj, &walkers);

	/* The arrays keep the programs. */
	offcpu_bpf__destroy(copy);
	vec_deinit(&walkers);
	return error;
}

struct error *programs_try_walkers(struct programs *programs)
{
	for (int walker = RAW_WALKER_FIRST; walker < RAW_UNWINDER; walker++)
		if (programs->skeleton->rodata->options.can_call_walkers)
			TRY(programs_load_walker(programs, walker));
	return NULL;
}

void programs_destroy(struct programs *programs)
{
	if (!programs)
		return;
	if (programs->rules)
		munmap(programs->rules, rules_size);
	offcpu_bpf__destroy(programs->skeleton);
	attach_points_destroy(programs->attach_points);
	close_pointee(&programs->types_fd);
	free(programs->cpus);
	free(programs);
}
