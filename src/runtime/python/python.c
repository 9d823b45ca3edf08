/* CPython. The interpreter is in the executable or in libpython. */
#include <string.h>

#include "base/text.h"
#include "runtime/runtime.h"

static struct frame_traits classify(const struct function *function)
{
	bool takes_gil = strstr(function->words, " take gil ");

	return (struct frame_traits){ .primitive = takes_gil ? PRIMITIVE_RUNTIME_LOCK : 0 };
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
	.missing_map_advice =
		"Python has no perf map, so stacks show the interpreter and not Python functions. "
		"Start Python 3.12 or later with -X perf, or PYTHONPERFSUPPORT=1",
	.scheduler = "py::BaseEventLoop.",
};
