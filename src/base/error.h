/* Errors that carry their message. A function that can fail returns one, or NULL on success.
 * A message says what failed, why, and what to do, on one line without the "offcpu: ". */
#pragma once

#include <stdbool.h>

#define MUST_CHECK __attribute__((warn_unused_result))

struct error {
	bool usage; /* the command line is wrong: exit status 2 rather than 1 */
	int errnum; /* 0 unless made by error_os() */
	char *message;
};

/* Returns from the calling function if the call fails. */
#define TRY(call)                                                                                  \
	do {                                                                                       \
		struct error *failure_ = (call);                                                   \
		if (failure_)                                                                      \
			return failure_;                                                           \
	} while (0)

#define ERROR_MAKER(format_index)                                                                  \
	__attribute__((format(printf, format_index, (format_index) + 1), returns_nonnull))

struct error *error_new(const char *format, ...) ERROR_MAKER(1);
struct error *error_usage(const char *format, ...) ERROR_MAKER(1);
/* Appends ": " and the description of errnum. */
struct error *error_os(int errnum, const char *format, ...) ERROR_MAKER(2);
/* Puts "CONTEXT: " before the message. Passes NULL through. */
struct error *error_wrap(struct error *error, const char *format, ...)
	__attribute__((format(printf, 2, 3)));
void error_destroy(struct error *error);

/* Prints "offcpu: MESSAGE" on stderr, with control characters made harmless. */
void notice(const char *format, ...) __attribute__((format(printf, 1, 2)));
