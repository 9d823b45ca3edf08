#include "base/error.h"

#include <ctype.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "base/text.h"

enum {
	MESSAGE_MAX = 8192
};

#define FORMAT_INTO(buffer, format)                                                                \
	do {                                                                                       \
		va_list arguments;                                                                 \
		va_start(arguments, format);                                                       \
		vsnprintf(buffer, sizeof(buffer), format, arguments);                              \
		va_end(arguments);                                                                 \
	} while (0)

static struct error *error_create(char *message, bool usage, int errnum)
{
	struct error *error = xcalloc(1, sizeof(*error));

	error->usage = usage;
	error->errnum = errnum;
	error->message = message;
	return error;
}

struct error *error_new(const char *format, ...)
{
	char text[MESSAGE_MAX];

	FORMAT_INTO(text, format);
	return error_create(xstrdup(text), false, 0);
}

struct error *error_usage(const char *format, ...)
{
	char text[MESSAGE_MAX];

	FORMAT_INTO(text, format);
	return error_create(xstrdup(text), true, 0);
}

struct error *error_os(int errnum, const char *format, ...)
{
	const char *cause = strerror(errnum);
	char text[MESSAGE_MAX];

	FORMAT_INTO(text, format);
	return error_create(xasprintf("%s: %c%s", text, tolower(cause[0]), cause + 1), false,
			    errnum);
}

struct error *error_wrap(struct error *error, const char *format, ...)
{
	char text[MESSAGE_MAX];

	if (!error)
		return NULL;
	FORMAT_INTO(text, format);
	AUTO_FREE char *inner = error->message;

	error->message = xasprintf("%s: %s", text, inner);
	return error;
}

void error_destroy(struct error *error)
{
	if (error)
		free(error->message);
	free(error);
}

void notice(const char *format, ...)
{
	char text[MESSAGE_MAX];

	FORMAT_INTO(text, format);
	AUTO_FREE char *safe = text_printable(text);

	fprintf(stderr, "offcpu: %s\n", safe);
}
