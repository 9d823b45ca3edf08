#include "probe/probes.h"

#include <bpf/libbpf.h>
#include <errno.h>
#include <pthread.h>
#include <sys/stat.h>
#include <unistd.h>

#include "records.h"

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

/* Any cookie may have RAW_PROBE_AFTER_RETURN. */
static struct error *attach(const struct bpf_program *hook, uint32_t pid, const char *path,
			    uint64_t file_offset, uint64_t cookie, link_vec *links)
{
	LIBBPF_OPTS(bpf_uprobe_opts, options, .bpf_cookie = cookie,
		    .retprobe = cookie & RAW_PROBE_AFTER_RETURN);
	struct bpf_link *link =
		bpf_program__attach_uprobe_opts(hook, (pid_t)pid, path, file_offset, &options);

	if (!link)
		return error_os(errno, "cannot place a probe in process %u%s", pid,
				errno == ESRCH ? ", whose main thread has ended" : "");
	vec_push(links, link);
	return NULL;
}

/* The exits first, so that no call is seen to begin and never to end. */
static struct error *probe_function(struct probes *probes, const struct span_site *span,
				    uint32_t pid, link_vec *links)
{
	const struct probe_site *site = &span->site;
	AUTO_FREE char *path = xasprintf("/proc/self/fd/%d", site->fd);

	for (size_t i = 0; i < site->exits.count; i++) {
		const struct function_exit *exit = &site->exits.items[i];

		TRY(attach(probes->on_exit, pid, path, exit->file_offset,
			   span->function | (exit->onward ? RAW_PROBE_AFTER_RETURN : 0), links));
	}
	return attach(probes->on_entry, pid, path, site->file_offset,
		      span->function | (site->exits.loops_to_entry ? RAW_PROBE_LOOPS : 0), links);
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

struct error *probes_add(struct probes *probes, const struct bpf_program *hook, uint32_t pid,
			 int path_fd, uint64_t file_offset, uint64_t cookie)
{
	AUTO_FREE char *path = xasprintf("/proc/self/fd/%d", path_fd);

	if (!map_get(&probes->probed, pid))
		map_put_pointer(&probes->probed, pid, xcalloc(1, sizeof(link_vec)));
	return attach(hook, pid, path, file_offset, cookie, map_get_pointer(&probes->probed, pid));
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

/* One process that has the function is enough. One that could not bear the probes forbids them,
 * since all processes get the same. */
static struct error *find_function(struct probes *probes, uint32_t function,
				   const probe_target_vec *targets)
{
	const char *name = probes->notes->names[function];
	struct error *absence = NULL;
	bool is_found = false;

	vec_for_each(target, targets) {
		CLEANUP(probe_sites_deinit) struct probe_sites found = { 0 };
		struct error *error =
			target->program ? probe_sites_in_program(target->program, name, &found)
					: probe_sites_in_space(target->space, name, &found);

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
		probes->notes->put(probes->notes->context, text);
	}
	error_destroy(error);
}

struct error *probes_init(struct probes *probes, const probe_target_vec *targets,
			  const struct bpf_program *on_entry, const struct bpf_program *on_exit,
			  struct span_notes *notes)
{
	*probes = (struct probes){ .on_entry = on_entry, .on_exit = on_exit, .notes = notes };
	for (size_t i = 0; i < notes->count; i++)
		TRY(find_function(probes, i, targets));
	vec_for_each(target, targets) {
		if (probes->sites.count && target->required)
			TRY(probe_process(probes, target->pid));
		else
			probe_if_possible(probes, target->pid);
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
		probes->notes->put(probes->notes->context,
				   "a new process gets its probes up to 0.1 s after its fork, "
				   "so its first calls are missing from the spans");
	}
	probe_if_possible(probes, pid);
}

void probes_tidy(struct probes *probes, const struct map *living)
{
	link_vec *links = xcalloc(1, sizeof(*links));
	pthread_t remover;

	map_sweep(sweep, &probes->probed) {
		if (map_get(living, sweep.entry.key))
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
