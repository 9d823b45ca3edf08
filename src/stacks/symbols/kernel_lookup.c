#include "stacks/symbols/kernel_lookup.h"

#include <stdio.h>

#include "base/vec.h"

enum {
	FILLERS_IN_A_ROW_LIMIT = 8,
	/* The kernel knows no sizes. No function is longer, so a larger gap is not part of one. */
	FUNCTION_SIZE_LIMIT = 256 * 1024,
};

struct kernel_module {
	char *path; /* "[ext4]" */
	uint64_t start, end;
};

typedef VEC(struct kernel_module) kernel_module_vec;

struct kernel_lookup {
	struct kernel_resolver resolver;
	const char *folder;
	uint64_t start, end; /* of the kernel's own code */
	kernel_module_vec modules;
	/* The latest answer. */
	char *name, *module_path;
	uint64_t function_start;
};

static void kernel_modules_deinit(kernel_module_vec *modules)
{
	vec_for_each(module, modules)
		free(module->path);
	vec_deinit(modules);
}

/* The lines read "NAME SIZE USERS DEPENDENCIES STATE ADDRESS". */
static void kernel_modules_read(kernel_module_vec *modules, const char *folder)
{
	AUTO_FREE char *path = xasprintf("%s/modules", folder);
	FILE *file = fopen(path, "re");
	AUTO_FREE char *line = NULL;
	size_t capacity = 0;

	kernel_modules_deinit(modules);
	if (!file)
		return;
	while (getline(&line, &capacity, file) > 0) {
		const char *address = strstr(line, " 0x");
		int name_length = (int)strcspn(line, " ");
		struct kernel_module *module = vec_add(modules);

		module->path = xasprintf("[%.*s]", name_length, line);
		module->start = address ? strtoull(address, NULL, 16) : 0;
		module->end = module->start + strtoull(line + name_length, NULL, 10);
	}
	fclose(file);
}

/* Padding before a function, and arm64's marks of code and data. */
static bool kernel_name_is_filler(const char *name)
{
	return strncmp(name, "__pfx_", 6) == 0 || strncmp(name, "__cfi_", 6) == 0 || *name == '$';
}

static bool kernel_name_ends_code(const char *name)
{
	return strcmp(name, "_etext") == 0 || strcmp(name, "_einittext") == 0;
}

struct kernel_lookup *kernel_lookup_create(const struct kernel_resolver *resolver,
					   const char *folder)
{
	struct kernel_lookup *lookup = xcalloc(1, sizeof(*lookup));

	lookup->resolver = *resolver;
	lookup->folder = folder;
	lookup->start = kernel_lookup_find(lookup, "_stext");
	lookup->end = kernel_lookup_find(lookup, "_einittext");
	if (lookup->start && lookup->end)
		return lookup;
	kernel_lookup_destroy(lookup);
	return NULL;
}

void kernel_lookup_destroy(struct kernel_lookup *lookup)
{
	if (!lookup)
		return;
	lookup->resolver.destroy(lookup->resolver.context);
	kernel_modules_deinit(&lookup->modules);
	free(lookup->name);
	free(lookup->module_path);
	free(lookup);
}

uint64_t kernel_lookup_find(struct kernel_lookup *lookup, const char *name)
{
	return lookup->resolver.find(lookup->resolver.context, name);
}

static bool ask(struct kernel_lookup *lookup, uint64_t address)
{
	const char *text = lookup->resolver.describe(lookup->resolver.context, address);
	const char *plus = text ? strstr(text, "+0x") : NULL;

	if (!plus)
		return false;

	const char *module = strchr(plus, '[');

	free(lookup->name);
	free(lookup->module_path);
	lookup->name = xstrndup(text, plus - text);
	lookup->module_path = module ? xstrdup(module) : NULL;
	lookup->function_start = address - strtoull(plus + 1, NULL, 16);
	return true;
}

/* A call that never returns can leave an address in the padding after its function. */
static bool ask_past_fillers(struct kernel_lookup *lookup, uint64_t address)
{
	for (int i = 0; i < FILLERS_IN_A_ROW_LIMIT && ask(lookup, address); i++) {
		if (!kernel_name_is_filler(lookup->name))
			return true;
		address = lookup->function_start - 1;
	}
	return false;
}

/* Some system calls have one function for all ABIs, and the kernel gives the first of its names,
 * which would make a 64-bit program seem to be a 32-bit one. */
static void prefer_native_name(struct kernel_lookup *lookup)
{
	static const struct {
		const char *other, *native;
	} prefixes[] = { { "__ia32_sys_", "__x64_sys_" },
			 { "__do_sys_", "__x64_sys_" },
			 { "do_compat_", "do_" } };

	for (size_t i = 0; i < ARRAY_SIZE(prefixes); i++) {
		size_t length = strlen(prefixes[i].other);

		if (strncmp(lookup->name, prefixes[i].other, length) != 0)
			continue;

		AUTO_FREE char *native =
			xasprintf("%s%s", prefixes[i].native, lookup->name + length);

		if (kernel_lookup_find(lookup, native) == lookup->function_start) {
			free(lookup->name);
			lookup->name = TAKE(native);
		}
	}
}

static uint64_t known_module_start(const struct kernel_lookup *lookup, uint64_t address)
{
	vec_for_each(module, &lookup->modules)
		if (address >= module->start && address < module->end &&
		    strcmp(module->path, lookup->module_path) == 0)
			return module->start;
	return 0;
}

/* The code that only sets a module up lies apart from it. */
static uint64_t base_in_module(struct kernel_lookup *lookup, uint64_t address)
{
	if (!known_module_start(lookup, address))
		kernel_modules_read(&lookup->modules, lookup->folder);
	return known_module_start(lookup, address) ?: lookup->function_start;
}

bool kernel_lookup_locate(struct kernel_lookup *lookup, uint64_t address,
			  struct kernel_function *function)
{
	if (!ask_past_fillers(lookup, address) || kernel_name_ends_code(lookup->name) ||
	    address - lookup->function_start >= FUNCTION_SIZE_LIMIT)
		return false;
	if (lookup->module_path) {
		*function = (struct kernel_function){ .name = lookup->name,
						      .owner = lookup->module_path,
						      .base = base_in_module(lookup, address) };
		return true;
	}
	if (address >= lookup->start && address < lookup->end) {
		prefer_native_name(lookup);
		*function = (struct kernel_function){ .name = lookup->name,
						      .owner = KERNEL_PATH,
						      .base = lookup->start };
		return true;
	}
	*function = (struct kernel_function){ .name = lookup->name,
					      .owner = "[bpf]",
					      .base = lookup->function_start };
	return strncmp(lookup->name, "bpf_", strlen("bpf_")) == 0;
}
