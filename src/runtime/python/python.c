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

static enum primitive primitive_of(const struct function *function, bool is_own)
{
	if (strstr(function->words, " take gil "))
		return PRIMITIVE_RUNTIME_LOCK;
	/* SimpleQueue waits on a lock. A stripped build has it in a file of its own. */
	if (STARTS_WITH_ANY(function->name, "_queue_SimpleQueue_get") ||
	    STARTS_WITH_ANY(function->module, "_queue.cpython-"))
		return PRIMITIVE_CONDITION;
	return is_own && strstr(function->words, " acquire ") && strstr(function->words, "lock ")
		       ? PRIMITIVE_MUTEX
		       : 0;
}

static struct frame_traits classify(const struct function *function)
{
	bool is_own = runtime_of_module(function->module) == RUNTIME_PYTHON;

	return (struct frame_traits){ .layer = is_own ? LAYER_RUNTIME : 0,
				      .primitive = primitive_of(function, is_own),
				      .role = is_own && only_calls(function) ? ROLE_INTERPRETER
					      : is_own && STARTS_WITH_ANY(function->name,
									  "gc_collect_main",
									  "_PyGC_Collect")
						      ? ROLE_PAUSE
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
