#include "record/decode/processes.h"

#include <pthread.h>

#include "base/units.h"
#include "stacks/process/managed.h"
#include "stacks/symbolize.h"

static void on_mapped(void *context, uint32_t pid, const struct mapping *mapping,
		      const char *build_id)
{
	struct processes *processes = context;
	struct feed *feed = processes->feed;
	struct process *process = map_get_pointer(&processes->by_pid, pid);

	if (process)
		unwind_cache_mapped(&processes->unwind_cache, &process->rules);
	/* JIT code makes anonymous mappings without end, and they name nothing. */
	if (processes->muted || !strncmp(mapping->path, "//anon", strlen("//anon")))
		return;

	struct module module = { feed_string(feed, mapping->path), feed_string(feed, build_id) };
	struct record record = { .type = RECORD_MAPPING };
	module_id next_new = catalog_counts(feed->catalog).modules;

	record.mapping =
		(struct record_mapping){ .pid = pid,
					 .module = catalog_add_module(feed->catalog, &module),
					 .time_ns = processes->unwind_cache.now_ns,
					 .start = mapping->start,
					 .size = mapping->size,
					 .file_offset = mapping->file_offset };
	processes->has_new_files |= mapping->time_ns && record.mapping.module == next_new;
	feed_put(feed, &record);
}

static void on_replaced(void *context, uint32_t pid, uint64_t start, uint64_t size)
{
	struct processes *processes = context;
	struct process *process = map_get_pointer(&processes->by_pid, pid);

	if (process)
		unwind_cache_replaced(&processes->unwind_cache, &process->rules, start, size);
}

static void on_note(void *context, const char *text)
{
	const struct processes *processes = context;

	feed_note(processes->feed, text);
}

void processes_init(struct processes *processes, struct feed *feed, struct raw_rule_bucket *rules,
		    struct programs *programs)
{
	struct spaces_listener listener = {
		.context = processes, .mapped = on_mapped, .replaced = on_replaced, .note = on_note
	};

	*processes =
		(struct processes){ .feed = feed,
				    .unwind_cache = { rules, .now_ns = clock_ns(CLOCK_MONOTONIC) },
				    .spaces = spaces_create(&listener) };
	runtime_table_init(&processes->runtimes, programs, feed);
}

static void name_late_frames(struct processes *processes, struct process *process)
{
	struct feed *feed = processes->feed;
	size_t kept = 0;

	if (!process->unnamed.count || process->unnamed_version == space_version(process->space))
		return;
	process->unnamed_version = space_version(process->space);
	vec_for_each(unnamed, &process->unnamed) {
		struct location location;

		space_locate(process->space, unnamed->address, &location, 1);
		if (location.unnamed || !location.jit) {
			process->unnamed.items[kept++] = *unnamed;
			continue;
		}

		struct record record = { .type = RECORD_FRAME_NAME };

		record.frame_name = (struct record_frame_name){ unnamed->frame,
								feed_string(feed, location.name) };
		feed_put(feed, &record);
		catalog_name_frame(feed->catalog, unnamed->frame, record.frame_name.name);
	}
	process->unnamed.count = kept;
}

/* What was known of the program that the process ran until now. */
static void forget_program(struct processes *processes, struct process *process)
{
	runtime_table_remove(&processes->runtimes, &process->listing);
	process_rules_leave(&process->rules);
	process->family = 0;
	vec_deinit(&process->unnamed);
}

void processes_deinit(struct processes *processes)
{
	map_for_each(entry, &processes->by_pid) {
		forget_program(processes, entry->pointer);
		free(entry->pointer);
	}
	map_deinit(&processes->by_pid);
	runtime_table_deinit(&processes->runtimes);
	unwind_cache_deinit(&processes->unwind_cache);
	if (processes->spaces)
		spaces_destroy(processes->spaces);
}

static void remove_process(struct processes *processes, uint32_t pid)
{
	struct process *process = map_get_pointer(&processes->by_pid, pid);

	if (!process)
		return;
	name_late_frames(processes, process);
	forget_program(processes, process);
	spaces_remove(processes->spaces, process->space);
	map_remove(&processes->by_pid, pid);
	free(process);
}

static struct process *add_process(struct processes *processes, uint32_t pid, struct space *space)
{
	struct process *process = xcalloc(1, sizeof(*process));

	*process = (struct process){ .pid = pid, .space = space, .rules.space = space };
	map_put_pointer(&processes->by_pid, pid, process);
	return process;
}

struct process *processes_attach(struct processes *processes, uint32_t pid)
{
	return map_get_pointer(&processes->by_pid, pid)
		       ?: add_process(processes, pid, spaces_attach(processes->spaces, pid));
}

void processes_expect(struct processes *processes, uint32_t pid)
{
	struct location unused;

	processes->muted = true;
	/* Until its exec it has our C library, which it will most likely load again. Reading that
	 * library's debug info later would hold up the first unwind rules, and cost stacks. */
	space_locate(processes_attach(processes, pid)->space, (uintptr_t)pthread_mutex_lock,
		     &unused, 1);
	processes->muted = false;
}

static void list_runtime(struct processes *processes, struct process *process)
{
	if (!process->family || process->family == process->listing.family)
		return;

	const struct managed *managed = space_managed(process->space);

	if (managed && managed->walker.walker)
		runtime_table_add(&processes->runtimes, &process->listing, process->rules.own.token,
				  process->family, &managed->walker);
}

struct process *processes_of(struct processes *processes, const struct raw_identity *task)
{
	struct process *process = processes_attach(processes, task->pid);

	if (unwind_cache_add_process(&processes->unwind_cache, &process->rules, task))
		space_set_inner_pid(process->space, task->inner_pid);
	process->silent_checkpoints = 0;
	if (task->space == process->rules.own.token)
		process->family = task->family;
	list_runtime(processes, process);
	return process;
}

void processes_keep(struct processes *processes, const struct raw_identity *task)
{
	if (space_is_unread(processes_of(processes, task)->space))
		spaces_attach(processes->spaces, task->pid);
}

void processes_fork(struct processes *processes, uint32_t parent_pid, uint32_t pid)
{
	const struct process *parent = map_get_pointer(&processes->by_pid, parent_pid);

	remove_process(processes, pid);
	if (parent)
		add_process(processes, pid, spaces_fork(processes->spaces, parent->space, pid));
}

void processes_map(struct processes *processes, uint32_t pid, const struct mapping *mapping)
{
	struct process *process = map_get_pointer(&processes->by_pid, pid);
	struct mapping timed = *mapping;

	timed.time_ns = processes->unwind_cache.now_ns;
	if (!process)
		return;
	space_map(process->space, &timed);
	list_runtime(processes, process);
}

void processes_exec(struct processes *processes, uint32_t pid)
{
	struct process *process = map_get_pointer(&processes->by_pid, pid);

	if (!process)
		return;
	name_late_frames(processes, process);
	forget_program(processes, process);
	space_exec(process->space);
}

void processes_read_again(struct processes *processes)
{
	map_for_each(entry, &processes->by_pid)
		spaces_attach(processes->spaces, entry->key);
}

void processes_tidy(struct processes *processes)
{
	enum {
		SILENT_CHECKPOINTS_MOST = 2
	};

	spaces_refresh(processes->spaces);
	map_sweep(sweep, &processes->by_pid) {
		struct process *process = sweep.entry.pointer;

		name_late_frames(processes, process);
		if (++process->silent_checkpoints > SILENT_CHECKPOINTS_MOST)
			remove_process(processes, process->pid);
	}
	unwind_cache_tidy(&processes->unwind_cache);
}

/* The same in any catalog. */
static uint64_t jit_frame_key(const struct catalog *catalog, frame_id id)
{
	const struct frame *frame = catalog_frame(catalog, id);
	const char *map_path =
		catalog_string(catalog, catalog_module(catalog, frame->module)->path);

	return hash_bytes(frame->offset, map_path, strlen(map_path));
}

void processes_migrate(struct processes *processes, const struct migration *migration)
{
	struct map moved = { 0 };

	for (frame_id id = 1; id < catalog_counts(migration->to).frames; id++)
		if (catalog_frame(migration->to, id)->unnamed)
			map_put(&moved, jit_frame_key(migration->to, id), id);
	map_for_each(entry, &processes->by_pid) {
		struct process *process = entry->pointer;
		size_t kept = 0;

		vec_for_each(unnamed, &process->unnamed) {
			unnamed->frame =
				map_get(&moved, jit_frame_key(migration->from, unnamed->frame));
			if (unnamed->frame)
				process->unnamed.items[kept++] = *unnamed;
		}
		process->unnamed.count = kept;
	}
	map_deinit(&moved);
}
