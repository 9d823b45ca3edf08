/* Attaches the loaded programs to their hooks and to the perf events. */
#include <linux/perf_event.h>
#include <sys/ioctl.h>

#include "record/bpf/programs.h"
#include "record/bpf/programs_private.h"

static struct error *attach(struct bpf_program *program, struct bpf_link **link)
{
	*link = bpf_program__attach(program);
	if (*link)
		return NULL;

	int errnum = errno;
	AUTO_FREE char *action = xasprintf("attach to %s", bpf_program__section_name(program));

	return bpf_failure(errnum, action);
}

static struct error *attach_resume(struct offcpu_bpf *skeleton, struct kernel_symbols *symbols)
{
	if (bpf_program__autoload(skeleton->progs.offcpu_resume))
		return attach(skeleton->progs.offcpu_resume, &skeleton->links.offcpu_resume);

	const char *name = NULL;

	kernel_symbols_find(symbols, "finish_task_switch", &name);
	for (int guess = 0; guess < 2 && !skeleton->links.offcpu_resumed; guess++)
		skeleton->links.offcpu_resumed =
			bpf_program__attach_kprobe(skeleton->progs.offcpu_resumed, false,
						   name
							   ?: guess ? "finish_task_switch"
								    : "finish_task_switch.isra.0");
	if (!skeleton->links.offcpu_resumed)
		return bpf_failure(errno, "probe finish_task_switch");
	return NULL;
}

struct error *programs_attach_switch_hooks(struct programs *programs,
					   struct kernel_symbols *symbols)
{
	struct offcpu_bpf *skeleton = programs->skeleton;
	uint64_t hrtimer_wakeup = kernel_symbols_find(symbols, "hrtimer_wakeup", NULL);

	TRY(attach_resume(skeleton, symbols));
	TRY(attach(skeleton->progs.offcpu_switch, &skeleton->links.offcpu_switch));
	TRY(attach(skeleton->progs.offcpu_waking, &skeleton->links.offcpu_waking));
	TRY(attach(skeleton->progs.offcpu_fcntl, &skeleton->links.offcpu_fcntl));
	TRY(attach(skeleton->progs.offcpu_flock, &skeleton->links.offcpu_flock));
	programs_control(programs)->hrtimer_wakeup = hrtimer_wakeup;
	if (hrtimer_wakeup)
		TRY(attach(skeleton->progs.offcpu_timer, &skeleton->links.offcpu_timer));
	return NULL;
}

void programs_detach_switch_hooks(struct programs *programs)
{
	__typeof__(programs->skeleton->links) *all = &programs->skeleton->links;
	struct bpf_link **links[] = { &all->offcpu_timer,  &all->offcpu_flock,  &all->offcpu_fcntl,
				      &all->offcpu_waking, &all->offcpu_switch, &all->offcpu_resume,
				      &all->offcpu_resumed };

	for (size_t i = 0; i < ARRAY_SIZE(links); i++)
		bpf_link__destroy(TAKE(*links[i]));
}

/* The first pass learns the scheduler's clock, which the other programs need. */
static struct error *attach_for_sample_only(struct programs *programs)
{
	struct offcpu_bpf *skeleton = programs->skeleton;
	byte_vec nothing = { 0 };

	TRY(attach(skeleton->progs.offcpu_dying, &skeleton->links.offcpu_dying));
	TRY(attach(skeleton->progs.offcpu_freed, &skeleton->links.offcpu_freed));
	TRY(attach(skeleton->progs.offcpu_pass, &skeleton->links.offcpu_pass));

	struct error *error = programs_pass(programs, &nothing);

	vec_deinit(&nothing);
	return error;
}

struct error *programs_attach(struct programs *programs, struct kernel_symbols *symbols)
{
	struct offcpu_bpf *skeleton = programs->skeleton;

	TRY(skeleton->rodata->options.sample_only
		    ? attach_for_sample_only(programs)
		    : programs_attach_switch_hooks(programs, symbols));
	TRY(attach(skeleton->progs.offcpu_birth, &skeleton->links.offcpu_birth));
	TRY(attach(skeleton->progs.offcpu_exec, &skeleton->links.offcpu_exec));
	return attach(skeleton->progs.offcpu_threads, &skeleton->links.offcpu_threads);
}

static struct error *put_event(const struct bpf_map *map, uint32_t index, int fd)
{
	if (bpf_map_update_elem(bpf_map__fd(map), &index, &fd, BPF_ANY))
		return bpf_failure(errno, "hand a perf event to the BPF programs");
	return NULL;
}

struct error *programs_use_rings(struct programs *programs, int cpu, int events_fd, int stacks_fd)
{
	TRY(put_event(programs->skeleton->maps.stack_rings, cpu, stacks_fd));
	return put_event(programs->skeleton->maps.event_rings, cpu, events_fd);
}

struct error *programs_filter_samples(struct programs *programs, int cpu, const int *fds,
				      size_t count)
{
	const struct offcpu_bpf *skeleton = programs->skeleton;

	for (size_t i = 0; count > 1 && i < count; i++)
		TRY(put_event(skeleton->maps.counters, cpu * RAW_COUNTERS_MAX + i, fds[i]));
	if (ioctl(fds[0], PERF_EVENT_IOC_SET_BPF, bpf_program__fd(skeleton->progs.offcpu_sample)))
		return bpf_failure(errno, "attach to the sampling event");
	return NULL;
}
