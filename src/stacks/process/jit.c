#include "stacks/process/jit.h"

#include <stdio.h>

#include "base/units.h"
#include "stacks/helper/io.h"
#include "stacks/process/perf_map.h"

/* A runtime needs a moment to create its map. */
#define START_UP_NS NS_PER_S
/* Looking up a name reads the map again, but not more often than this. */
#define FRESH_NS (5 * NS_PER_MS)
/* How long after a process's first generated code we may come to hear of it. */
#define LATENESS_NS (60 * NS_PER_S)
/* File times and start times are both coarse. */
#define CLOCK_SLACK_NS (2 * NS_PER_S)

/* Shared with forked children. */
struct shared_map {
	size_t users;
	struct perf_map *names;
};

struct jit {
	struct proc *proc;
	struct notes *notes;
	enum runtime runtime;
	struct proc_identity identity;
	bool has_code, identified, advised;
	struct shared_map *own, *inherited;
	uint64_t version, created_unix_ns, read_ns;
};

static uint64_t last_version;

static void release_map(struct shared_map *map)
{
	if (!map || --map->users)
		return;
	perf_map_destroy(map->names);
	free(map);
}

static void identify(struct jit *jit)
{
	jit->identified |= proc_read_identity(jit->proc->id, &jit->identity);
}

struct jit *jit_create(struct proc *proc, struct notes *notes)
{
	struct jit *jit = xcalloc(1, sizeof(*jit));

	jit->proc = proc;
	jit->notes = notes;
	jit->version = ++last_version;
	jit->created_unix_ns = clock_ns(CLOCK_REALTIME);
	identify(jit);
	proc_update_root(jit->proc);
	return jit;
}

struct jit *jit_fork(const struct jit *parent, struct proc *child)
{
	struct jit *jit = jit_create(child, parent->notes);

	jit->runtime = parent->runtime;
	jit->has_code = parent->has_code;
	jit->advised = true; /* what there is to say is said of the parent */
	jit->inherited = parent->own ? parent->own : parent->inherited;
	if (jit->inherited)
		jit->inherited->users++;
	return jit;
}

void jit_destroy(struct jit *jit)
{
	if (!jit)
		return;
	release_map(jit->own);
	release_map(jit->inherited);
	free(jit);
}

void jit_set_runtime(struct jit *jit, enum runtime runtime)
{
	jit->runtime = runtime;
}

enum runtime jit_runtime(const struct jit *jit)
{
	return jit->runtime;
}

/* Anyone can write to /tmp, and an earlier holder of the pid may have left its map there. */
static const char *objection_to(struct jit *jit, int fd)
{
	struct stat status;

	if (!io_status(fd, "", &status))
		return "cannot be read";
	if (status.st_uid && status.st_uid != jit->identity.uid)
		identify(jit); /* it may have changed its user since */
	if (jit->identified && status.st_uid && status.st_uid != jit->identity.uid)
		return "belongs to another user";

	uint64_t started_ns =
		jit->identified ? jit->identity.start_unix_ns : jit->created_unix_ns - LATENESS_NS;

	if (status.st_mtim.tv_sec * NS_PER_S + CLOCK_SLACK_NS < started_ns)
		return "is older than its process";
	return NULL;
}

static uint32_t inner_pid_of(const struct jit *jit)
{
	if (jit->proc->inner_pid)
		return jit->proc->inner_pid;
	return jit->identity.inner_pid ? jit->identity.inner_pid : jit->proc->pid;
}

static void note_about_map(const struct jit *jit, const char *path, const char *problem)
{
	AUTO_FREE char *text = xasprintf("%s %s, so JIT frames lack its names", path, problem);

	notes_give(jit->notes, text);
}

static void read_map(struct jit *jit)
{
	char path[32];

	jit->read_ns = clock_ns(CLOCK_MONOTONIC);
	if (!root_is_open(jit->proc->root))
		proc_update_root(jit->proc);
	snprintf(path, sizeof(path), "/tmp/perf-%u.map", inner_pid_of(jit));

	AUTO_CLOSE int fd = root_find_unless_link(jit->proc->root, path);

	if (fd < 0)
		return;

	const char *objection = objection_to(jit, fd);

	if (objection) {
		note_about_map(jit, path, objection);
		return;
	}
	if (!jit->own) {
		jit->own = xcalloc(1, sizeof(*jit->own));
		*jit->own = (struct shared_map){ 1, perf_map_create() };
	}
	if (perf_map_update(jit->own->names, fd))
		jit->version = ++last_version;
	if (perf_map_overflowed(jit->own->names))
		note_about_map(jit, path, "is past the limit of 4 GiB, or 128 MiB of live names");
}

static void advise(struct jit *jit)
{
	const struct runtime_info *info = runtime_info(jit->runtime);

	if (jit->own || jit->advised)
		return;
	jit->advised = true;
	notes_give(jit->notes, info->missing_map_advice);
}

void jit_set_has_code(struct jit *jit)
{
	jit->has_code = true;
}

void jit_refresh(struct jit *jit)
{
	uint64_t started_ns = jit->identified ? jit->identity.start_unix_ns : jit->created_unix_ns;

	if (jit->own && perf_map_checkpoint(jit->own->names))
		jit->version = ++last_version;
	if (jit->has_code)
		read_map(jit);
	if (clock_ns(CLOCK_REALTIME) > started_ns + START_UP_NS)
		advise(jit);
}

void jit_finish(struct jit *jit)
{
	if (!jit->own && jit->has_code)
		read_map(jit);
	advise(jit);
}

static void read_map_if_stale(struct jit *jit)
{
	if (clock_ns(CLOCK_MONOTONIC) - jit->read_ns > FRESH_NS)
		read_map(jit);
}

uint64_t jit_version(struct jit *jit)
{
	/* A name that the caller has kept may have been replaced. */
	if (jit->own)
		read_map_if_stale(jit);
	return jit->version;
}

const char *jit_name(struct jit *jit, uint64_t address)
{
	read_map_if_stale(jit);

	const char *name = jit->own ? perf_map_find(jit->own->names, address) : NULL;

	return name || !jit->inherited ? name : perf_map_find(jit->inherited->names, address);
}

bool jit_name_is_in_doubt(struct jit *jit, uint64_t address)
{
	return jit->own && perf_map_is_in_doubt(jit->own->names, address);
}
