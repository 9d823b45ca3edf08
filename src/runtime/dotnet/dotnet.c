/* .NET, whose methods are named by its perf map. */
#include <stddef.h>

#include "runtime/runtime.h"

const struct runtime_info dotnet_runtime = {
	.name = ".net",
	.modules = (const char *const[]){ "libcoreclr.so", NULL },
	.missing_map_advice = ".NET has no perf map, so managed methods have no names. Start it "
			      "with DOTNET_PerfMapEnabled=1",
};
