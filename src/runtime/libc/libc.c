/* The C library, with the loader and the vDSO. */
#include <string.h>

#include "base/text.h"
#include "runtime/runtime.h"

static struct frame_traits classify(const struct function *function)
{
	const char *name = function->name;
	struct frame_traits traits = { 0 };

	/* Names that are reserved for the implementation tell it in a static binary too. */
	if (STARTS_WITH_ANY(name, "__", "pthread_") || !strcmp(name, "_start") ||
	    STARTS_WITH_ANY(name, "libc_start_main", "_start_c") ||
	    STARTS_WITH_ANY(function->module, "libc.so", "libc-", "libpthread", "ld-", "[vdso]",
			    "linux-vdso"))
		traits.layer = LAYER_SYSTEM;
	/* The last two are the locks of musl's own allocator and streams. */
	if (strstr(function->words, " pthread once ") || !strcmp(name, "__lock") ||
	    !strcmp(name, "__lockfile"))
		traits.primitive = PRIMITIVE_MUTEX;
	if (STARTS_WITH_ANY(name, "__libc_start_", "libc_start_main"))
		traits.role = ROLE_CALLS_MAIN;
	return traits;
}

const struct runtime_info libc_runtime = { .name = "libc", .classify = classify };
