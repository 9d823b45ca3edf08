#include "stacks/elf/runtime.h"

#include <fnmatch.h>

#include "stacks/elf/go_table.h"

enum runtime runtime_of_module(const char *name, const struct elf_file *file)
{
	static const struct {
		const char *pattern;
		enum runtime runtime;
	} known[] = {
		{ "node", RUNTIME_NODE },
		{ "nodejs", RUNTIME_NODE },
		{ "libnode.so*", RUNTIME_NODE },
		{ "libjvm.so", RUNTIME_JVM },
		{ "python", RUNTIME_PYTHON },
		{ "python[23]*", RUNTIME_PYTHON },
		{ "libpython[23]*", RUNTIME_PYTHON },
		{ "libcoreclr.so", RUNTIME_DOTNET },
		{ "beam.smp", RUNTIME_ERLANG },
	};

	if (file && elf_file_is_go(file))
		return RUNTIME_GO;
	for (size_t i = 0; i < ARRAY_SIZE(known); i++)
		if (fnmatch(known[i].pattern, name, 0) == 0)
			return known[i].runtime;
	return RUNTIME_NONE;
}

const char *runtime_missing_map_advice(enum runtime runtime)
{
	switch (runtime) {
	case RUNTIME_NODE:
		return "Node.js has no perf map, so JavaScript functions have no names. Start node "
		       "with --perf-basic-prof --interpreted-frames-native-stack";
	case RUNTIME_JVM:
		return "The JVM has no perf map, so Java methods have no names. Start java with "
		       "-XX:+PreserveFramePointer, and run `jcmd PID Compiler.perfmap` while "
		       "recording or add -XX:+UnlockDiagnosticVMOptions -XX:+DumpPerfMapAtExit";
	case RUNTIME_PYTHON:
		return "Python has no perf map, so stacks show the interpreter and not Python "
		       "functions. Start Python 3.12 or later with -X perf, or PYTHONPERFSUPPORT=1";
	case RUNTIME_DOTNET:
		return ".NET has no perf map, so managed methods have no names. Start it with "
		       "DOTNET_PerfMapEnabled=1";
	case RUNTIME_ERLANG:
		return "Erlang has no perf map, so its functions have no names. Start erl with "
		       "+JPperf true";
	default:
		return NULL;
	}
}

const char *runtime_blind_spot(enum runtime runtime)
{
	switch (runtime) {
	case RUNTIME_GO:
		return "Go: a goroutine parked on a channel, a lock or the network holds no "
		       "thread, so its wait is not here. Go's block profile and execution trace "
		       "show those";
	case RUNTIME_NODE:
		return "Node.js: a pending promise or callback holds no thread, so its wait shows "
		       "only as the event loop's";
	default:
		return NULL;
	}
}

const char *runtime_blind_spot_of_function(const char *name)
{
	static const char *const schedulers[] = { "tokio::runtime::", "py::BaseEventLoop.",
						  "java.lang.VirtualThread." };

	for (size_t i = 0; i < ARRAY_SIZE(schedulers); i++)
		if (strstr(name, schedulers[i]))
			return "A suspended async task or virtual thread holds no thread, so its "
			       "wait shows only as its scheduler's";
	return NULL;
}
