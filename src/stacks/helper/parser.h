/* The side of the sandboxed helper, which keeps a module for each of the recorder's binaries.
 * These are its jobs; process/binary.c makes the calls. */
#pragma once

#include "stacks/elf/module.h"
#include "stacks/helper/helper.h"

#define VDSO_PATH "[vdso]"

/* The module is readable. An empty reply means that there is no answer. */
typedef void module_job(struct module_file *module, struct bytes request, struct message *reply);

/* Then the path and the build id. Without a descriptor, the file is searched for by those. */
struct load_request {
	uint64_t serial, inflated_size_limit;
	uint64_t skips_debug_info, file_start;
};

/* Then the build id, and the segments. */
struct load_reply {
	GElf_Ehdr header;
	uint64_t is_go;
};

helper_job parser_load;
/* The serial, the number of a module_job, and then its request. */
helper_job parser_run;
/* The serials of the modules to forget. The others give back the pages that they have read. */
helper_job parser_tidy;

/* For a job that needs more than its own module. NULL unless it is loaded and readable. */
struct module_file *parser_module(uint64_t serial);

/* The helper asks its questions as a byte, which is this or an enum debug_place, and a string. */
enum {
	PARSER_NOTE = DEBUG_PLACE_COUNT
};
