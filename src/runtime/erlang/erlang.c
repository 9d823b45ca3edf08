/* Erlang's BEAM, whose functions are named by its perf map. */
#include <stddef.h>

#include "runtime/runtime.h"

const struct runtime_info erlang_runtime = {
	.name = "erlang",
	.modules = (const char *const[]){ "beam.smp", NULL },
	.missing_map_advice = "Erlang has no perf map, so its functions have no names. Start erl "
			      "with +JPperf true",
};
