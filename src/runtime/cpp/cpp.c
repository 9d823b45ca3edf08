/* The C++ standard library. Its templates are compiled into the program. */
#include <string.h>

#include "base/text.h"
#include "runtime/runtime.h"

static struct frame_traits classify(const struct function *function)
{
	struct frame_traits traits = { 0 };

	if (STARTS_WITH_ANY(function->module, "libstdc++.", "libgcc_"))
		traits.layer = LAYER_SYSTEM;
	else if (STARTS_WITH_ANY(function->name, "std::"))
		traits.layer = LAYER_RUNTIME;
	if (strstr(function->words, " cxa guard acquire "))
		traits.primitive = PRIMITIVE_MUTEX;
	return traits;
}

const struct runtime_info cpp_runtime = { .name = "c++", .classify = classify };
