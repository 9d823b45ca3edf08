#include "runtime/python/names.h"

#include <fnmatch.h>
#include <string.h>

#include "base/memory.h"
#include "base/text.h"
#include "runtime/runtime.h"

/* All of these end in a wait for a plain lock. Before 3.11 a name may be without its class. */
static const struct {
	const char *file, *function;
	enum primitive primitive;
} waits[] = {
	{ "*/threading.py", "Barrier.*wait", PRIMITIVE_BARRIER },
	{ "*/threading.py", "_wait", PRIMITIVE_BARRIER },
	{ "*/threading.py", "*wait", PRIMITIVE_CONDITION },
	{ "*/threading.py", "Semaphore.acquire", PRIMITIVE_SEMAPHORE },
	{ "*/threading.py", "acquire", PRIMITIVE_SEMAPHORE },
	{ "*/threading.py", "*join", PRIMITIVE_JOIN },
	{ "*/threading.py", "*_wait_for_tstate_lock", PRIMITIVE_JOIN },
	{ "*/threading.py", "_shutdown", PRIMITIVE_JOIN },
	{ "*/concurrent/futures/_base.py", "*result", PRIMITIVE_FUTURE },
	{ "*/concurrent/futures/thread.py", "_worker", PRIMITIVE_CONDITION },
	/* Its idle readers queue on a lock, which the first holds while it waits for a message. */
	{ "*/multiprocessing/queues.py", "*get", PRIMITIVE_CONDITION },
	{ "*/multiprocessing/synchronize.py", "*wait", PRIMITIVE_CONDITION },
};

/* As pip and Debian install one for a package, such as /usr/bin/gunicorn. */
static bool is_launcher(const char *name, const char *file)
{
	return !strcmp(name, "<module>") && strstr(file, "/bin/") && !strchr(basename(file), '.');
}

static enum layer layer_of(const char *name, const char *file)
{
	if (CONTAINS_ANY(file, "/site-packages/", "/dist-packages/") || is_launcher(name, file))
		return LAYER_LIBRARY;
	if (STARTS_WITH_ANY(file, "<frozen ") || !fnmatch("*/lib*/python3.[0-9]*/*", file, 0))
		return LAYER_RUNTIME;
	return LAYER_APPLICATION;
}

struct frame_traits python_classify(const char *name, const char *file)
{
	struct frame_traits traits = { .layer = layer_of(name, file) };

	for (size_t i = 0; traits.layer == LAYER_RUNTIME && i < ARRAY_SIZE(waits); i++)
		if (!fnmatch(waits[i].function, name, 0) && !fnmatch(waits[i].file, file, 0)) {
			traits.primitive = waits[i].primitive;
			break;
		}
	return traits;
}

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

struct frame_traits python_classify_native(const struct function *function)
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
bool python_owns_variable(const char *name)
{
	return STARTS_WITH_ANY(name, "_PyRuntime+");
}
