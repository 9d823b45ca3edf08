/* What tells a process from others of its name, without telling its arguments. */
#pragma once

#include <stddef.h>

/* The memory where a process's arguments began. A title may reach past their end. */
struct argument_bytes {
	const char *bytes;
	size_t size;
	size_t arguments_size; /* at most `size`; the last argument may be cut short */
};

/* The script that it runs, or NULL. The caller frees it. */
char *label_of_script(struct argument_bytes arguments);
/* Failing that, its title, as in "postgres: idle in transaction". That is made only of `comm` and
 * of words from a fixed list, since titles hold user names, addresses and whole command lines. */
char *label_of_process(struct argument_bytes arguments, const char *comm);
