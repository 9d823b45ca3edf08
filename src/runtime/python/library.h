/* What a Python function means. */
#pragma once

#include "runtime/traits.h"

struct frame_traits python_classify(const char *name, const char *file);
