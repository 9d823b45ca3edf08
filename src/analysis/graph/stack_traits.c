#include "analysis/graph/stack_traits.h"

#include <ctype.h>
#include <string.h>

#include "base/map.h"
#include "base/memory.h"

enum {
	/* A function further out than this says nothing about what the wait is for. */
	PRIMITIVE_REACH = 6,
	WORDS_SIZE = 256,
};

struct name_traits {
	bool known;
	uint8_t primitive, kernel_activity;
	bool wakes_queue, says_wait, keeps_house, begins_job, pauses_all, sleeps;
	string_id first_caller;
	bool several_callers;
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

#define CONTAINS_ANY(text, ...) contains_any(text, (const char *const[]){ __VA_ARGS__, NULL })

static bool contains_any(const char *text, const char *const *parts)
{
	for (; *parts; parts++)
		if (strstr(text, *parts))
			return true;
	return false;
}

static enum primitive primitive_named(const char *name)
{
	char words[WORDS_SIZE];

	split_words(name, words);

	bool locks = CONTAINS_ANY(words, " lock ", " timedlock ", " clocklock ");

	if ((locks && CONTAINS_ANY(words, " mutex ", " lll ", " mtx ")) ||
	    CONTAINS_ANY(words, " rwlock ", " rw lock ", " pthread once ", " cxa guard acquire ",
			 " futex once call "))
		return PRIMITIVE_MUTEX;
	if (CONTAINS_ANY(words, " monitor enter ", " take gil ", " reentrant lock lock ",
			 " reentrant read write lock "))
		return PRIMITIVE_RUNTIME_LOCK;
	if (CONTAINS_ANY(words, " cond ", " condvar ", " condition variable "))
		return PRIMITIVE_CONDITION;
	if (CONTAINS_ANY(words, " sem wait ", " sem timedwait ", " sem clockwait ", " semaphore "))
		return PRIMITIVE_SEMAPHORE;
	if (strstr(words, " barrier wait "))
		return PRIMITIVE_BARRIER;
	if (CONTAINS_ANY(words, "thread join ", "thread clockjoin ", "thread timedjoin "))
		return PRIMITIVE_JOIN;
	if (CONTAINS_ANY(words, " wait on lock ", " wait for lock ", " lock wait ",
			 " lock acquire ", " acquire lock "))
		return PRIMITIVE_OWN_LOCK;
	return PRIMITIVE_UNKNOWN;
}

static struct name_traits name_traits_of(const char *name)
{
	struct name_traits traits = {
		.known = true,
		.primitive = primitive_named(name),
		.wakes_queue = strstr(name, "__wake_up") == name,
		.says_wait = strcasestr(name, "wait"),
		.keeps_house =
			CONTAINS_ANY(name, "runtime.sysmon", "runtime.stopm", "thread_native_entry",
				     "JVM_WaitForReferencePendingList"),
		.begins_job = CONTAINS_ANY(name, "JavaCalls::call", "VMThread::inner_execute"),
		.pauses_all = !strcmp(name, "runtime.gcstopm"),
		.sleeps = strstr(name, "JVM_Sleep") == name,
	};

	if (CONTAINS_ANY(name, "sendmsg", "pipe_write", "sys_connect"))
		traits.kernel_activity |= KERNEL_SENDS;
	if (CONTAINS_ANY(name, "send_signal", "complete_signal", "send_sigqueue",
			 "zap_other_threads", "zap_process", "coredump"))
		traits.kernel_activity |= KERNEL_SIGNALS;
	if (!strcmp(name, "do_exit") || CONTAINS_ANY(name, "do_group_exit", "do_notify_parent"))
		traits.kernel_activity |= KERNEL_EXITS;
	return traits;
}

static void add_kernel_frame(struct stack_traits *traits, const struct name_traits *name)
{
	traits->kernel_activity |= name->kernel_activity;
	/* A signal that is read from a descriptor is a message, and interrupts nothing. */
	if (name->wakes_queue)
		traits->kernel_activity &= ~KERNEL_SIGNALS;
}

static void add_user_frame(struct stack_traits *traits, const struct frame *frame,
			   const struct name_traits *name)
{
	traits->user_part_by_name = traits->by_name;
	traits->user_depth += !frame->inlined;
	traits->paused |= name->pauses_all;
	traits->keeps_house |= name->keeps_house && !traits->paused;
	/* All threads of the JVM begin alike. Until Java code or a pause, they only serve. */
	traits->keeps_house &= !name->begins_job;
	traits->sleeps |= name->sleeps;
	/* The innermost name decides, unless it only says what a runtime's lock is made of. */
	if (name->primitive && (traits->primitive != PRIMITIVE_RUNTIME_LOCK ||
				name->primitive == PRIMITIVE_RUNTIME_LOCK)) {
		traits->primitive = name->primitive;
		traits->primitive_distance = 0;
	} else if (traits->primitive && !frame->inlined &&
		   ++traits->primitive_distance > PRIMITIVE_REACH) {
		traits->primitive = PRIMITIVE_UNKNOWN;
	}
}

static string_id innermost_name(const struct catalog *catalog, stack_id stack)
{
	return catalog_frame(catalog, catalog_stack(catalog, stack).frame)->name;
}

static void mark_wait_helpers(const struct catalog *catalog, struct name_traits *names,
			      struct stack_traits *all)
{
	uint32_t stacks = catalog_counts(catalog).stacks;

	for (stack_id id = 1; id < stacks; id++) {
		struct name_traits *name = &names[innermost_name(catalog, id)];
		stack_id caller = catalog_stack(catalog, id).caller;

		if (!caller)
			continue;
		name->first_caller = name->first_caller ?: innermost_name(catalog, caller);
		name->several_callers |= name->first_caller != innermost_name(catalog, caller);
	}
	for (stack_id id = 1; id < stacks; id++) {
		const struct name_traits *name = &names[innermost_name(catalog, id)];

		all[id].in_wait_helper = name->says_wait && name->several_callers;
	}
}

struct stack_traits *stack_traits_of_all(const struct catalog *catalog)
{
	struct catalog_counts counts = catalog_counts(catalog);
	struct stack_traits *all = xcalloc(counts.stacks + 1, sizeof(*all));
	AUTO_FREE struct name_traits *names = xcalloc(counts.strings + 1, sizeof(*names));
	CLEANUP(map_deinit) struct map first_by_name = { 0 };

	for (stack_id id = 1; id < counts.stacks; id++) {
		struct stack stack = catalog_stack(catalog, id);
		const struct frame *frame = catalog_frame(catalog, stack.frame);
		struct name_traits *name = &names[frame->name];
		struct stack_traits *traits = &all[id];

		if (!name->known)
			*name = name_traits_of(catalog_string(catalog, frame->name));
		*traits = stack.caller ? all[stack.caller] : (struct stack_traits){ .whole = true };

		uint64_t key = (uint64_t)traits->by_name << 32 | frame->name << 1 |
			       (frame->kind == FRAME_KERNEL);

		traits->by_name = map_get(&first_by_name, key) ?: id;
		map_put(&first_by_name, key, traits->by_name);
		if (frame->kind == FRAME_MARKER) {
			traits->whole = false;
			continue;
		}
		traits->depth++;
		traits->named_depth += !frame->unnamed;
		if (frame->kind == FRAME_KERNEL)
			add_kernel_frame(traits, name);
		else
			add_user_frame(traits, frame, name);
	}
	mark_wait_helpers(catalog, names, all);
	return all;
}

/* A stripped Python has no take_gil, but still exports the global that holds the lock. */
void stack_traits_note_futex(struct stack_traits *traits, const char *object)
{
	static const char python_state[] = "_PyRuntime+";

	if (traits->primitive == PRIMITIVE_CONDITION &&
	    !strncmp(object, python_state, strlen(python_state)))
		traits->primitive = PRIMITIVE_RUNTIME_LOCK;
}
