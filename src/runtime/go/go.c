/* Go. A program is known by its table of functions, whatever its file is called. */
#include <string.h>

#include "base/text.h"
#include "runtime/runtime.h"

static struct frame_traits classify(const struct function *function)
{
	const char *name = function->name;
	struct frame_traits traits = { 0 };

	if (STARTS_WITH_ANY(name, "runtime.", "runtime/internal/", "internal/poll.",
			    "internal/runtime/", "syscall.", "os.", "sync."))
		traits.layer = LAYER_RUNTIME;
	if (STARTS_WITH_ANY(name, "runtime.sysmon", "runtime.stopm"))
		traits.role = ROLE_SERVICE;
	else if (!strcmp(name, "runtime.gcstopm"))
		traits.role = ROLE_PAUSE;
	return traits;
}

const struct runtime_info go_runtime = {
	.name = "go",
	.classify = classify,
	.blind_spot = "Go: a goroutine parked on a channel, a lock or the network holds no thread, "
		      "so its wait is not here. Go's block profile and execution trace show those",
};
