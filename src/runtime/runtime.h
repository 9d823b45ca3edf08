/* What offcpu knows of each language's runtime. A runtime is a folder here, which defines one
 * struct runtime_info, and a row in the table of runtime.c. */
#pragma once

#include <stdbool.h>

#include "runtime/traits.h"

struct function {
	const char *name;   /* demangled */
	const char *module; /* the file's name without its folder, or "" */
	const char *words;  /* of the name, such as " pthread mutex lock " */
	enum runtime host;  /* that its module belongs to */
};

/* All but the name are optional. */
struct runtime_info {
	const char *name;
	/* Patterns for the files that a process maps only if it runs on this. Ends in NULL. */
	const char *const *modules;
	/* Leaves 0 what it does not know, and the runtime. It is asked about every function, since
	 * a runtime may be linked into any file. */
	struct frame_traits (*classify)(const struct function *function);
	/* Whether the global variable, "name" or "name+0x28", holds the runtime's own state. */
	bool (*owns_variable)(const char *name);
	/* Whether native code from that source file is a dependency's. */
	bool (*is_library_source)(const char *path);

	const struct runtime_reader *reader; /* of its managed frames; see reader.h */

	const char *missing_map_advice; /* set if it can write a perf map */
	const char *blind_spot;         /* waits that hold no thread, in every process */
	const char *scheduler; /* part of a function's name that shows such waits in this one */
};

const struct runtime_info *runtime_info(enum runtime runtime);

enum runtime runtime_of_module(const char *file_name);
enum runtime runtime_of_variable(const char *name);
/* `host` is the runtime that the module belongs to, or that generated the code. */
struct frame_traits runtime_classify(const char *name, const char *module_path, enum runtime host);
/* Advice for the user, or NULL. */
const char *runtime_blind_spot_of_function(const char *name);
