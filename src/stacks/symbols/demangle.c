#include "stacks/symbols/demangle.h"

#include <setjmp.h>

#include "base/map.h"
#include "base/units.h"
#include "stacks/elf/bytes.h"
#include "stacks/symbols/time_limit.h"

/* demangle.h needs nothing from libiberty.h, whose names clash with those of base. */
#define LIBIBERTY_H
#include <libiberty/ansidecl.h>
#include <libiberty/demangle.h>

#define BASE_62_DIGITS "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"

/* A real symbol takes microseconds. */
#define CPU_LIMIT_NS (50 * NS_PER_MS)

enum {
	FEW_BACK_REFERENCES = 16
};

typedef int demangler(const char *symbol, int options, demangle_callbackref append, void *output);

struct job {
	demangler *function;
	const char *symbol;
	int options;
	char text[NAME_LENGTH_LIMIT + 1];
	size_t length; /* 0 if it failed */
	jmp_buf full;
};

/* Back references let a short symbol expand without end, so a full buffer ends the work. */
static void append(const char *piece, size_t length, void *context)
{
	struct job *job = context;
	size_t room = NAME_LENGTH_LIMIT - job->length;

	if (!length)
		return;
	memcpy(job->text + job->length, piece, length < room ? length : room);
	job->length += length < room ? length : room;
	if (length > room)
		longjmp(job->full, 1);
}

static void do_job(void *context)
{
	struct job *job = context;

	if (setjmp(job->full) == 0) {
		if (!job->function(job->symbol, job->options, append, job))
			job->length = 0;
	}
}

/* Each ends in an underscore. */
static bool may_have_many_back_references(const char *symbol)
{
	size_t count = 0;

	for (; *symbol; symbol++)
		count += *symbol == '_';
	return count > FEW_BACK_REFERENCES;
}

/* libiberty also follows them without printing, as when it looks for a parameter pack. A symbol is
 * asked for once for each address in its function, so those that were given up are remembered. */
static bool do_job_in_time(struct job *job)
{
	static __thread uint64_t given_up[64];
	uint64_t key = hash_bytes(job->options, job->symbol, strlen(job->symbol));
	uint64_t *slot = &given_up[key % ARRAY_SIZE(given_up)];

	if (*slot != key && time_limit_run(CPU_LIMIT_NS, do_job, job))
		return true;
	*slot = key;
	return false;
}

static char *run(demangler *function, const char *symbol, int options)
{
	struct job job;

	job.function = function;
	job.symbol = symbol;
	job.options = options;
	job.length = 0;
	/* The one for Rust prints whatever it follows, and allocates, so it is not to be cut off.
	 */
	if (function == rust_demangle_callback || !may_have_many_back_references(symbol))
		do_job(&job);
	else if (!do_job_in_time(&job))
		return NULL;
	return job.length ? xstrndup(job.text, job.length) : NULL;
}

/* libiberty counts through a Rust binder's lifetimes even where it prints nothing, so billions of
 * them would hang it. No real binder has thousands. */
static bool may_have_huge_binder(const char *symbol)
{
	for (const char *at = symbol + 1; (at = strchr(at, 'G')); at++) {
		size_t digits = strspn(at + 1, BASE_62_DIGITS);

		if ((at[-1] == 'F' || at[-1] == 'D') && digits > 2 && at[1 + digits] == '_')
			return true;
	}
	return false;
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
	if (plain[1] == 'Z' || (plain[1] == 'R' && !may_have_huge_binder(plain)))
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
