/* Language runtimes whose frames need more than the binary to be named, or hide their tasks. */
#pragma once

#include "stacks/elf/elf_file.h"

enum runtime {
	RUNTIME_NONE,
	RUNTIME_NODE,
	RUNTIME_JVM,
	RUNTIME_PYTHON,
	RUNTIME_DOTNET,
	RUNTIME_ERLANG,
	RUNTIME_GO,
};

/* The file may be NULL. */
enum runtime runtime_of_module(const char *name, const struct elf_file *file);

/* Each gives advice for the user, or NULL. */
const char *runtime_missing_map_advice(enum runtime runtime);
const char *runtime_blind_spot(enum runtime runtime);
const char *runtime_blind_spot_of_function(const char *name);
