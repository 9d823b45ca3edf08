#include "stacks/symbols/kernel_symbols.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/param.h>
#include <unistd.h>

#include "base/vec.h"
#include "stacks/elf/elf_file.h"
#include "stacks/symbols/demangle.h"

struct added {
	uint64_t address, size;
	char *name;
	const char *owner;
};

struct kernel_symbols {
	const char *folder;
	struct kernel_lookup *lookup; /* may be NULL */
	VEC(struct added) added;
	char build_id[BUILD_ID_TEXT_SIZE];
	bool has_trampolines;
	char *name; /* of the latest answer */
};

static void read_build_id(char text[BUILD_ID_TEXT_SIZE])
{
	AUTO_CLOSE int fd = open("/sys/kernel/notes", O_RDONLY | O_CLOEXEC);
	uint8_t notes[4096];
	ssize_t size = fd < 0 ? 0 : read(fd, notes, sizeof(notes));

	build_id_format(build_id_in_notes((struct bytes){ notes, MAX(size, 0) }), text);
}

/* The lines read "ADDRESS TYPE NAME", and for modules a tab and "[MODULE]". Returns the address
 * for which `visit` is first true, or 0. It takes the kernel about 0.1 s to list them all. */
static uint64_t search_listing(struct kernel_symbols *symbols,
			       bool (*visit)(struct kernel_symbols *symbols, uint64_t address,
					     const char *name, const char *owner))
{
	AUTO_FREE char *path = xasprintf("%s/kallsyms", symbols->folder);
	FILE *file = fopen(path, "re");
	char line[1024], name[512], owner[64];
	uint64_t found = 0;

	if (!file)
		return 0;
	while (!found && fgets(line, sizeof(line), file)) {
		char *rest;
		uint64_t address = strtoull(line, &rest, 16);

		*owner = '\0';
		if (sscanf(rest, " %*[tTwW] %511s %63s", name, owner) > 0 &&
		    visit(symbols, address, name, owner))
			found = address;
	}
	fclose(file);
	return found;
}

struct kernel_symbols *kernel_symbols_create(const char *folder,
					     const struct kernel_resolver *resolver)
{
	struct kernel_symbols *symbols = xcalloc(1, sizeof(*symbols));

	symbols->folder = folder;
	symbols->lookup = resolver ? kernel_lookup_create(resolver, folder) : NULL;
	read_build_id(symbols->build_id);
	return symbols;
}

void kernel_symbols_destroy(struct kernel_symbols *symbols)
{
	if (!symbols)
		return;
	vec_for_each(added, &symbols->added)
		free(added->name);
	vec_deinit(&symbols->added);
	kernel_lookup_destroy(symbols->lookup);
	free(symbols->name);
	free(symbols);
}

bool kernel_symbols_hidden(const struct kernel_symbols *symbols)
{
	return !symbols->lookup;
}

void kernel_symbols_remove(struct kernel_symbols *symbols, uint64_t address)
{
	vec_for_each(added, &symbols->added) {
		if (added->address == address) {
			free(added->name);
			*added = symbols->added.items[--symbols->added.count];
			return;
		}
	}
}

void kernel_symbols_add(struct kernel_symbols *symbols, uint64_t address, uint64_t size,
			const char *name)
{
	kernel_symbols_remove(symbols, address);
	vec_push(&symbols->added, (struct added){ .address = address,
						  .size = size,
						  .name = xstrdup(name),
						  .owner = "[bpf]" });
}

/* The kernel lists the pages that ftrace and kprobes generate, but does not look them up. */
static bool add_trampoline(struct kernel_symbols *symbols, uint64_t address, const char *name,
			   const char *owner)
{
	static const char *const owners[] = { "[__builtin__ftrace]", "[__builtin__kprobes]" };

	for (size_t i = 0; i < ARRAY_SIZE(owners); i++)
		if (!strcmp(owner, owners[i]))
			vec_push(&symbols->added, (struct added){ .address = address,
								  .size = getpagesize(),
								  .name = xstrdup(name),
								  .owner = owners[i] });
	return false;
}

static bool locate_added(const struct kernel_symbols *symbols, uint64_t address,
			 struct kernel_function *function)
{
	vec_for_each(added, &symbols->added) {
		if (address - added->address < added->size) {
			*function = (struct kernel_function){ .name = added->name,
							      .owner = added->owner,
							      .base = added->address };
			return true;
		}
	}
	return false;
}

static bool locate(struct kernel_symbols *symbols, uint64_t address,
		   struct kernel_function *function)
{
	if (locate_added(symbols, address, function))
		return true;
	if (symbols->lookup && kernel_lookup_locate(symbols->lookup, address, function))
		return true;
	/* Once is enough, since the kernel announces those that it makes later. */
	if (!symbols->lookup || (int64_t)address >= 0 || symbols->has_trampolines)
		return false;
	symbols->has_trampolines = true;
	search_listing(symbols, add_trampoline);
	return locate_added(symbols, address, function);
}

void kernel_symbols_locate(struct kernel_symbols *symbols, uint64_t address,
			   struct location *location)
{
	struct kernel_function function;

	*location = (struct location){ .module_path = KERNEL_PATH };
	free(symbols->name);
	if (locate(symbols, address, &function)) {
		location->module_path = function.owner;
		location->offset = address - function.base;
		if (*symbols->build_id && strcmp(function.owner, KERNEL_PATH) == 0)
			location->build_id = symbols->build_id;
		symbols->name = demangle(function.name);
	} else {
		/* The kernel moves by multiples of 2 MiB, so the bits below give nothing away. */
		location->offset = address & ((2 << 20) - 1);
		location->unnamed = true;
		symbols->name = xasprintf("[kernel]+0x%" PRIx64, location->offset);
	}
	location->name = symbols->name;
}

/* Completes symbols->name, which ends with the dot before the compiler's suffix. */
static bool completes_name(struct kernel_symbols *symbols, uint64_t address, const char *name,
			   const char *owner)
{
	if (!address || *owner || strncmp(name, symbols->name, strlen(symbols->name)) != 0 ||
	    strstr(name, ".cold"))
		return false;
	free(symbols->name);
	symbols->name = xstrdup(name);
	return true;
}

uint64_t kernel_symbols_find(struct kernel_symbols *symbols, const char *name,
			     const char **full_name)
{
	static const char *const suffixes[] = { "", ".isra.0", "." };
	uint64_t address = 0;

	for (size_t i = 0; symbols->lookup && !address && i < ARRAY_SIZE(suffixes); i++) {
		free(symbols->name);
		symbols->name = xasprintf("%s%s", name, suffixes[i]);
		address = strcmp(suffixes[i], ".")
				  ? kernel_lookup_find(symbols->lookup, symbols->name)
				  : search_listing(symbols, completes_name);
	}
	if (address && full_name)
		*full_name = symbols->name;
	return address;
}
