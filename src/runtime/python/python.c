/* CPython. The interpreter is in the executable or in libpython. */
#include <string.h>

#include "base/text.h"
#include "runtime/python/reader.h"
#include "runtime/runtime.h"

static bool only_calls(const struct function *function)
{
	return STARTS_WITH_ANY(function->name, "_PyEval_Eval", "_PyEval_Vector", "_TAIL_CALL_") ||
	       CONTAINS_ANY(function->words, " vectorcall ", " call ");
}

static struct frame_traits classify(const struct function *function)
{
	bool takes_gil = strstr(function->words, " take gil ");
	bool is_own = runtime_of_module(function->module) == RUNTIME_PYTHON;

	return (struct frame_traits){ .layer = is_own ? LAYER_RUNTIME : 0,
				      .primitive = takes_gil ? PRIMITIVE_RUNTIME_LOCK : 0,
				      .role = is_own && only_calls(function) ? ROLE_INTERPRETER
									     : 0 };
}

/* A stripped build has no take_gil, but still exports the global that holds the lock. */
static bool owns_variable(const char *name)
{
	return STARTS_WITH_ANY(name, "_PyRuntime+");
}

const struct runtime_info python_runtime = {
	.name = "python",
	.modules = (const char *const[]){ "python", "python[23]*", "libpython[23]*", NULL },
	.classify = classify,
	.owns_variable = owns_variable,
	.reader = &python_reader,
	.scheduler = "BaseEventLoop.",
};
