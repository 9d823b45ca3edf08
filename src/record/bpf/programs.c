/* Steers and reads the programs while they run. */
#include <unistd.h>

#include "base/units.h"
#include "record/bpf/programs.h"
#include "record/bpf/programs_private.h"

struct error *bpf_failure(int errnum, const char *action)
{
	if (errnum == EPERM)
		return error_new("cannot %s: not permitted. Run as root, or see `offcpu check`",
				 action);
	if (errnum == EMFILE)
		return error_new("cannot %s: too many open files; raise `ulimit -n`", action);
	return error_new("cannot %s: %s. See `offcpu check`; OFFCPU_DEBUG=1 shows the kernel's log",
			 action, strerror(errnum));
}

struct error *programs_list_targets(struct programs *programs, const struct target *target)
{
	int map_fd = bpf_map__fd(programs->skeleton->maps.targets);

	vec_for_each(member, &target->members) {
		uint32_t kind = member->whole_process ? RAW_TARGET_PROCESS : RAW_TARGET_THREAD;

		/* The command is adopted at its exec, if at all. */
		if (member->pid != (uint32_t)target->launch.pid &&
		    bpf_map_update_elem(map_fd, &member->id, &kind, BPF_ANY))
			return bpf_failure(errno, "list the targets");
	}
	programs_control(programs)->cgroup_id = target->cgroup_id;
	if (target->records_command || target->everything)
		programs_control(programs)->launched_pid = target->launch.pid;
	return NULL;
}

struct offcpu_bpf *programs_skeleton(struct programs *programs)
{
	return programs->skeleton;
}

volatile struct raw_control *programs_control(struct programs *programs)
{
	return &programs->skeleton->bss->control;
}

struct raw_rule_bucket *programs_rules(struct programs *programs)
{
	return programs->rules;
}

int programs_runtimes_fd(struct programs *programs)
{
	return bpf_map__fd(programs->skeleton->maps.runtimes);
}

bool programs_are_compat(const struct programs *programs)
{
	return programs->compat;
}

int programs_cpu_count(const struct programs *programs)
{
	return programs->cpu_count;
}

const struct bpf_program *programs_span_hook(const struct programs *programs, bool is_exit)
{
	return is_exit ? programs->skeleton->progs.offcpu_exit
		       : programs->skeleton->progs.offcpu_enter;
}

const struct bpf_program *programs_goroutine_hook(const struct programs *programs)
{
	return programs->skeleton->progs.offcpu_goroutine;
}

void programs_forget_target(struct programs *programs, uint32_t id)
{
	bpf_map_delete_elem(bpf_map__fd(programs->skeleton->maps.targets), &id);
	if (programs_control(programs)->launched_pid == id)
		programs_control(programs)->launched_pid = 0;
}

static struct error *read_iterator(const struct bpf_link *link, size_t read_size, byte_vec *out)
{
	AUTO_CLOSE int fd = bpf_iter_create(bpf_link__fd(link));

	if (fd < 0)
		return bpf_failure(errno, "list the threads");
	/* Makes the scheduler read its clock, for learn_scheduler_clock(). */
	clock_ns(CLOCK_THREAD_CPUTIME_ID);
	for (out->count = 0;;) {
		vec_reserve(out, out->count + read_size);

		ssize_t size = read(fd, out->items + out->count, read_size);

		if (!size)
			return NULL;
		if (size > 0)
			out->count += size;
		else if (errno != EAGAIN && errno != EINTR)
			return bpf_failure(errno, "list the threads");
	}
}

struct error *programs_iterate(struct programs *programs, bool rechecking, byte_vec *out)
{
	programs_control(programs)->rechecking = rechecking;
	return read_iterator(programs->skeleton->links.offcpu_threads, 32 << 10, out);
}

/* The kernel shows no further task once it has what was asked for, so its buffer of 32 KiB never
 * overflows, which would make it show one again. */
struct error *programs_pass(struct programs *programs, byte_vec *out)
{
	return read_iterator(programs->skeleton->links.offcpu_pass, 4 << 10, out);
}

bool programs_next_late_exit(struct programs *programs, struct raw_exit *exit)
{
	return !bpf_map_lookup_and_delete_elem(bpf_map__fd(programs->skeleton->maps.late_exits),
					       NULL, exit);
}

const struct raw_cpu *programs_read_cpus(struct programs *programs)
{
	uint32_t zero = 0;

	bpf_map_lookup_elem(bpf_map__fd(programs->skeleton->maps.cpus), &zero, programs->cpus);
	return programs->cpus;
}

uint64_t programs_skipped_runs(const struct programs *programs)
{
	struct bpf_program *program;
	uint64_t skipped = 0;

	bpf_object__for_each_program(program, programs->skeleton->obj) {
		struct bpf_prog_info info = { 0 };
		uint32_t size = sizeof(info);

		if (bpf_program__autoload(program) &&
		    !bpf_obj_get_info_by_fd(bpf_program__fd(program), &info, &size))
			skipped += info.recursion_misses;
	}
	return skipped;
}
