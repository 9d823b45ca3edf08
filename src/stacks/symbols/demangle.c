#include "stacks/symbols/demangle.h"

#include <setjmp.h>
#include <sys/param.h>

#include "stacks/elf/bytes.h"

/* demangle.h needs nothing from libiberty.h, whose names clash with those of base. */
#define LIBIBERTY_H
#include <libiberty/ansidecl.h>
#include <libiberty/demangle.h>

typedef int demangler(const char *symbol, int options, demangle_callbackref append, void *output);

struct output {
	char text[NAME_LENGTH_LIMIT];
	size_t length;
	jmp_buf full;
};

/* Back references let a short symbol expand without end, so a full buffer ends the work. */
static void append(const char *piece, size_t length, void *context)
{
	struct output *output = context;

	length = MIN(length, NAME_LENGTH_LIMIT - output->length);
	if (length)
		memcpy(output->text + output->length, piece, length);
	output->length += length;
	if (output->length == NAME_LENGTH_LIMIT)
		longjmp(output->full, 1);
}

static char *run(demangler *function, const char *symbol, int options)
{
	struct output output;

	output.length = 0;
	if (setjmp(output.full))
		return xstrndup(output.text, NAME_LENGTH_LIMIT);
	return function(symbol, options, append, &output) && output.length
		       ? xstrndup(output.text, output.length)
		       : NULL;
}

/* The dot before the first of these words to be a suffix. In Rust's older mangling, ".." is "::".
 */
static const char *find_suffix(const char *name, const char *const *words, size_t count)
{
	for (const char *dot = name; *dot && (dot = strchr(dot + 1, '.'));) {
		size_t length = strcspn(dot + 1, ".");

		for (size_t i = 0; i < count && dot[-1] != '.'; i++)
			if (strlen(words[i]) == length && memcmp(dot + 1, words[i], length) == 0)
				return dot;
	}
	return NULL;
}

bool symbol_is_piece(const char *symbol)
{
	static const char *const words[] = { "part", "cold" };

	return find_suffix(symbol, words, ARRAY_SIZE(words));
}

static void drop_compiler_suffix(char *name)
{
	static const char *const words[] = { "isra", "constprop", "part",
					     "cold", "lto_priv",  "localalias",
					     "llvm", "__uniq",    "specialized" };
	const char *suffix = find_suffix(name, words, ARRAY_SIZE(words));

	if (suffix)
		name[suffix - name] = '\0';
}

/* libiberty refuses longer symbols, to spare its stack. Often the parameters make them so. */
static char *demangle_cpp(const char *symbol, int options)
{
	AUTO_FREE char *start =
		options & DMGL_PARAMS ? NULL : xstrndup(symbol, DEMANGLE_RECURSION_LIMIT / 2);

	return run(cplus_demangle_v3_callback, start ?: symbol, options);
}

static char *demangle_with(const char *symbol, int options)
{
	static const char internal[] = "__GI_"; /* glibc's alias for its own calls */

	if (strncmp(symbol, internal, strlen(internal)) == 0 && symbol[strlen(internal)])
		symbol += strlen(internal);

	size_t length = *symbol ? 1 + strcspn(symbol + 1, "@") : 0;
	AUTO_FREE char *plain =
		xstrndup(symbol, length < NAME_LENGTH_LIMIT ? length : NAME_LENGTH_LIMIT);
	char *name = NULL;

	drop_compiler_suffix(plain);
	if (plain[0] != '_')
		return TAKE(plain);
	/* Rust first: its older mangling is valid C++ too. */
	if (plain[1] == 'Z' || plain[1] == 'R')
		name = run(rust_demangle_callback, plain, 0);
	if (!name && plain[1] == 'Z')
		name = demangle_cpp(plain, options);
	return name ? name : TAKE(plain);
}

char *demangle(const char *symbol)
{
	return demangle_with(symbol, DMGL_ANSI);
}

char *demangle_fully(const char *symbol)
{
	return demangle_with(symbol, DMGL_ANSI | DMGL_PARAMS);
}
