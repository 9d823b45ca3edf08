#include "runtime/runtime.h"

#include <fnmatch.h>
#include <string.h>

#include "runtime/primitive.h"

extern const struct runtime_info libc_runtime, cpp_runtime, rust_runtime, go_runtime, jvm_runtime,
	v8_runtime, python_runtime, dotnet_runtime, erlang_runtime;

static const struct runtime_info *const runtimes[RUNTIME_COUNT] = {
	[RUNTIME_NONE] = &(const struct runtime_info){ .name = "" },
	[RUNTIME_LIBC] = &libc_runtime,
	[RUNTIME_CPP] = &cpp_runtime,
	[RUNTIME_RUST] = &rust_runtime,
	[RUNTIME_GO] = &go_runtime,
	[RUNTIME_JVM] = &jvm_runtime,
	[RUNTIME_V8] = &v8_runtime,
	[RUNTIME_PYTHON] = &python_runtime,
	[RUNTIME_DOTNET] = &dotnet_runtime,
	[RUNTIME_ERLANG] = &erlang_runtime,
};

const struct runtime_info *runtime_info(enum runtime runtime)
{
	return runtimes[runtime];
}

enum runtime runtime_of_module(const char *file_name)
{
	for (int i = 0; i < RUNTIME_COUNT; i++)
		for (const char *const *module = runtimes[i]->modules; module && *module; module++)
			if (!fnmatch(*module, file_name, 0))
				return i;
	return RUNTIME_NONE;
}

enum runtime runtime_of_variable(const char *name)
{
	for (int i = 0; i < RUNTIME_COUNT; i++)
		if (runtimes[i]->owns_variable && runtimes[i]->owns_variable(name))
			return i;
	return RUNTIME_NONE;
}

/* Where several runtimes know a function, the last is the most particular: Rust's "std::sync::"
 * is also C++'s "std::", and "__cxa_" is also libc's "__". */
struct frame_traits runtime_classify(const char *name, const char *module_path, enum runtime host)
{
	char words[WORDS_SIZE];
	struct function function = {
		.name = name, .module = basename(module_path), .words = words, .host = host
	};

	primitive_split_words(name, words);

	struct frame_traits traits = { .runtime = host, .primitive = primitive_of_words(words) };

	for (int i = 0; i < RUNTIME_COUNT; i++) {
		if (!runtimes[i]->classify)
			continue;

		struct frame_traits found = runtimes[i]->classify(&function);

		if (found.layer || found.primitive || found.role)
			traits.runtime = i;
		traits.layer = traits.layer ?: found.layer;
		traits.primitive = found.primitive ?: traits.primitive;
		traits.role = found.role ?: traits.role;
	}
	return traits;
}

const char *runtime_blind_spot_of_function(const char *name)
{
	for (int i = 0; i < RUNTIME_COUNT; i++)
		if (runtimes[i]->scheduler && strstr(name, runtimes[i]->scheduler))
			return "A suspended async task or virtual thread holds no thread, so its "
			       "wait shows only as its scheduler's";
	return NULL;
}
