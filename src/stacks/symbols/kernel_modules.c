#include "stacks/symbols/kernel_modules.h"

#include <stdio.h>

/* The lines read "NAME SIZE USERS DEPENDENCIES STATE ADDRESS". */
void kernel_modules_read(kernel_module_vec *modules, const char *folder)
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

void kernel_modules_deinit(kernel_module_vec *modules)
{
	vec_for_each(module, modules)
		free(module->path);
	vec_deinit(modules);
}
