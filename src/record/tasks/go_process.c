#include "record/tasks/go_process.h"

#include <errno.h>

#include "base/text.h"
#include "record/target/task_status.h"
#include "stacks/elf/go_table.h"
#include "stacks/process/space_private.h"
#include "stacks/unwind/arch.h"

enum {
	FRAMES_MOST = 1024,
	SITES_MOST = 1 << 16,
	/* On arm64, the return address lies below the arguments. */
	FIRST_ARGUMENT = ARCH_HAS_LINK_REGISTER ? 8 : 0,
};

union packed_site {
	struct {
		struct go_site site;
	};
	uint64_t bits;
};

_Static_assert(sizeof(struct go_site) == sizeof(uint64_t), "a site is a map's value");

void go_process_init(struct go_process *go, const struct region *code)
{
	*go = (struct go_process){ .binary = code->module,
				   .bias = code->bias,
				   .code_address = code->start };
}

void go_process_deinit(struct go_process *go)
{
	go_process_forget_stacks(go);
}

void go_process_forget_stacks(struct go_process *go)
{
	map_deinit(&go->sites);
	go->sites = (struct map){ 0 };
}

static void function_job(struct module_file *module, struct bytes request, struct message *reply)
{
	const struct go_table *table = module_go_table(module);
	uint64_t entry = table ? go_table_find_name(table, bytes_take_string(&request)) : 0;

	MESSAGE_ADD(reply, entry);
}

uint64_t go_process_function(const struct go_process *go, const char *name)
{
	struct bytes request = { .data = (const void *)name, .size = strlen(name) + 1 };
	uint64_t entry = bytes_number(binary_ask(go->binary, NULL, function_job, request), 0, 8);

	return entry ? entry + go->bias : 0;
}

struct reading {
	const struct space *space;
	int errnum; /* other than for a bad address */
};

static bool read_memory(void *context, uint64_t address, void *bytes, size_t size)
{
	struct reading *reading = context;
	int errnum = space_read(reading->space, address, bytes, size);

	if (errnum && errnum != EFAULT)
		reading->errnum = errnum;
	return !errnum;
}

enum go_readiness go_process_prepare(struct go_process *go, const struct task_round *round)
{
	struct reading reading = { .space = round->process->space };
	const struct region *code = space_region(reading.space, go->code_address);
	struct go_layout layout;
	struct task_status status;

	if (!code || code->module != go->binary)
		return GO_UNREADABLE;
	if (go->layout.size)
		return GO_READY;
	if (!task_status_read(round->process->pid, &status))
		return GO_UNREADABLE;
	/* A runtime that has started has several threads. With one, the program is still being
	 * relocated, or it is a child that shares its parent's goroutines until it execs. */
	if (status.thread_count == 1)
		return GO_STARTING;
	if (go_layout_find(&layout, &(struct go_memory){ .read = read_memory, .context = &reading },
			   go_process_function(go, "runtime.atomicAllG")
				   ?: go_process_function(go, "runtime.forEachGRace"),
			   go_process_function(go, "runtime.malg"))) {
		go->layout = layout;
		return GO_READY;
	}
	if (reading.errnum == EBUSY)
		return GO_STARTING;
	if (reading.errnum == ESRCH || reading.errnum == ENOENT)
		return GO_UNREADABLE;

	AUTO_FREE char *text = xasprintf(
		"the waits of the goroutines of %s are missing: %s", go->binary->path,
		reading.errnum ? "its memory may not be read"
			       : "its version of Go is not supported (1.17 is the oldest that is)");

	notes_give(round->notes, text);
	return GO_UNREADABLE;
}

/* Names, since the runtime's numbers for its reasons change with each version, and before Go 1.20
 * did not tell a mutex from a WaitGroup. The innermost that gives a reason counts. */
static const struct {
	const char *function; /* or its beginning */
	uint8_t reason;
	bool has_object; /* as its first argument, which the compiler keeps above its frame */
	uint8_t object_offset;
} parkers[] = {
	{ "runtime.chanrecv", REASON_CHANNEL, true, 0 },
	{ "runtime.chansend", REASON_CHANNEL, true, 0 },
	{ "runtime.selectgo", REASON_SELECT, false, 0 },
	{ "runtime.block", REASON_SELECT, false, 0 },
	{ "runtime.netpollblock", REASON_NETWORK, false, 0 },
	{ "os.(*File).", REASON_POLL, false, 0 },
	{ "time.Sleep", REASON_SLEEP, false, 0 },
	{ "runtime.semacquire1", REASON_OTHER, true, 0 },
	{ "sync.(*Mutex).lockSlow", REASON_MUTEX, false, 4 },
	{ "internal/sync.(*Mutex).lockSlow", REASON_MUTEX, false, 4 },
	{ "sync.(*RWMutex).Lock", REASON_MUTEX, false, 8 },
	{ "sync.(*RWMutex).RLock", REASON_MUTEX, false, 12 },
	{ "internal/poll.(*FD).writeLock", REASON_MUTEX, false, 0 },
	/* Readers of one socket queue behind the one that waits for its data. */
	{ "internal/poll.(*FD).readLock", REASON_NETWORK, false, 0 },
	{ "sync.(*WaitGroup).Wait", REASON_WAIT_GROUP, false, 0 },
	{ "sync.runtime_notifyListWait", REASON_CONDITION, true, 0 },
	{ "runtime.gc", REASON_GC, false, 0 },
	{ "runtime.GC", REASON_GC, false, 0 },
};

static const char *innermost_name(const struct catalog *catalog, stack_id stack)
{
	return catalog_string(catalog,
			      catalog_frame(catalog, catalog_stack(catalog, stack).frame)->name);
}

static void read_reason(const struct catalog *catalog, struct go_site *site)
{
	size_t frame_number = 0;

	site->reason = REASON_OTHER;
	for (stack_id at = site->stack; at; at = catalog_stack(catalog, at).caller) {
		const struct frame *frame =
			catalog_frame(catalog, catalog_stack(catalog, at).frame);
		const char *name = innermost_name(catalog, at);

		if (frame->traits.layer != LAYER_RUNTIME)
			return;
		for (size_t i = 0; i < ARRAY_SIZE(parkers); i++) {
			if (!STARTS_WITH_ANY(name, parkers[i].function) ||
			    (site->reason != REASON_OTHER &&
			     (site->reason != REASON_NETWORK || parkers[i].reason != REASON_POLL)))
				continue;
			site->reason = parkers[i].reason;
			site->object_offset = parkers[i].object_offset;
			if (parkers[i].has_object && !frame->inlined && frame_number <= UINT8_MAX)
				site->object_frame = frame_number;
		}
		frame_number += !frame->inlined;
	}
}

bool go_is_runtimes_own(const char *function)
{
	return STARTS_WITH_ANY(function, "runtime.", "unique.");
}

/* Go's own profile leaves these out too: the collector's workers and their like, which run nothing
 * but the runtime. */
static bool is_runtimes_own(const struct catalog *catalog, stack_id stack)
{
	for (; stack; stack = catalog_stack(catalog, stack).caller)
		if (!go_is_runtimes_own(innermost_name(catalog, stack)))
			return false;
	return true;
}

struct go_site go_process_site(struct go_process *go, const struct task_round *round,
			       const uint64_t *addresses, size_t count, bool is_whole)
{
	struct catalog *catalog = round->frames->feed->catalog;
	uint64_t key = hash_bytes(is_whole, addresses, count * sizeof(*addresses));
	union packed_site known = { .bits = map_get(&go->sites, key) };
	struct go_site *site = &known.site;

	if (known.bits)
		return *site;
	if (go->sites.count >= SITES_MOST)
		go_process_forget_stacks(go);
	site->stack = is_whole ? 0 : catalog_add_marker(catalog, 0, MARKER_TRUNCATED);
	while (count--)
		site->stack = frames_push_user(round->frames, site->stack, round->process,
					       addresses[count]);
	read_reason(catalog, site);
	if (is_runtimes_own(catalog, site->stack))
		site->stack = 0;
	map_put(&go->sites, key, known.bits);
	return *site;
}

struct task_wait go_process_wait(struct go_process *go, const struct task_round *round,
				 const struct goroutine *goroutine, struct bytes stack)
{
	static struct unwound_frame frames[FRAMES_MOST];
	static uint64_t addresses[FRAMES_MOST];
	/* The saved pc is a return address. */
	struct stack_copy copy = { .pc = goroutine->pc - (ARCH_HAS_LINK_REGISTER ? 4 : 1),
				   .registers[REGISTER_SP] = goroutine->sp,
				   .pieces = { { goroutine->sp, stack.data, stack.size } } };
	bool is_whole;
	size_t count = space_unwind(round->process->space, &copy, frames,
				    MIN(round->max_frames, FRAMES_MOST), &is_whole);

	for (size_t i = 0; i < count; i++)
		addresses[i] = frames[i].address;

	struct go_site site = go_process_site(go, round, addresses, count, is_whole);
	uint64_t argument_at = FIRST_ARGUMENT;

	/* Otherwise the collector has stopped it for a moment, or it is a coroutine. */
	if (!site.stack ||
	    strcmp(innermost_name(round->frames->feed->catalog, site.stack), "runtime.gopark") != 0)
		return (struct task_wait){ 0 };
	for (size_t i = 0; i <= site.object_frame; i++)
		argument_at += frames[i].rule.cfa_offset;
	return (struct task_wait){
		.number = goroutine->number,
		.address = go_site_object(site, bytes_number(stack, argument_at, 8)),
		.stack = site.stack,
		.reason = site.reason,
	};
}
