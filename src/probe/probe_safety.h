/* Refuses the probes that would break the program, or that the kernel would not place. */
#pragma once

#include "base/error.h"
#include "base/vec.h"
#include "probe/function_exits.h"

/* The code of one process. */
struct program_code {
	VEC(struct module_file *) modules;
};

/* The errors give only the reason. */
MUST_CHECK struct error *probe_check_entry(const struct module_file *module,
					   const struct symbol *function);
MUST_CHECK struct error *probe_check_exits(const struct program_code *code,
					   struct module_file *module,
					   const struct symbol *function,
					   const struct function_exits *exits);
struct error *probe_refuse_go(const struct module_file *module);
