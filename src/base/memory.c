#include "base/memory.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/give_up.h"

void out_of_memory(void)
{
	remove_unfinished_file();
	fputs("offcpu: out of memory: the machine, or a limit such as `ulimit -v`, allows no "
	      "more\n",
	      stderr);
	exit(1);
}

static void *or_exit(void *memory)
{
	if (!memory)
		out_of_memory();
	return memory;
}

void *xcalloc(size_t count, size_t size)
{
	return or_exit(calloc(count ? count : 1, size ? size : 1));
}

void *xreallocarray(void *memory, size_t count, size_t size)
{
	return or_exit(reallocarray(memory, count ? count : 1, size ? size : 1));
}

char *xstrdup(const char *text)
{
	return or_exit(strdup(text));
}

char *xstrndup(const char *text, size_t length)
{
	return or_exit(strndup(text, length));
}

char *xasprintf(const char *format, ...)
{
	va_list arguments;
	char *text;

	va_start(arguments, format);
	if (vasprintf(&text, format, arguments) < 0)
		text = NULL;
	va_end(arguments);
	return or_exit(text);
}

void free_pointee(void *pointer_to_pointer)
{
	free(*(void **)pointer_to_pointer);
}

void close_pointee(const int *fd)
{
	if (*fd >= 0)
		close(*fd);
}
