#include "output/export/export_threads.h"

#include "base/map.h"

/* Above the kernel's highest, which is 2^22. */
#define FIRST_MADE_UP_ID 10000001U

struct numbering {
	struct map by_source; /* source and real id -> exported id */
	struct map taken;
	uint32_t next_made_up;
};

static uint64_t source_key(const struct thread *thread, uint32_t id)
{
	return (uint64_t)thread->source << 32 | id;
}

static uint32_t take_id(struct numbering *numbering, uint32_t wanted)
{
	uint32_t id = wanted;

	/* Consumers keep 0 for the idle task. */
	while (!id || id > INT32_MAX || map_get(&numbering->taken, id))
		id = numbering->next_made_up++;
	map_put(&numbering->taken, id, true);
	return id;
}

/* Pids and tids share the numbers, so that a main thread's two ids stay equal. */
static uint32_t id_of(struct numbering *numbering, const struct thread *thread, uint32_t real_id)
{
	uint32_t id = map_get(&numbering->by_source, source_key(thread, real_id));

	if (!id) {
		id = take_id(numbering, real_id);
		map_put(&numbering->by_source, source_key(thread, real_id), id);
	}
	return id;
}

static void assign_ids(export_threads *threads, const struct recording *recording)
{
	struct numbering numbering = { .next_made_up = FIRST_MADE_UP_ID };
	CLEANUP(map_deinit) struct map pids = { 0 };
	CLEANUP(map_deinit) struct map tids = { 0 };

	vec_for_each(thread, &recording->threads) {
		struct export_thread *entry = vec_add(threads);

		if (!thread->selected)
			continue;
		entry->pid = id_of(&numbering, thread, thread->pid);
		entry->tid = id_of(&numbering, thread, thread->tid);
		/* The kernel gave the tid out again. */
		if (map_get(&tids, entry->tid))
			entry->tid = take_id(&numbering, thread->tid);
		entry->first_of_process = !map_get(&pids, entry->pid);
		map_put(&pids, entry->pid, true);
		map_put(&tids, entry->tid, true);
	}
	map_deinit(&numbering.by_source);
	map_deinit(&numbering.taken);
}

static char *name_with_id(struct labels *labels, const struct thread *thread, const char *kind,
			  uint32_t real_id, uint32_t exported_id)
{
	const char *comm =
		export_comm(labels, thread - labels->recording->threads.items, thread->comm);

	return real_id == exported_id ? xstrdup(comm)
				      : xasprintf("%s (%s %u)", comm, kind, real_id);
}

export_threads export_threads_of(struct labels *labels)
{
	const struct recording *recording = labels->recording;
	CLEANUP(map_deinit) struct map leaders = { 0 };
	export_threads threads = { 0 };

	assign_ids(&threads, recording);
	vec_for_each(thread, &recording->threads) {
		uint64_t key = source_key(thread, thread->pid);

		if (thread->tid == thread->pid || !map_get(&leaders, key))
			map_put_pointer(&leaders, key, thread);
	}
	vec_for_each(entry, &threads) {
		const struct thread *thread = &recording->threads.items[entry - threads.items];
		const struct thread *leader =
			map_get_pointer(&leaders, source_key(thread, thread->pid));

		if (!thread->selected)
			continue;
		entry->name = name_with_id(labels, thread, "tid", thread->tid, entry->tid);
		entry->process_name = name_with_id(labels, leader, "pid", thread->pid, entry->pid);
	}
	return threads;
}

void export_threads_deinit(export_threads *threads)
{
	vec_for_each(entry, threads) {
		free(entry->name);
		free(entry->process_name);
	}
	vec_deinit(threads);
}

const char *export_comm(struct labels *labels, thread_index thread, string_id comm)
{
	return labels_thread(labels, recording_host_of(labels->recording, thread), comm,
			     labels->recording->threads.items[thread].kernel_thread);
}

char *export_title(const struct recording *recording)
{
	if (recording->sources.count != 1)
		return xasprintf("offcpu: %zu recordings", recording->sources.count);

	const struct record_info *info = &recording->sources.items[0].info;

	return xasprintf("offcpu: %s on %s", catalog_string(recording->catalog, info->target),
			 catalog_string(recording->catalog, info->host));
}

char *export_waker(const struct recording *recording, const struct waker *waker)
{
	const struct catalog *catalog = recording->catalog;

	if (waker->kind == WAKER_UNKNOWN)
		return NULL;
	if (waker->kind == WAKER_THREAD)
		return xasprintf("%s (%u)", catalog_string(catalog, waker->task.comm),
				 waker->task.tid);
	if (!waker->source)
		return xstrdup(waker_kind_name(waker->kind));
	return xasprintf("%s: %s", waker_kind_name(waker->kind),
			 catalog_string(catalog, waker->source));
}
