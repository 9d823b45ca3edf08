#include "probe/probe_safety.h"

#include "probe/exceptions.h"
#include "stacks/elf/plt.h"
#include "stacks/symbols/demangle.h"
#include "stacks/unwind/instruction.h"

enum {
	TAIL_CALLS_FOLLOWED_MOST = 64
};

/* These return twice, on another stack, or act on who their caller is. */
static bool depends_on_return_address(const char *symbol)
{
	static const char *const names[] = { "setjmp",      "sigsetjmp", "vfork",  "getcontext",
					     "swapcontext", "clone",     "clone3", "dlopen",
					     "dlmopen",     "dlsym",     "dlvsym", "restore_rt" };
	AUTO_FREE char *name = demangle(symbol);

	for (size_t i = 0; i < ARRAY_SIZE(names); i++)
		if (strcmp(name + strspn(name, "_"), names[i]) == 0)
			return true;
	return false;
}

struct error *probe_refuse_go(const struct module_file *module)
{
	return error_new("%s is a Go program. Go moves its stacks, and a call from one thread to "
			 "another, so probes cannot follow it",
			 module->name);
}

struct error *probe_check_entry(const struct module_file *module, const struct symbol *function)
{
	struct instruction first;

	if (module->runtime == RUNTIME_GO)
		return probe_refuse_go(module);
	if (function->indirect)
		return error_new("that symbol of %s only picks one of several implementations at "
				 "start-up. Probe its caller",
				 module->name);
	if (function->address == module->file->header.e_entry ||
	    depends_on_return_address(function->name))
		return error_new("it does not return as other functions do, so a probe would break "
				 "the program. Probe its caller");
	if (instruction_decode(elf_file_bytes_at(module->file, function->address), &first) &&
	    first.bears_no_probe)
		return error_new("the kernel cannot be relied on to probe its first instruction. "
				 "Probe its caller");
	return NULL;
}

static const struct module_file *any_with_exceptions(const struct program_code *code)
{
	vec_for_each(other, &code->modules)
		if (module_uses_exceptions(*other))
			return *other;
	return NULL;
}

/* With `call`. Plain C registers its clean-ups instead, and those run whatever the stack holds. */
static bool unwinds_threads(struct module_file *module, const char *call)
{
	return !module_is_language_runtime(module) && module_refers_to(module, call) &&
	       (module_refers_to(module, "__gcc_personality_v0") || module_uses_exceptions(module));
}

static const struct module_file *any_that_cancels(const struct program_code *code)
{
	vec_for_each(other, &code->modules)
		if (unwinds_threads(*other, "pthread_cancel"))
			return *other;
	return NULL;
}

/* C programs often load a C++ library, but then C++ is not on both sides of their own calls. */
static bool may_be_crossed(const struct program_code *code, struct module_file *module)
{
	if (module_uses_exceptions(module))
		return true;
	if (module_is_c_library(module))
		return false;
	return module_refers_to(module, "swapcontext") ||
	       unwinds_threads(module, "pthread_cancel") ||
	       unwinds_threads(module, "pthread_exit") ||
	       (module_is_library(module) && (any_with_exceptions(code) || any_that_cancels(code)));
}

/* `onward` is the code that would run while the function's return address is replaced. */
static char *find_hazard(const struct program_code *code, struct module_file *module,
			 const struct symbol *function, uint64_t onward)
{
	const struct module_file *canceller = any_that_cancels(code);

	if (canceller && module_is_c_library(module))
		return xasprintf("%s cancels threads", canceller->name);
	if (may_be_crossed(code, module))
		return exception_path(module, onward,
				      canceller || module_refers_to(module, "pthread_cancel"));

	AUTO_FREE char *name = demangle(function->name);
	const struct module_file *thrower =
		c_function_may_throw(name) ? any_with_exceptions(code) : NULL;

	return thrower ? xasprintf("it runs the caller's code, and %s may throw", thrower->name)
		       : NULL;
}

/* Follows a chain of tail calls, all of which see the same return address. */
static char *find_reader_of_return_address(struct module_file *module,
					   const struct function_exit *exit, size_t *budget)
{
	struct plt_target import;
	struct symbol next;

	if (plt_slot_target(module->file, exit->slot, &import) ||
	    plt_target(module->file, exit->target, &import)) {
		AUTO_FREE char *name = import.symbol;

		return name && depends_on_return_address(name) ? TAKE(name) : NULL;
	}
	if (!exit->target || !*budget ||
	    !symbol_table_find(module_functions(module), exit->target, &next))
		return NULL;
	--*budget;

	AUTO_FREE char *name = next.name;
	struct function_exits exits = function_exits_find(module, &next);
	char *reader = depends_on_return_address(name) ? TAKE(name) : NULL;

	for (size_t i = 0; i < exits.count && !reader; i++)
		reader = find_reader_of_return_address(module, &exits.items[i], budget);
	return reader;
}

struct error *probe_check_exits(const struct program_code *code, struct module_file *module,
				const struct symbol *function, const struct function_exits *exits)
{
	for (const struct function_exit *exit = exits->items; exit < exits->items + exits->count;
	     exit++) {
		if (!exit->onward)
			continue;

		size_t budget = TAIL_CALLS_FOLLOWED_MOST;
		AUTO_FREE char *reader = find_reader_of_return_address(module, exit, &budget);
		AUTO_FREE char *hazard = find_hazard(code, module, function, exit->onward);

		if (reader)
			return error_new(
				"it ends in a jump to %s, which acts on the return address "
				"that a probe would replace. Probe its caller",
				reader);
		if (hazard)
			return error_new(
				"it may end in a jump to other code, which takes a probe on "
				"its return address. An exception, a panic, a cancellation or "
				"a coroutine could pass there (%s), and the probe would break "
				"it. Probe its caller, or what it calls",
				hazard);
	}
	return NULL;
}
