/* Where the kernel's modules lie, from /proc/modules. */
#pragma once

#include <stdint.h>

#include "base/vec.h"

struct kernel_module {
	char *path;          /* "[ext4]" */
	uint64_t start, end; /* start is 0 if addresses are hidden */
};

typedef VEC(struct kernel_module) kernel_module_vec;

/* Replaces *modules with those in the folder's "modules". */
void kernel_modules_read(kernel_module_vec *modules, const char *folder);
void kernel_modules_deinit(kernel_module_vec *modules);
