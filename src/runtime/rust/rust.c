/* Rust. Its standard library is linked into the program, so only names tell it. */
#include <string.h>

#include "base/text.h"
#include "runtime/runtime.h"

static struct frame_traits classify(const struct function *function)
{
	const char *name = function->name;
	struct frame_traits traits = { 0 };

	/* Of "std::", the modules that C++ does not have. */
	if (STARTS_WITH_ANY(name,
			    "<std::", "<core::", "<alloc::", "core::ops::function::", "std::sys::",
			    "std::sys_common::", "std::rt::", "std::sync::", "std::io::",
			    "std::net::", "std::fs::", "std::os::", "std::process::", "std::panic",
			    "std::collections::", "std::thread::sleep", "std::thread::park") ||
	    (name[0] == '<' && strstr(name, " as core::ops::function::")))
		traits.layer = LAYER_RUNTIME;
	if (strstr(function->words, " futex once call "))
		traits.primitive = PRIMITIVE_MUTEX;
	if (STARTS_WITH_ANY(name, "std::sys::backtrace::__rust_begin_short_backtrace"))
		traits.role = ROLE_CALLS_MAIN;
	return traits;
}

const struct runtime_info rust_runtime = {
	.name = "rust",
	.classify = classify,
	.scheduler = "tokio::runtime::",
};
