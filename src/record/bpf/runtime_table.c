#include "record/bpf/runtime_table.h"

#include <bpf/bpf.h>
#include <stdlib.h>

#include "base/memory.h"
#include "runtime/runtime.h"

struct entry {
	size_t users;
	struct raw_runtime runtime;
};

void runtime_table_init(struct runtime_table *table, struct programs *programs, struct feed *feed)
{
	*table = (struct runtime_table){ .programs = programs, .feed = feed };
}

void runtime_table_deinit(struct runtime_table *table)
{
	map_deinit(&table->entries);
}

static bool load_walker(struct runtime_table *table, enum raw_walker walker)
{
	if (table->walkers[walker] != WALKER_NOT_TRIED)
		return table->walkers[walker] == WALKER_LOADED;

	struct error *error = programs_load_walker(table->programs, walker);

	table->walkers[walker] = error ? WALKER_REFUSED : WALKER_LOADED;
	if (!error)
		return true;

	AUTO_FREE char *note = xasprintf("%s frames could not be taken in the kernel, so most are "
					 "missing or unknown: %s",
					 runtime_info((enum runtime)walker)->name, error->message);

	feed_note(table->feed, note);
	error_destroy(error);
	return false;
}

static void note_full(struct runtime_table *table)
{
	if (!table->was_full)
		feed_note(table->feed, "too many programs with a runtime ran at once, so some have "
				       "unknown frames in place of their own functions");
	table->was_full = true;
}

void runtime_table_add(struct runtime_table *table, struct runtime_listing *listing, uint64_t space,
		       uint64_t family, const struct raw_runtime *runtime)
{
	runtime_table_remove(table, listing);
	listing->family = family;
	if (!load_walker(table, runtime->walker))
		return;

	struct entry *entry = map_get_pointer(&table->entries, family);
	/* Siblings may each have loaded the runtime after the fork. */
	bool is_alike = !entry || !memcmp(&entry->runtime, runtime, sizeof(*runtime));
	uint64_t token = is_alike ? family : space;

	entry = map_get_pointer(&table->entries, token);
	if (!entry) {
		if (bpf_map_update_elem(programs_runtimes_fd(table->programs), &token, runtime,
					BPF_ANY)) {
			note_full(table);
			return;
		}
		entry = xcalloc(1, sizeof(*entry));
		entry->runtime = *runtime;
		map_put_pointer(&table->entries, token, entry);
		programs_control(table->programs)->has_runtimes = true;
	}
	entry->users++;
	listing->token = token;
}

void runtime_table_remove(struct runtime_table *table, struct runtime_listing *listing)
{
	struct entry *entry = map_get_pointer(&table->entries, listing->token);

	if (entry && !--entry->users) {
		bpf_map_delete_elem(programs_runtimes_fd(table->programs), &listing->token);
		map_remove(&table->entries, listing->token);
		free(entry);
	}
	*listing = (struct runtime_listing){ 0 };
}
