#include "runtime/runtime.h"

#include <ctype.h>
#include <fnmatch.h>
#include <string.h>

#include "base/text.h"

enum {
	WORDS_SIZE = 256
};

/* "pthread_mutex_lock" and "Mutex::LockSlow(int)" become " pthread mutex lock " and
 * " mutex lock slow ". Parameters and template arguments are left out, but not the type that
 * opens a Rust name: "<Mutex<T>>::lock". */
static void split_words(const char *name, char words[WORDS_SIZE])
{
	const unsigned char *start = (const unsigned char *)name + strspn(name, "<");
	size_t used = 0;
	int nesting = 0;

	words[used++] = ' ';
	for (const unsigned char *c = start; *c && used < WORDS_SIZE - 3; c++) {
		nesting += (*c == '<' || *c == '(') - (nesting && (*c == '>' || *c == ')'));

		bool letter = isalnum(*c) && !nesting;
		bool new_word = isupper(*c) && c > start && (islower(c[-1]) || islower(c[1]));

		if ((!letter || new_word) && words[used - 1] != ' ')
			words[used++] = ' ';
		if (letter)
			words[used++] = (char)tolower(*c);
	}
	words[used++] = ' ';
	words[used] = '\0';
}

/* By the words with which every language and library names its locks and their like. */
static enum primitive primitive_of_words(const char *words)
{
	bool locks = CONTAINS_ANY(words, " lock ", " timedlock ", " clocklock ");

	if ((locks && CONTAINS_ANY(words, " mutex ", " lll ", " mtx ")) ||
	    CONTAINS_ANY(words, " rwlock ", " rw lock "))
		return PRIMITIVE_MUTEX;
	if (strstr(words, " monitor enter "))
		return PRIMITIVE_RUNTIME_LOCK;
	if (CONTAINS_ANY(words, " cond ", " condvar ", " condition variable "))
		return PRIMITIVE_CONDITION;
	if (CONTAINS_ANY(words, " sem wait ", " sem timedwait ", " sem clockwait ", " semaphore "))
		return PRIMITIVE_SEMAPHORE;
	if (strstr(words, " barrier wait "))
		return PRIMITIVE_BARRIER;
	if (CONTAINS_ANY(words, "thread join ", "thread clockjoin ", "thread timedjoin "))
		return PRIMITIVE_JOIN;
	if (CONTAINS_ANY(words, " std future get ", " basic future wait "))
		return PRIMITIVE_FUTURE;
	if (CONTAINS_ANY(words, " wait on lock ", " wait for lock ", " lock wait ",
			 " lock acquire ", " acquire lock "))
		return PRIMITIVE_OWN_LOCK;
	return PRIMITIVE_UNKNOWN;
}

extern const struct runtime_info libc_runtime, cpp_runtime, rust_runtime, go_runtime, jvm_runtime,
	v8_runtime, python_runtime, dotnet_runtime, erlang_runtime;

static const struct runtime_info *const runtimes[RUNTIME_COUNT] = {
	[RUNTIME_NONE] = &(const struct runtime_info){ .name = "" },
	[RUNTIME_LIBC] = &libc_runtime,
	[RUNTIME_CPP] = &cpp_runtime,
	[RUNTIME_RUST] = &rust_runtime,
	[RUNTIME_GO] = &go_runtime,
	[RUNTIME_JVM] = &jvm_runtime,
	[RUNTIME_V8] = &v8_runtime,
	[RUNTIME_PYTHON] = &python_runtime,
	[RUNTIME_DOTNET] = &dotnet_runtime,
	[RUNTIME_ERLANG] = &erlang_runtime,
};

const struct runtime_info *runtime_info(enum runtime runtime)
{
	return runtimes[runtime];
}

enum runtime runtime_of_module(const char *file_name)
{
	for (int i = 0; i < RUNTIME_COUNT; i++)
		for (const char *const *module = runtimes[i]->modules; module && *module; module++)
			if (!fnmatch(*module, file_name, 0))
				return i;
	return RUNTIME_NONE;
}

enum runtime runtime_of_variable(const char *name)
{
	for (int i = 0; i < RUNTIME_COUNT; i++)
		if (runtimes[i]->owns_variable && runtimes[i]->owns_variable(name))
			return i;
	return RUNTIME_NONE;
}

/* Where several runtimes know a function, the last is the most particular: Rust's "std::sync::"
 * is also C++'s "std::", and "__cxa_" is also libc's "__". */
struct frame_traits runtime_classify(const char *name, const char *module_path, enum runtime host)
{
	char words[WORDS_SIZE];
	struct function function = {
		.name = name, .module = basename(module_path), .words = words, .host = host
	};

	split_words(name, words);

	struct frame_traits traits = { .runtime = host, .primitive = primitive_of_words(words) };

	for (int i = 0; i < RUNTIME_COUNT; i++) {
		if (!runtimes[i]->classify)
			continue;

		struct frame_traits found = runtimes[i]->classify(&function);

		if (found.layer || found.primitive || found.role)
			traits.runtime = i;
		traits.layer = traits.layer ?: found.layer;
		traits.primitive = found.primitive ?: traits.primitive;
		traits.role = found.role ?: traits.role;
	}
	return traits;
}

const char *runtime_blind_spot_of_function(const char *name)
{
	for (int i = 0; i < RUNTIME_COUNT; i++)
		if (runtimes[i]->scheduler && strstr(name, runtimes[i]->scheduler))
			return "A suspended async task or virtual thread holds no thread, so its "
			       "wait shows only as its scheduler's";
	return NULL;
}
