#include "runtime/python/library.h"

#include <fnmatch.h>
#include <string.h>

#include "base/text.h"

static enum layer layer_of(const char *file)
{
	if (CONTAINS_ANY(file, "/site-packages/", "/dist-packages/"))
		return LAYER_LIBRARY;
	if (STARTS_WITH_ANY(file, "<frozen ") || !fnmatch("*/lib*/python3.[0-9]*/*", file, 0))
		return LAYER_RUNTIME;
	return LAYER_APPLICATION;
}

struct frame_traits python_classify(const char *name, const char *file)
{
	(void)name;
	return (struct frame_traits){ .layer = layer_of(file) };
}
