/* V8, as Node.js has it. */
#include <stddef.h>

#include "runtime/runtime.h"

const struct runtime_info v8_runtime = {
	.name = "v8",
	.modules = (const char *const[]){ "node", "nodejs", "libnode.so*", NULL },
	.missing_map_advice = "Node.js has no perf map, so JavaScript functions have no names. "
			      "Start node with --perf-basic-prof --interpreted-frames-native-stack",
	.blind_spot = "Node.js: a pending promise or callback holds no thread, so its wait shows "
		      "only as the event loop's",
};
