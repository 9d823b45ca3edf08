#include "probe/probes.h"

#include <bpf/libbpf.h>
#include <errno.h>
#include <pthread.h>
#include <sys/stat.h>
#include <unistd.h>

/* Each probe holds two descriptors, and takes the kernel tens of milliseconds to remove. */
enum {
	PROBED_PROCESSES_MOST = 256
};

typedef VEC(struct bpf_link *) link_vec;

static void *remove_probes(void *pointer)
{
	link_vec *links = pointer;

	vec_for_each(link, links)
		bpf_link__destroy(*link);
	vec_deinit(links);
	free(links);
	return NULL;
}

/* The exits first, so that no call is seen to begin and never to end. */
static struct error *probe_function(struct probes *probes, const struct span_site *span,
				    uint32_t pid, link_vec *links)
{
	const struct probe_site *site = &span->site;
	AUTO_FREE char *path = xasprintf("/proc/self/fd/%d", site->fd);
	struct probe entry = { site->file_offset,
			       span->function | (site->exits.loops_to_entry ? RAW_PROBE_LOOPS : 0),
			       .is_exit = false };

	for (size_t i = 0; i < site->exits.count; i++) {
		const struct function_exit *exit = &site->exits.items[i];
		struct probe probe = { exit->file_offset,
				       span->function | (exit->onward ? RAW_PROBE_AFTER_RETURN : 0),
				       .is_exit = true };

		TRY(programs_probe(probes->programs, pid, path, probe, vec_add(links)));
	}
	return programs_probe(probes->programs, pid, path, entry, vec_add(links));
}

static struct error *probe_process(struct probes *probes, uint32_t pid)
{
	if (map_get(&probes->probed, pid))
		return NULL;

	link_vec *links = xcalloc(1, sizeof(*links));

	map_put_pointer(&probes->probed, pid, links);
	vec_for_each(site, &probes->sites)
		TRY(probe_function(probes, site, pid, links));
	return NULL;
}

static const struct span_site *known_site(const struct probes *probes,
					  const struct probe_site *site)
{
	struct stat file, other;

	vec_for_each(known, &probes->sites)
		if (known->site.file_offset == site->file_offset && !fstat(site->fd, &file) &&
		    !fstat(known->site.fd, &other) && file.st_dev == other.st_dev &&
		    file.st_ino == other.st_ino)
			return known;
	return NULL;
}

static void take_sites(struct probes *probes, struct probe_sites *found, uint32_t function)
{
	if (found->omission)
		span_notes_omission(probes->notes, function, found->omission);
	vec_for_each(site, &found->list) {
		const struct span_site *known = known_site(probes, site);

		if (known) {
			span_notes_same_code(probes->notes, function, known->function);
			continue;
		}
		vec_push(&probes->sites, (struct span_site){ *site, function });
		site->fd = -1;
	}
}

static bool is_recorded(const struct target *target, const struct target_member *member)
{
	return target->records_command || member->pid != (uint32_t)target->launch.pid;
}

/* One process that has the function is enough. One that could not bear the probes forbids them,
 * since all processes get the same. */
static struct error *find_function(struct probes *probes, const char *name, uint32_t function,
				   const struct target *target, struct processes *processes)
{
	struct error *absence = NULL;
	bool is_found = false;

	vec_for_each(member, &target->members) {
		if (!is_recorded(target, member))
			continue;

		CLEANUP(probe_sites_deinit) struct probe_sites found = { 0 };
		struct error *error =
			target->records_command
				? probe_sites_in_program(target->launch.path, name, &found)
				: probe_sites_in_space(
					  processes_attach(processes, member->pid)->space, name,
					  &found);

		if (error && found.is_defined) {
			error_destroy(absence);
			return error;
		}
		if (absence)
			error_destroy(error);
		else
			absence = error;
		is_found |= found.is_defined;
		take_sites(probes, &found, function);
	}
	if (is_found)
		error_destroy(TAKE(absence));
	return absence;
}

static void probe_if_possible(struct probes *probes, uint32_t pid)
{
	if (!probes->sites.count)
		return;

	struct error *error =
		probes->probed.count < PROBED_PROCESSES_MOST
			? probe_process(probes, pid)
			: error_new("%d processes have probes already", PROBED_PROCESSES_MOST);

	if (error && error->errnum != ESRCH && !probes->warned_of_failure) {
		AUTO_FREE char *text =
			xasprintf("some processes have no spans: %s", error->message);

		probes->warned_of_failure = true;
		feed_note(probes->feed, text);
	}
	error_destroy(error);
}

struct error *probes_init(struct probes *probes, const struct recorder_options *options,
			  const struct target *target, struct programs *programs,
			  struct processes *processes, struct span_notes *notes)
{
	probes->notes = notes;
	probes->programs = programs;
	probes->feed = processes->feed;
	for (size_t i = 0; i < options->spans.count; i++)
		TRY(find_function(probes, options->spans.items[i], i, target, processes));
	vec_for_each(member, &target->members) {
		if (probes->sites.count && is_recorded(target, member) && member->awaited)
			TRY(probe_process(probes, member->pid));
		else if (is_recorded(target, member))
			probe_if_possible(probes, member->pid);
	}
	return NULL;
}

void probes_deinit(struct probes *probes)
{
	map_for_each(slot, &probes->probed)
		remove_probes(slot->pointer);
	map_deinit(&probes->probed);
	vec_for_each(site, &probes->sites)
		close(site->site.fd);
	vec_deinit(&probes->sites);
}

void probes_follow_fork(struct probes *probes, uint32_t pid)
{
	if (probes->sites.count && !probes->warned_of_forks) {
		probes->warned_of_forks = true;
		feed_note(probes->feed, "a new process gets its probes up to 0.1 s after its fork, "
					"so its first calls are missing from the spans");
	}
	probe_if_possible(probes, pid);
}

void probes_tidy(struct probes *probes, const struct processes *processes)
{
	link_vec *links = xcalloc(1, sizeof(*links));
	pthread_t remover;

	map_sweep(sweep, &probes->probed) {
		if (map_get(&processes->by_pid, sweep.entry.key))
			continue;

		AUTO_FREE link_vec *own = sweep.entry.pointer;

		vec_for_each(link, own)
			vec_push(links, *link);
		vec_deinit(own);
		map_remove(&probes->probed, sweep.entry.key);
	}
	/* On another thread, since the rings would overflow meanwhile. */
	if (links->count && !pthread_create(&remover, NULL, remove_probes, links))
		pthread_detach(remover);
	else
		remove_probes(links);
}
