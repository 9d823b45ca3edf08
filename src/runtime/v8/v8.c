/* V8, as Node.js has it. It is in the executable or in libnode. */
#include "base/text.h"
#include "runtime/runtime.h"
#include "runtime/v8/reader.h"

static struct frame_traits classify(const struct function *function)
{
	if (runtime_of_module(function->module) != RUNTIME_V8)
		return (struct frame_traits){ 0 };
	return (struct frame_traits){
		.layer = LAYER_RUNTIME,
		.role = STARTS_WITH_ANY(function->name, "Builtins_") ? ROLE_INTERPRETER
			: STARTS_WITH_ANY(function->name, "v8::internal::Heap::CollectGarbage")
				? ROLE_PAUSE
				: 0,
	};
}

const struct runtime_info v8_runtime = {
	.name = "v8",
	.modules = (const char *const[]){ "node", "nodejs", "libnode.so*", NULL },
	.classify = classify,
	.reader = &v8_reader,
	.blind_spot = "Node.js: a pending promise or callback holds no thread, so its wait shows "
		      "only as the event loop's",
};
