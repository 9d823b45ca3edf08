#include "store/stack_traits.h"

#include <string.h>

#include "base/map.h"
#include "base/memory.h"
#include "base/text.h"
#include "base/vec.h"

enum {
	/* A function further out than this says nothing about what the wait is for. */
	PRIMITIVE_REACH = 6
};

struct name_traits {
	bool known;
	uint8_t kernel_activity, row_activity;
	bool wakes_queue, says_wait;
	string_id first_caller;
	bool several_callers;
};

static struct name_traits name_traits_of(const char *name)
{
	struct name_traits traits = {
		.known = true,
		.wakes_queue = strstr(name, "__wake_up") == name,
		.says_wait = strcasestr(name, "wait"),
	};

	if (CONTAINS_ANY(name, "sendmsg", "pipe_write"))
		traits.kernel_activity |= KERNEL_SENDS;
	if (strstr(name, "sys_connect"))
		traits.kernel_activity |= KERNEL_SENDS | KERNEL_CONNECTS;
	if (CONTAINS_ANY(name, "send_signal", "complete_signal", "send_sigqueue",
			 "zap_other_threads", "zap_process", "coredump"))
		traits.kernel_activity |= KERNEL_SIGNALS;
	if (!strcmp(name, "do_exit") || CONTAINS_ANY(name, "do_group_exit", "do_notify_parent"))
		traits.kernel_activity |= KERNEL_EXITS;
	if (CONTAINS_ANY(name, "try_to_free_pages", "try_to_free_mem_cgroup", "handle_over_high",
			 "filemap_fault", "do_swap_page"))
		traits.kernel_activity |= KERNEL_RECLAIMS;
	/* PostgreSQL, MariaDB and MySQL. A stripped build names only some of these. */
	if (STARTS_WITH_ANY(name, "ExecSeqScan", "heap_getnextslot", "rr_sequential",
			    "TableScanIterator::Read"))
		traits.row_activity |= ROWS_SCANNED;
	if (!strcmp(name, "ExecScan") || !strcmp(name, "sub_select"))
		traits.row_activity |= ROWS_FILTERED;
	return traits;
}

static void add_kernel_frame(struct stack_traits *traits, const struct name_traits *name)
{
	traits->kernel_activity |= name->kernel_activity;
	/* A signal that is read from a descriptor is a message, and interrupts nothing. */
	if (name->wakes_queue)
		traits->kernel_activity &= ~KERNEL_SIGNALS;
}

static void add_user_frame(struct stack_traits *traits, const struct frame *frame)
{
	enum role role = frame->traits.role;
	enum primitive primitive = frame->traits.primitive;

	traits->user_part_by_name = traits->by_name;
	traits->user_depth += !frame->inlined;
	traits->paused |= role == ROLE_PAUSE;
	traits->keeps_house |= role == ROLE_SERVICE && !traits->paused;
	traits->keeps_house &= role != ROLE_JOB;
	traits->in_job |= role == ROLE_JOB;
	traits->sleeps |= role == ROLE_SLEEP;
	traits->takes_gil |=
		primitive == PRIMITIVE_RUNTIME_LOCK && frame->traits.runtime == RUNTIME_PYTHON;
	traits->in_own_lock |=
		primitive == PRIMITIVE_OWN_LOCK && frame->traits.layer == LAYER_APPLICATION;
	/* Java builds all its primitives from conditions, and Python all from locks. */
	traits->in_built_primitive &=
		frame->traits.layer >= LAYER_RUNTIME || frame->kind != FRAME_MANAGED;
	if (traits->in_built_primitive && primitive != PRIMITIVE_RUNTIME_LOCK)
		return;
	traits->in_built_primitive |=
		primitive &&
		(frame->traits.runtime == RUNTIME_PYTHON ||
		 (frame->kind == FRAME_MANAGED && frame->traits.runtime == RUNTIME_JVM));
	/* The innermost frame decides, unless it only says what a runtime's lock is made of. */
	if (primitive &&
	    (traits->primitive != PRIMITIVE_RUNTIME_LOCK || primitive == PRIMITIVE_RUNTIME_LOCK)) {
		traits->primitive = primitive;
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

static bool is_managed(const struct catalog *catalog, stack_id stack)
{
	return catalog_frame(catalog, catalog_stack(catalog, stack).frame)->kind == FRAME_MANAGED;
}

/* A perf map's "Interpreter" stands for any function. */
static bool names_function(const struct frame *frame)
{
	return !frame->unnamed &&
	       (frame->kind != FRAME_JIT || frame->traits.role != ROLE_INTERPRETER);
}

/* An installed file may be the program itself, but not where a managed program calls it. */
static enum layer layer_of(const struct catalog *catalog, const struct stack_traits *caller,
			   const struct frame *frame)
{
	const char *path = catalog_string(catalog, catalog_module(catalog, frame->module)->path);

	return caller->in_managed_application && frame->traits.layer == LAYER_APPLICATION &&
			       CONTAINS_ANY(path, "/lib/", "/lib64/", "/node_modules/")
		       ? LAYER_LIBRARY
		       : frame->traits.layer;
}

/* Frames are added from the outermost in. */
static void add_frame(struct stack_traits *traits, const struct frame *frame,
		      const struct name_traits *name)
{
	if (frame->kind == FRAME_MARKER) {
		traits->whole = false;
		return;
	}
	traits->depth++;
	traits->row_activity |= name->row_activity;
	traits->named_depth += names_function(frame);
	traits->managed_depth += frame->kind == FRAME_MANAGED;
	traits->unknown_depth += frame->kind == FRAME_MANAGED && frame->unnamed;
	if (frame->kind == FRAME_KERNEL)
		add_kernel_frame(traits, name);
	else
		add_user_frame(traits, frame);
}

static void mark_wait_helpers(const struct catalog *catalog, struct name_traits *names,
			      struct stack_traits *all)
{
	uint32_t stacks = catalog_counts(catalog).stacks;

	for (stack_id id = 1; id < stacks; id++) {
		struct name_traits *name = &names[innermost_name(catalog, id)];
		stack_id caller = catalog_stack(catalog, id).caller;

		/* The catalog has a managed stack both with the interpreter's frames and without.
		 */
		if (!caller || (is_managed(catalog, id) && !is_managed(catalog, caller)))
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
		add_frame(traits, frame, name);
		traits->layer = layer_of(catalog, traits, frame);
		traits->in_managed_application |= frame->kind == FRAME_MANAGED && !frame->unnamed &&
						  frame->traits.layer == LAYER_APPLICATION;
	}
	mark_wait_helpers(catalog, names, all);
	return all;
}

struct stack_traits stack_traits_of(const struct catalog *catalog, stack_id stack)
{
	struct stack_traits traits = { .whole = true };
	VEC(frame_id) frames = { 0 };

	for (; stack; stack = catalog_stack(catalog, stack).caller)
		vec_push(&frames, catalog_stack(catalog, stack).frame);
	for (size_t i = frames.count; i-- > 0;) {
		const struct frame *frame = catalog_frame(catalog, frames.items[i]);
		struct name_traits name = { 0 };

		if (frame->kind == FRAME_KERNEL)
			name = name_traits_of(catalog_string(catalog, frame->name));
		add_frame(&traits, frame, &name);
	}
	vec_deinit(&frames);
	return traits;
}

bool traits_say_lock(const struct stack_traits *traits, enum reason reason)
{
	enum primitive primitive = traits->primitive;

	switch (reason) {
	case REASON_KERNEL_LOCK:
	case REASON_FILE_LOCK:
	case REASON_MUTEX:
		return true;
	case REASON_FUTEX:
		/* Runtimes build queues and events from futexes that they call locks. */
		return primitive == PRIMITIVE_MUTEX || primitive == PRIMITIVE_RUNTIME_LOCK;
	case REASON_SLEEP:
	case REASON_POLL:
	case REASON_EVENT:
	case REASON_SIGNAL:
	case REASON_SEMAPHORE:
		return primitive == PRIMITIVE_OWN_LOCK;
	default:
		return false;
	}
}

enum wait_need wait_need_of(const struct catalog *catalog, const struct stack_traits *traits,
			    const struct cause *cause)
{
	const struct object *object = catalog_object(catalog, cause->object);
	enum reason reason = cause->reason;

	if (reason == REASON_KERNEL_IDLE || reason == REASON_ACCEPT || reason == REASON_TERMINAL)
		return NEED_WORK;
	if (traits->kernel_activity & KERNEL_SENDS || traits_say_lock(traits, reason) ||
	    reason_is_disk(reason) || reason == REASON_STOPPED ||
	    cause->sleep_kind == SLEEP_UNINTERRUPTIBLE)
		return NEED_LOCK_OR_IO;
	/* Over a Unix socket a client may well wait for events, as from a message bus. */
	if (object->protocol == PROTOCOL_TCP && object->origin == ORIGIN_CONNECT)
		return NEED_ANSWER;
	return traits->keeps_house ? NEED_WORK : NEED_UNKNOWN;
}
