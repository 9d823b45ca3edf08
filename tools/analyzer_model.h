/* Given to clang-tidy alone. Its analyzer ignores returns_nonnull, and so would follow paths on
 * which a function fails and yet returns no error. */
#pragma once

#include "base/error.h"

static inline struct error *analyzer_nonnull(struct error *error)
{
	if (!error)
		__builtin_unreachable();
	return error;
}

#define error_new(...) analyzer_nonnull(error_new(__VA_ARGS__))
#define error_usage(...) analyzer_nonnull(error_usage(__VA_ARGS__))
#define error_os(...) analyzer_nonnull(error_os(__VA_ARGS__))
#define error_wrap(inner, ...)                                                                     \
	({                                                                                         \
		struct error *inner_ = (inner);                                                    \
		inner_ ? analyzer_nonnull(error_wrap(inner_, __VA_ARGS__)) : NULL;                 \
	})
