/* What Java's methods and HotSpot's functions mean. */
#pragma once

#include "runtime/runtime.h"

/* Of "java.lang.Thread.run". */
struct frame_traits jvm_method_traits(const char *name);
struct frame_traits jvm_classify(const struct function *function);
