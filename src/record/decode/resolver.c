#include "record/decode/resolver.h"

#include <linux/perf_event.h>
#include <sys/param.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/text.h"
#include "record/decode/copied_stack.h"
#include "record/decode/frames.h"
#include "record/decode/managed_frames.h"
#include "record/decode/object.h"
#include "record/decode/reason.h"
#include "record/decode/splice.h"
#include "runtime/runtime.h"
#include "stacks/symbolize.h"

enum {
	KNOWN_STACKS = 1 << 14,
	KNOWN_FUTEXES = 1 << 10
};

/* All that follows from an event's addresses. */
struct known_stack {
	uint64_t key;
	stack_id stack;
	struct kernel_trait reason;
	uint8_t waker_kind;
	const char *waker_source;
};

struct known_futex {
	uint64_t key;
	string_id name;
	uint8_t runtime;
};

struct user_stack {
	struct process *process;
	const uint64_t *addresses;
	size_t count;
	const char *marker;            /* that stands beyond them, or NULL */
	const struct managed *runtime; /* NULL unless it has a walker */
	const struct raw_managed_frame *managed;
	size_t managed_count;
};

struct resolver {
	struct processes *processes;
	struct feed *feed;
	struct frames frames;
	struct managed_frames managed_frames;
	size_t max_frames;
	struct unwound_frame *unwound;
	uint64_t *addresses;
	struct native_frame *natives;
	struct raw_managed_frame managed[RAW_MANAGED_FRAMES_MAX];
	struct known_stack stacks[KNOWN_STACKS];
	struct known_futex futexes[KNOWN_FUTEXES];
};

struct resolver *resolver_create(struct processes *processes, struct kernel_symbols *kernel,
				 size_t max_frames)
{
	struct resolver *resolver = xcalloc(1, sizeof(*resolver));

	resolver->processes = processes;
	resolver->feed = processes->feed;
	resolver->frames = (struct frames){ .feed = processes->feed, .kernel = kernel };
	resolver->managed_frames.processes = processes;
	resolver->max_frames = max_frames;
	resolver->natives = xcalloc(max_frames, sizeof(*resolver->natives));
	resolver->unwound = xcalloc(max_frames, sizeof(*resolver->unwound));
	resolver->addresses = xcalloc(max_frames, sizeof(*resolver->addresses));
	return resolver;
}

void resolver_destroy(struct resolver *resolver)
{
	if (!resolver)
		return;
	frames_forget(&resolver->frames);
	managed_frames_deinit(&resolver->managed_frames);
	free(resolver->natives);
	free(resolver->unwound);
	free(resolver->addresses);
	free(resolver);
}

void resolver_forget(struct resolver *resolver)
{
	frames_forget(&resolver->frames);
	managed_frames_forget(&resolver->managed_frames);
	memset(resolver->stacks, 0, sizeof(resolver->stacks));
	memset(resolver->futexes, 0, sizeof(resolver->futexes));
}

void resolver_forget_kernel_code(struct resolver *resolver, uint64_t start, uint64_t size)
{
	if (frames_know_kernel_code(&resolver->frames, start, size))
		resolver_forget(resolver);
}

void resolver_learn(struct resolver *resolver, const struct raw_description *description)
{
	if (managed_frames_learn(&resolver->managed_frames, description))
		resolver_forget(resolver);
}

/* Brings a copied stack's managed frames into the form of those that BPF has placed. */
static void place_managed_frames(struct resolver *resolver, const struct raw_event *event,
				 const struct stack_bytes *bytes, struct user_stack *user,
				 bool whole)
{
	const struct raw_copy *copy = raw_user_stack(event);
	struct managed_thread thread = { .thread_pointer = copy->thread_pointer,
					 .registers = copy->registers,
					 .frames = resolver->natives,
					 .frame_count = user->count,
					 .is_waiting = event->user_stack == RAW_USER_REGISTERS };

	for (size_t i = 0; i < user->count; i++) {
		const struct unwound_frame *frame = &resolver->unwound[i];

		resolver->natives[i] = (struct native_frame){ .address = frame->address,
							      .sp = frame->sp,
							      .fp = frame->fp };
	}
	memcpy(resolver->managed, user->managed, user->managed_count * sizeof(*user->managed));
	user->managed = resolver->managed;
	if (!user->managed_count && bytes && !bytes->is_sampled && user->runtime->reader->walk) {
		struct copied_memory memory =
			copied_memory_of(event, bytes,
					 managed_frames_memory(&resolver->managed_frames,
							       user->process, &event->header));

		user->managed_count = user->runtime->reader->walk(
			user->runtime->state, &memory.memory, &thread, resolver->managed);
	}
	splice_place_by_address(resolver->managed, user->managed_count, resolver->natives,
				user->count, whole);
}

static bool unwind_copy(struct resolver *resolver, const struct raw_event *event,
			const struct stack_bytes *bytes, struct user_stack *user)
{
	bool whole = false;

	user->count = copied_stack_unwind(
		user->process->space, event, bytes,
		managed_frames_memory(&resolver->managed_frames, user->process, &event->header),
		resolver->unwound, resolver->max_frames, &whole);
	unwind_cache_add(&resolver->processes->unwind_cache, &user->process->rules,
			 resolver->unwound, user->count);
	for (size_t i = 0; i < user->count; i++)
		resolver->addresses[i] = resolver->unwound[i].address;
	user->addresses = resolver->addresses;
	if (user->runtime)
		place_managed_frames(resolver, event, bytes, user, whole);
	return whole;
}

static struct user_stack user_stack_of(struct resolver *resolver, const struct raw_event *event,
				       const struct stack_bytes *bytes)
{
	struct user_stack user = { 0 };
	bool whole = false;

	if (event->user_stack == RAW_USER_NONE)
		return user;
	if (event->user_stack == RAW_USER_32_BIT)
		return (struct user_stack){ .marker = MARKER_32_BIT };
	if (event->user_stack == RAW_USER_LOST || event->user_stack == RAW_USER_AS_BEFORE)
		return (struct user_stack){ .marker = MARKER_LOST };
	user.process = processes_of(resolver->processes, &event->header.task);
	user.runtime = space_managed(user.process->space);
	if (user.runtime && !user.runtime->reader->locate)
		user.runtime = NULL;
	user.managed = raw_managed_frames(event);
	user.managed_count = user.runtime ? event->managed_count : 0;
	if (event->user_stack == RAW_USER_FRAMES) {
		user.addresses = raw_user_stack(event);
		user.count = process_rules_trusted_frames(
			&user.process->rules, event->header.time_ns, user.addresses,
			MIN(event->user_words, resolver->max_frames));
		whole = user.count == event->user_words;
	} else {
		whole = unwind_copy(resolver, event, bytes, &user);
	}
	if (!whole || splice_is_cut(user.managed, user.managed_count)) {
		user.marker = MARKER_TRUNCATED;
		resolver->feed->lost[LOSS_UNWIND_FAILED]++;
	}
	return user;
}

/* Generated code only stands for the managed frames in it. */
static stack_id push_native(struct resolver *resolver, stack_id caller,
			    const struct user_stack *user, size_t index, bool is_host)
{
	const struct catalog *catalog = resolver->feed->catalog;
	const char *prefix = user->runtime->reader->perf_map_prefix;
	struct code_range range;

	if (is_host && !space_code_at(user->process->space, user->addresses[index], &range))
		return caller;

	stack_id stack =
		frames_push_user(&resolver->frames, caller, user->process, user->addresses[index]);
	const struct frame *frame = catalog_frame(catalog, catalog_stack(catalog, stack).frame);

	return user->managed_count && prefix && frame->kind == FRAME_JIT &&
			       STARTS_WITH_ANY(catalog_string(catalog, frame->name), prefix)
		       ? caller
		       : stack;
}

static stack_id push_spliced(struct resolver *resolver, stack_id stack,
			     const struct raw_event *event, const struct user_stack *user)
{
	static const struct raw_managed_frame unknown = { .position = RAW_CODE_UNKNOWN };
	struct native_stack natives = { .addresses = user->addresses,
					.count = user->count,
					.whole = !user->marker };
	const struct raw_managed_frame *frames = user->managed;
	size_t count = user->managed_count, hosts[RAW_MANAGED_FRAMES_MAX], top = user->count;

	/* The walker did not know the process yet, or could not find the thread. */
	if (!count && splice_next_host(user->runtime, natives, 0) < natives.count)
		frames = &unknown, count = 1;
	splice_find_hosts(user->runtime, natives, frames, count, hosts);
	if (splice_is_cut(frames, count) && --count)
		top = hosts[count - 1];
	for (size_t i = top + 1; i-- > 0;) {
		if (i < user->count)
			stack = push_native(resolver, stack, user, i,
					    count && hosts[count - 1] == i);
		while (count && hosts[count - 1] == i)
			stack = managed_frames_push(&resolver->managed_frames, stack, user->process,
						    &event->header, &frames[--count]);
	}
	return stack;
}

static stack_id intern_user(struct resolver *resolver, const struct raw_event *event,
			    const struct user_stack *user)
{
	stack_id stack =
		user->marker ? catalog_add_marker(resolver->feed->catalog, 0, user->marker) : 0;

	if (user->runtime)
		return push_spliced(resolver, stack, event, user);
	for (size_t i = user->count; i-- > 0;)
		stack = frames_push_user(&resolver->frames, stack, user->process,
					 user->addresses[i]);
	return stack;
}

static void learn_stack(struct resolver *resolver, const struct raw_event *event,
			const struct user_stack *user, struct known_stack *known)
{
	frame_id frames[RAW_KERNEL_FRAMES_MAX];
	struct kernel_trait traits[RAW_KERNEL_FRAMES_MAX];
	bool is_sample = event->header.kind == RAW_SAMPLE, with_user = true;
	const uint64_t *addresses = raw_kernel_frames(event);
	size_t end = event->kernel_words;

	/* A precise event's stack comes from its callchain, which opens with a marker. */
	if (end && addresses[0] == PERF_CONTEXT_KERNEL) {
		addresses++;
		end--;
	}
	/* All but the first are return addresses, which may lie past their function. */
	for (size_t i = 0; i < end; i++)
		frames[i] = frames_of_kernel(&resolver->frames, addresses[i] - (i > 0), &traits[i]);

	size_t own = kernel_frames_own(traits, end, !is_sample);

	known->reason = kernel_frames_reason(traits + own, end - own);
	if (event->header.kind == RAW_WAKE) {
		struct wake_context context = kernel_frames_waker(traits + own, end - own);

		known->waker_kind = context.kind;
		known->waker_source = context.source;
		with_user = context.kind == WAKER_THREAD;
		end = own + context.frame_count;
	}
	known->stack = with_user ? intern_user(resolver, event, user) : 0;
	while (end-- > own)
		known->stack =
			catalog_add_stack(resolver->feed->catalog, known->stack, frames[end]);
}

/* Four lanes, since one chain of multiplications would be the slowest part of an event. */
static uint64_t hash_addresses(uint64_t seed, const uint64_t *addresses, size_t count)
{
	uint64_t lanes[4] = { seed, count, 1, 2 };

	for (size_t i = 0; i < count; i++)
		lanes[i % 4] = hash_mix(lanes[i % 4], addresses[i]);
	return hash_mix(hash_mix(hash_mix(hash_mix(0, lanes[0]), lanes[1]), lanes[2]), lanes[3]);
}

static const struct known_stack *resolve(struct resolver *resolver, const struct raw_event *event,
					 const struct stack_bytes *bytes)
{
	struct user_stack user = user_stack_of(resolver, event, bytes);
	uint64_t version = user.process ? space_version(user.process->space) : 0;
	uint64_t key = hash_mix(hash_mix(hash_mix(0, event->header.kind), (uintptr_t)user.marker),
				version);

	if (event->digest) {
		key = hash_mix(hash_mix(key, event->digest), user.count);
	} else {
		key = hash_addresses(key, raw_kernel_frames(event), event->kernel_words);
		key = hash_addresses(key, user.addresses, user.count);
		for (size_t i = 0; i < user.managed_count; i++)
			key = raw_mix_managed_frame(key, &user.managed[i]);
	}
	if (user.runtime)
		key = hash_mix(key, event->header.task.family);

	struct known_stack *known = &resolver->stacks[key % KNOWN_STACKS];

	if (known->key != key) {
		*known = (struct known_stack){ .key = key };
		learn_stack(resolver, event, &user, known);
	}
	return known;
}

stack_id resolver_stack(struct resolver *resolver, const struct raw_event *event,
			const struct stack_bytes *bytes)
{
	return resolve(resolver, event, bytes)->stack;
}

struct raw_runtime_lock resolver_runtime_lock(struct resolver *resolver,
					      const struct raw_event *event)
{
	if (event->header.kind != RAW_STATUS)
		return event->wait.runtime_lock;

	struct process *process = processes_of(resolver->processes, &event->header.task);
	const struct managed *managed = space_managed(process->space);

	if (!managed || !managed->reader->find_lock)
		return (struct raw_runtime_lock){ 0 };
	return managed->reader->find_lock(
		managed->state,
		managed_frames_memory(&resolver->managed_frames, process, &event->header),
		event->header.thread_pointer, event->syscall.arguments[0]);
}

/* 0 if the futex is no part of one. */
static object_id describe_runtime_lock(struct resolver *resolver, const struct raw_event *event)
{
	struct raw_runtime_lock raw = resolver_runtime_lock(resolver, event);
	struct process *process =
		raw.address ? processes_of(resolver->processes, &event->header.task) : NULL;
	const struct managed *managed = process ? space_managed(process->space) : NULL;
	char name[THREAD_NAME_SIZE];

	if (!managed)
		return 0;
	if (managed->reader->name_lock &&
	    !managed->reader->name_lock(
		    managed->state,
		    managed_frames_memory(&resolver->managed_frames, process, &event->header), &raw,
		    name, sizeof(name)))
		return 0;

	struct object lock = { .kind = OBJECT_LOCK,
			       .address = raw.address,
			       .name = feed_string(resolver->feed,
						   managed->reader->lock_name ?: name),
			       .pid = process->pid,
			       .space = event->header.task.space,
			       .runtime = managed->runtime };

	return catalog_add_object(resolver->feed->catalog, &lock);
}

static object_id describe_futex(struct resolver *resolver, const struct raw_event *event)
{
	struct space *space = processes_of(resolver->processes, &event->header.task)->space;
	uint64_t address = event->syscall.arguments[0];
	uint64_t key = hash_mix(hash_mix(0, space_version(space)), address);
	struct known_futex *known = &resolver->futexes[key % KNOWN_FUTEXES];

	if (known->key != key) {
		const char *name = space_name_data(space, address);

		*known = (struct known_futex){ .key = key,
					       .name = feed_string(resolver->feed, name),
					       .runtime = runtime_of_variable(name ?: "") };
	}

	const struct raw_object *shared = raw_object_of(event);
	struct object futex = { .kind = OBJECT_FUTEX,
				.address = address,
				.name = known->name,
				.runtime = known->runtime };

	if (shared && shared->is_shared_futex) {
		futex.inode = shared->inode;
		futex.offset = shared->futex_page * getpagesize() + address % getpagesize();
	} else {
		futex.pid = event->header.task.pid;
		futex.space = event->header.task.space;
	}
	return catalog_add_object(resolver->feed->catalog, &futex);
}

struct cause resolver_cause(struct resolver *resolver, const struct raw_event *event,
			    const struct stack_bytes *bytes, uint32_t kernel_state)
{
	const struct known_stack *known = resolve(resolver, event, bytes);
	const struct raw_object *object = raw_object_of(event);
	const struct raw_syscall *syscall = &event->syscall;
	struct cause cause = { .stack = known->stack };

	if (event->header.kind == RAW_WAIT || event->header.kind == RAW_SHORT_WAIT)
		pause_tracker_wait(
			&resolver->managed_frames.pauses, resolver->feed, event->header.task.serial,
			event->header.time_ns - event->wait.blocked_ns - event->wait.runnable_ns,
			event->header.time_ns, cause.stack);
	if (!kernel_state)
		return cause;
	if (object &&
	    (object->is_shared_futex || object_contradicts(syscall, object, known->reason.reason)))
		object = NULL;
	cause.sleep_kind = sleep_kind_of(kernel_state);
	cause.reason = reason_of(syscall, object, known->reason, cause.sleep_kind);
	/* Kernel threads wait for work interruptibly, or in the state made for it. */
	if (event->header.kernel_thread && cause.reason == REASON_OTHER &&
	    cause.sleep_kind != SLEEP_UNINTERRUPTIBLE)
		cause.reason = REASON_KERNEL_IDLE;
	/* A restarted call has its old arguments still. */
	if (cause.reason == REASON_FUTEX &&
	    (syscall->number == SYS_futex || syscall->number == SYS_restart_syscall)) {
		cause.object =
			describe_runtime_lock(resolver, event) ?: describe_futex(resolver, event);
		cause.timed = syscall->arguments[3];
	} else if (object && cause.reason != REASON_STOPPED && cause.reason != REASON_PAGE_FAULT) {
		cause.object = object_add(resolver->feed->catalog, object);
	}
	return cause;
}

struct waker resolver_waker(struct resolver *resolver, const struct raw_event *event,
			    const struct stack_bytes *bytes)
{
	const struct known_stack *known = resolve(resolver, event, bytes);
	const struct raw_identity *task = &event->header.task;
	struct waker waker = { .stack = known->stack,
			       .source = feed_string(resolver->feed, known->waker_source),
			       .kind = known->waker_kind };

	if (waker.kind == WAKER_THREAD)
		waker.task = (struct task){ .thread = task->serial,
					    .pid = task->pid,
					    .tid = task->tid,
					    .comm = feed_comm(resolver->feed, task->comm) };
	return waker;
}
