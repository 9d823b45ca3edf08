#include "store/preamble.h"

#include "base/vec.h"
#include "store/schema.h"

enum {
	NOTES_MAX = 256
};

struct live_thread {
	struct record thread;
	struct record progress; /* of type RECORD_PROGRESS once there has been one */
	string_id label;
};

struct process {
	VEC(struct record_mapping) mappings;
	size_t thread_count;
};

struct preamble {
	struct record info, checkpoint;
	struct record detail; /* of type RECORD_DETAIL once there has been one */
	VEC(struct record) events, notes;
	struct map threads, processes;
};

static void process_destroy(struct process *process)
{
	vec_deinit(&process->mappings);
	free(process);
}

struct preamble *preamble_create(void)
{
	return xcalloc(1, sizeof(struct preamble));
}

void preamble_destroy(struct preamble *preamble)
{
	if (!preamble)
		return;
	map_for_each(entry, &preamble->threads)
		free(entry->pointer);
	map_for_each(entry, &preamble->processes)
		process_destroy(entry->pointer);
	map_deinit(&preamble->threads);
	map_deinit(&preamble->processes);
	vec_deinit(&preamble->events);
	vec_deinit(&preamble->notes);
	free(preamble);
}

static struct process *process_of(struct preamble *preamble, uint32_t pid)
{
	struct process *process = map_get_pointer(&preamble->processes, pid);

	if (!process) {
		process = xcalloc(1, sizeof(*process));
		map_put_pointer(&preamble->processes, pid, process);
	}
	return process;
}

static void observe_mapping(struct preamble *preamble, const struct record_mapping *mapping)
{
	struct process *process = process_of(preamble, mapping->pid);
	size_t kept = 0;

	vec_for_each(old, &process->mappings) {
		if (old->start < mapping->start ||
		    old->start + old->size > mapping->start + mapping->size)
			process->mappings.items[kept++] = *old;
	}
	process->mappings.count = kept;
	vec_push(&process->mappings, *mapping);
}

static void forget_mappings_before(struct process *process, uint64_t time_ns)
{
	size_t kept = 0;

	vec_for_each(mapping, &process->mappings) {
		if (mapping->time_ns >= time_ns)
			process->mappings.items[kept++] = *mapping;
	}
	process->mappings.count = kept;
}

static void observe_thread(struct preamble *preamble, const struct record_thread *record)
{
	struct live_thread *live = map_get_pointer(&preamble->threads, record->thread);
	struct process *process = process_of(preamble, record->pid);
	thread_id parent = record->parent;

	if (live) {
		process_of(preamble, live->thread.thread.pid)->thread_count--;
		parent = live->thread.thread.parent;
	} else {
		live = xcalloc(1, sizeof(*live));
		map_put_pointer(&preamble->threads, record->thread, live);
	}
	process->thread_count++;
	live->thread.type = RECORD_THREAD;
	live->thread.thread = *record;
	live->thread.thread.parent = parent;
}

static void observe_progress(struct preamble *preamble, const struct record_progress *progress)
{
	struct live_thread *live = map_get_pointer(&preamble->threads, progress->thread);

	live->progress.type = RECORD_PROGRESS;
	live->progress.progress = *progress;
	live->progress.progress.tally = (struct tally){ 0 };
}

static void observe_label(struct preamble *preamble, const struct record_label *label)
{
	((struct live_thread *)map_get_pointer(&preamble->threads, label->thread))->label =
		label->label;
}

static void observe_thread_end(struct preamble *preamble, thread_id thread)
{
	struct live_thread *live = map_get_pointer(&preamble->threads, thread);

	process_of(preamble, live->thread.thread.pid)->thread_count--;
	map_remove(&preamble->threads, thread);
	free(live);
}

static void observe_note(struct preamble *preamble, string_id text)
{
	vec_for_each(note, &preamble->notes) {
		if (note->note.text == text)
			return;
	}
	if (preamble->notes.count < NOTES_MAX)
		vec_push(&preamble->notes,
			 (struct record){ .type = RECORD_NOTE, .note = { text } });
}

/* Not at the last thread's end, since mappings may come before the first thread or after it. */
static void forget_dead_processes(struct preamble *preamble)
{
	map_sweep(sweep, &preamble->processes) {
		struct process *process = sweep.entry.pointer;

		if (!process->thread_count) {
			map_remove(&preamble->processes, sweep.entry.key);
			process_destroy(process);
		}
	}
}

void preamble_observe(struct preamble *preamble, const struct record *record)
{
	switch (record->type) {
	case RECORD_INFO:
		preamble->info = (struct record){ .type = RECORD_INFO, .info = record->info };
		break;
	case RECORD_EVENT:
		vec_push(&preamble->events,
			 (struct record){ .type = RECORD_EVENT, .event = record->event });
		break;
	case RECORD_THREAD:
		observe_thread(preamble, &record->thread);
		if (record->thread.change == THREAD_EXECED)
			forget_mappings_before(process_of(preamble, record->thread.pid),
					       record->thread.time_ns);
		break;
	case RECORD_PROGRESS:
		observe_progress(preamble, &record->progress);
		break;
	case RECORD_LABEL:
		observe_label(preamble, &record->label);
		break;
	case RECORD_THREAD_END:
		observe_thread_end(preamble, record->thread_end.thread);
		break;
	case RECORD_MAPPING:
		observe_mapping(preamble, &record->mapping);
		break;
	case RECORD_DETAIL:
		preamble->detail =
			(struct record){ .type = RECORD_DETAIL, .detail = record->detail };
		break;
	case RECORD_NOTE:
		observe_note(preamble, record->note.text);
		break;
	case RECORD_CHECKPOINT:
		/* Without its losses, which belong to the file before. */
		preamble->checkpoint.type = RECORD_CHECKPOINT;
		preamble->checkpoint.checkpoint.time_ns = record->checkpoint.time_ns;
		preamble->checkpoint.checkpoint.unix_ns = record->checkpoint.unix_ns;
		forget_dead_processes(preamble);
		break;
	default:
		break;
	}
}

void preamble_move(struct preamble *preamble, const struct catalog *from, struct catalog *to)
{
	schema_move_record(&preamble->info, from, to);
	vec_for_each(event, &preamble->events)
		schema_move_record(event, from, to);
	vec_for_each(note, &preamble->notes)
		schema_move_record(note, from, to);
	map_for_each(entry, &preamble->threads) {
		struct live_thread *live = entry->pointer;

		schema_move_record(&live->thread, from, to);
		live->label = catalog_copy_string(to, from, live->label);
		if (live->progress.type == RECORD_PROGRESS)
			schema_move_record(&live->progress, from, to);
	}
	map_for_each(entry, &preamble->processes) {
		vec_for_each(mapping, &((struct process *)entry->pointer)->mappings)
			mapping->module = catalog_copy_module(to, from, mapping->module);
	}
}

static int compare_keys(const void *a, const void *b)
{
	return COMPARE(((const struct map_entry *)a)->key, ((const struct map_entry *)b)->key);
}

/* In the order of their birth, so that parents come before their children. */
static void replay_threads(const struct preamble *preamble, const struct rules *rules,
			   void (*take)(void *context, const struct record *record), void *context)
{
	VEC(struct map_entry) sorted = { 0 };

	map_for_each(entry, &preamble->threads)
		vec_push(&sorted, *entry);
	vec_sort(&sorted, compare_keys);
	vec_for_each(entry, &sorted) {
		const struct live_thread *live = entry->pointer;
		const struct anchor *anchor = rules_anchor(rules, entry->key);
		struct record found = live->thread;

		found.thread.change = THREAD_FOUND;
		found.thread.time_ns = anchor->time_ns;
		found.thread.totals = anchor->totals;
		take(context, &found);
		if (live->label)
			take(context, &(struct record){ .type = RECORD_LABEL,
							.label = { entry->key, live->label } });
		if (live->progress.type == RECORD_PROGRESS &&
		    live->progress.progress.time_ns == anchor->time_ns)
			take(context, &live->progress);
	}
	vec_deinit(&sorted);
}

void preamble_replay(const struct preamble *preamble, const struct rules *rules,
		     void (*take)(void *context, const struct record *record), void *context)
{
	struct record record = preamble->info;

	record.info.start_ns = preamble->checkpoint.checkpoint.time_ns;
	record.info.start_unix_ns = preamble->checkpoint.checkpoint.unix_ns;
	take(context, &record);
	vec_for_each(event, &preamble->events)
		take(context, event);
	vec_for_each(note, &preamble->notes)
		take(context, note);
	if (preamble->detail.type == RECORD_DETAIL)
		take(context, &preamble->detail);
	replay_threads(preamble, rules, take, context);
	record.type = RECORD_MAPPING;
	map_for_each(entry, &preamble->processes) {
		vec_for_each(mapping, &((struct process *)entry->pointer)->mappings) {
			record.mapping = *mapping;
			take(context, &record);
		}
	}
	take(context, &preamble->checkpoint);
}
