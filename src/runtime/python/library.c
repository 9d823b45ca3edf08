#include "runtime/python/library.h"

#include <fnmatch.h>
#include <string.h>

#include "base/memory.h"
#include "base/text.h"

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
