/* HotSpot, and Java's standard library as a perf map names it. */
#include <string.h>

#include "base/text.h"
#include "runtime/runtime.h"

static enum role role_of(const char *name)
{
	/* All threads begin alike. Until Java code or a pause, they only serve. */
	if (CONTAINS_ANY(name, "thread_native_entry", "JVM_WaitForReferencePendingList"))
		return ROLE_SERVICE;
	if (CONTAINS_ANY(name, "JavaCalls::call", "VMThread::inner_execute"))
		return ROLE_JOB;
	if (STARTS_WITH_ANY(name, "JVM_Sleep"))
		return ROLE_SLEEP;
	if (!strcmp(name, "Interpreter") || STARTS_WITH_ANY(name, "StubRoutines"))
		return ROLE_INTERPRETER;
	return ROLE_UNKNOWN;
}

static struct frame_traits classify(const struct function *function)
{
	struct frame_traits traits = { .role = role_of(function->name) };

	/* The class follows the result's type: "void java.lang.Thread.sleep(long)". */
	if (STARTS_WITH_ANY(function->module, "libjvm.") ||
	    STARTS_WITH_ANY(strchrnul(function->name, ' '), " java.", " jdk.", " sun."))
		traits.layer = LAYER_RUNTIME;
	if (CONTAINS_ANY(function->words, " reentrant lock lock ", " reentrant read write lock "))
		traits.primitive = PRIMITIVE_RUNTIME_LOCK;
	return traits;
}

const struct runtime_info jvm_runtime = {
	.name = "jvm",
	.modules = (const char *const[]){ "libjvm.so", NULL },
	.classify = classify,
	.missing_map_advice =
		"The JVM has no perf map, so Java methods have no names. Start java with "
		"-XX:+PreserveFramePointer, and run `jcmd PID Compiler.perfmap` while recording or "
		"add -XX:+UnlockDiagnosticVMOptions -XX:+DumpPerfMapAtExit",
	.map_at_exit = { "+DumpPerfMapAtExit",
			 "The JVM had not exited, so it had not written its perf map. To name Java "
			 "methods, run `jcmd PID Compiler.perfmap` while recording" },
	.frame_pointers = { "+PreserveFramePointer",
			    "Java stacks are cut short, or skip methods, unless java is started "
			    "with -XX:+PreserveFramePointer" },
	.scheduler = "java.lang.VirtualThread.",
};
