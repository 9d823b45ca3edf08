#include "stacks/symbols/kernel_inquiry.h"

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

struct kernel_inquiry {
	struct kernel_oracle oracle;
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

struct kernel_inquiry *kernel_inquiry_create(const struct kernel_oracle *oracle, const char *folder)
{
	struct kernel_inquiry *inquiry = xcalloc(1, sizeof(*inquiry));

	inquiry->oracle = *oracle;
	inquiry->folder = folder;
	inquiry->start = kernel_inquiry_find(inquiry, "_stext");
	inquiry->end = kernel_inquiry_find(inquiry, "_einittext");
	if (inquiry->start && inquiry->end)
		return inquiry;
	kernel_inquiry_destroy(inquiry);
	return NULL;
}

void kernel_inquiry_destroy(struct kernel_inquiry *inquiry)
{
	if (!inquiry)
		return;
	inquiry->oracle.destroy(inquiry->oracle.context);
	kernel_modules_deinit(&inquiry->modules);
	free(inquiry->name);
	free(inquiry->module_path);
	free(inquiry);
}

uint64_t kernel_inquiry_find(struct kernel_inquiry *inquiry, const char *name)
{
	return inquiry->oracle.find(inquiry->oracle.context, name);
}

static bool ask(struct kernel_inquiry *inquiry, uint64_t address)
{
	const char *text = inquiry->oracle.describe(inquiry->oracle.context, address);
	const char *plus = text ? strstr(text, "+0x") : NULL;

	if (!plus)
		return false;

	const char *module = strchr(plus, '[');

	free(inquiry->name);
	free(inquiry->module_path);
	inquiry->name = xstrndup(text, plus - text);
	inquiry->module_path = module ? xstrdup(module) : NULL;
	inquiry->function_start = address - strtoull(plus + 1, NULL, 16);
	return true;
}

/* A call that never returns can leave an address in the padding after its function. */
static bool ask_past_fillers(struct kernel_inquiry *inquiry, uint64_t address)
{
	for (int i = 0; i < FILLERS_IN_A_ROW_LIMIT && ask(inquiry, address); i++) {
		if (!kernel_name_is_filler(inquiry->name))
			return true;
		address = inquiry->function_start - 1;
	}
	return false;
}

/* Some system calls have one function for all ABIs, and the kernel gives the first of its names,
 * which would make a 64-bit program seem to be a 32-bit one. */
static void prefer_native_name(struct kernel_inquiry *inquiry)
{
	static const struct {
		const char *other, *native;
	} prefixes[] = { { "__ia32_sys_", "__x64_sys_" },
			 { "__do_sys_", "__x64_sys_" },
			 { "do_compat_", "do_" } };

	for (size_t i = 0; i < ARRAY_SIZE(prefixes); i++) {
		size_t length = strlen(prefixes[i].other);

		if (strncmp(inquiry->name, prefixes[i].other, length) != 0)
			continue;

		AUTO_FREE char *native =
			xasprintf("%s%s", prefixes[i].native, inquiry->name + length);

		if (kernel_inquiry_find(inquiry, native) == inquiry->function_start) {
			free(inquiry->name);
			inquiry->name = TAKE(native);
		}
	}
}

static uint64_t known_module_start(const struct kernel_inquiry *inquiry, uint64_t address)
{
	vec_for_each(module, &inquiry->modules)
		if (address >= module->start && address < module->end &&
		    strcmp(module->path, inquiry->module_path) == 0)
			return module->start;
	return 0;
}

/* The code that only sets a module up lies apart from it. */
static uint64_t base_in_module(struct kernel_inquiry *inquiry, uint64_t address)
{
	if (!known_module_start(inquiry, address))
		kernel_modules_read(&inquiry->modules, inquiry->folder);
	return known_module_start(inquiry, address) ?: inquiry->function_start;
}

bool kernel_inquiry_locate(struct kernel_inquiry *inquiry, uint64_t address,
			   struct kernel_function *function)
{
	if (!ask_past_fillers(inquiry, address) || kernel_name_ends_code(inquiry->name) ||
	    address - inquiry->function_start >= FUNCTION_SIZE_LIMIT)
		return false;
	if (inquiry->module_path) {
		*function = (struct kernel_function){ inquiry->name, inquiry->module_path,
						      base_in_module(inquiry, address) };
		return true;
	}
	if (address >= inquiry->start && address < inquiry->end) {
		prefer_native_name(inquiry);
		*function = (struct kernel_function){ inquiry->name, KERNEL_PATH, inquiry->start };
		return true;
	}
	*function = (struct kernel_function){ inquiry->name, "[bpf]", inquiry->function_start };
	return strncmp(inquiry->name, "bpf_", strlen("bpf_")) == 0;
}
