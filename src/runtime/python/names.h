/* What a Python function means, and one of the interpreter's own. */
#pragma once

#include "runtime/runtime.h"

struct frame_traits python_classify(const char *name, const char *file);

/* As in struct runtime_info. */
struct frame_traits python_classify_native(const struct function *function);
bool python_owns_variable(const char *name);
