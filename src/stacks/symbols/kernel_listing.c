#include "stacks/symbols/kernel_listing.h"

#include <stdio.h>
#include <sys/param.h>

#include "base/map.h"
#include "stacks/symbols/kernel_modules.h"

enum {
	READ_BUFFER_SIZE = 64 * 1024
};

struct entry {
	uint64_t address;
	uint32_t name; /* an offset in `names`; 0 for what only ends the function before it */
	uint32_t owner;
};

struct owner {
	char *path; /* "[kernel.kallsyms]", "[ext4]", "[bpf]" */
	uint64_t base, end;
};

struct kernel_listing {
	VEC(struct entry) entries;
	VEC(char) names;
	VEC(struct owner) owners;
	uint64_t modules_hash;
};

bool kernel_name_is_filler(const char *name)
{
	return strncmp(name, "__pfx_", 6) == 0 || strncmp(name, "__cfi_", 6) == 0 || *name == '$';
}

bool kernel_name_ends_code(const char *name)
{
	return strcmp(name, "_etext") == 0 || strcmp(name, "_einittext") == 0;
}

static uint32_t owner_index(struct kernel_listing *listing, const char *path)
{
	for (size_t i = listing->owners.count; i-- > 0;)
		if (strcmp(listing->owners.items[i].path, path) == 0)
			return i;
	vec_push(&listing->owners, (struct owner){ xstrdup(path), UINT64_MAX, UINT64_MAX });
	return listing->owners.count - 1;
}

static uint32_t add_name(struct kernel_listing *listing, const char *name)
{
	size_t size = strlen(name) + 1, offset = MAX(listing->names.count, 1);

	vec_reserve(&listing->names, offset + size);
	listing->names.items[0] = '\0';
	memcpy(listing->names.items + offset, name, size);
	listing->names.count = offset + size;
	return offset;
}

/* "ADDRESS TYPE NAME", and for modules a tab and "[MODULE]" */
static void add_line(struct kernel_listing *listing, char *line)
{
	char *at;
	struct entry entry = { .address = strtoull(line, &at, 16) };

	if (!entry.address || strnlen(at, 4) < 4)
		return;

	bool is_code = strchr("tTwW", at[1]);
	char *rest = at + 3;
	const char *name = strsep(&rest, "\t\n");

	if (kernel_name_is_filler(name))
		return;
	if (rest && *rest == '[')
		entry.owner = owner_index(listing, strsep(&rest, "\n"));
	else if (!is_code)
		return;
	if (is_code && !kernel_name_ends_code(name)) {
		struct owner *owner = &listing->owners.items[entry.owner];

		entry.name = add_name(listing, name);
		owner->base = MIN(owner->base, entry.address);
	}
	vec_push(&listing->entries, entry);
}

static uint64_t hash_modules(const kernel_module_vec *modules)
{
	uint64_t hash = 0;

	vec_for_each(module, modules)
		hash = hash_mix(hash_bytes(hash, module->path, strlen(module->path)),
				module->start);
	return hash;
}

/* Nothing else ends a module's last function. */
static void bound_modules(struct kernel_listing *listing, const char *folder)
{
	CLEANUP(kernel_modules_deinit) kernel_module_vec modules = { 0 };

	kernel_modules_read(&modules, folder);
	listing->modules_hash = hash_modules(&modules);
	vec_for_each(module, &modules) {
		uint32_t index = owner_index(listing, module->path);

		if (module->start)
			listing->owners.items[index].end = module->end;
	}
}

/* Of several names for one address, the one listed last is used. Section marks come first. */
static int compare_entries(const void *a, const void *b)
{
	const struct entry *left = a, *right = b;

	if (left->address != right->address)
		return COMPARE(left->address, right->address);
	return COMPARE(left->name, right->name);
}

/* Only variables are ever at address 0, so the rest of the file would show no address either. */
static bool shows_hidden_code(const char *line)
{
	size_t zeros = strspn(line, "0");

	return strncmp(line + zeros, " T ", 3) == 0;
}

struct kernel_listing *kernel_listing_read(const char *folder)
{
	struct kernel_listing *listing = xcalloc(1, sizeof(*listing));
	AUTO_FREE char *path = xasprintf("%s/kallsyms", folder);
	FILE *file = fopen(path, "re");
	AUTO_FREE char *line = NULL;
	AUTO_FREE char *buffer = xreallocarray(NULL, READ_BUFFER_SIZE, 1);
	size_t capacity = 0;

	owner_index(listing, KERNEL_PATH);
	if (!file)
		return listing;
	setvbuf(file, buffer, _IOFBF, READ_BUFFER_SIZE);
	while (getline(&line, &capacity, file) > 0 && !shows_hidden_code(line))
		add_line(listing, line);
	fclose(file);
	bound_modules(listing, folder);
	vec_sort(&listing->entries, compare_entries);
	return listing;
}

void kernel_listing_destroy(struct kernel_listing *listing)
{
	if (!listing)
		return;
	vec_for_each(owner, &listing->owners)
		free(owner->path);
	vec_deinit(&listing->owners);
	vec_deinit(&listing->entries);
	vec_deinit(&listing->names);
	free(listing);
}

bool kernel_listing_is_empty(const struct kernel_listing *listing)
{
	return !listing->entries.count;
}

bool kernel_listing_is_stale(const struct kernel_listing *listing, const char *folder)
{
	CLEANUP(kernel_modules_deinit) kernel_module_vec modules = { 0 };

	kernel_modules_read(&modules, folder);
	return hash_modules(&modules) != listing->modules_hash;
}

static struct entry *entry_before(const struct kernel_listing *listing, uint64_t address)
{
	size_t after = FIRST_WHERE(entry, &listing->entries, entry->address > address);

	return after ? &listing->entries.items[after - 1] : NULL;
}

void kernel_listing_remove(struct kernel_listing *listing, uint64_t address)
{
	struct entry *entry = entry_before(listing, address);

	if (entry && entry->address == address && entry->owner)
		entry->name = 0;
}

bool kernel_listing_locate(const struct kernel_listing *listing, uint64_t address,
			   struct kernel_function *function)
{
	const struct entry *entry = entry_before(listing, address);

	if (!entry || !entry->name || address - entry->address >= KERNEL_FUNCTION_SIZE_LIMIT)
		return false;

	const struct owner *owner = &listing->owners.items[entry->owner];

	*function = (struct kernel_function){ listing->names.items + entry->name, owner->path,
					      owner->base };
	return address < owner->end;
}

uint64_t kernel_listing_find(const struct kernel_listing *listing, const char *name,
			     const char **full_name)
{
	size_t length = strlen(name);

	vec_for_each(entry, &listing->entries) {
		const char *candidate = listing->names.items + entry->name;

		if (!entry->name || strncmp(candidate, name, length) != 0 ||
		    (candidate[length] && candidate[length] != '.') ||
		    strstr(candidate + length, ".cold"))
			continue;
		if (full_name)
			*full_name = candidate;
		return entry->address;
	}
	return 0;
}
