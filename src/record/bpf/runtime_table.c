#include "record/bpf/runtime_table.h"

#include <bpf/bpf.h>
#include <stdlib.h>

#include "base/memory.h"

struct entry {
	size_t users;
	struct raw_runtime runtime;
};

bool runtime_table_add(struct runtime_table *table, struct runtime_listing *listing, uint64_t space,
		       uint64_t family, const struct raw_runtime *runtime)
{
	runtime_table_remove(table, listing);
	listing->family = family;

	struct entry *entry = map_get_pointer(&table->entries, family);
	/* Siblings may each have loaded the runtime after the fork. */
	bool is_alike = !entry || !memcmp(&entry->runtime, runtime, sizeof(*runtime));
	uint64_t token = is_alike ? family : space;

	entry = map_get_pointer(&table->entries, token);
	if (!entry) {
		if (bpf_map_update_elem(table->map_fd, &token, runtime, BPF_ANY))
			return false;
		entry = xcalloc(1, sizeof(*entry));
		entry->runtime = *runtime;
		map_put_pointer(&table->entries, token, entry);
		table->control->has_runtimes = true;
	}
	entry->users++;
	listing->token = token;
	return true;
}

void runtime_table_remove(struct runtime_table *table, struct runtime_listing *listing)
{
	struct entry *entry = map_get_pointer(&table->entries, listing->token);

	if (entry && !--entry->users) {
		bpf_map_delete_elem(table->map_fd, &listing->token);
		map_remove(&table->entries, listing->token);
		free(entry);
	}
	*listing = (struct runtime_listing){ 0 };
}
