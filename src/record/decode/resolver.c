#include "record/decode/resolver.h"

#include <linux/perf_event.h>
#include <sys/param.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "record/decode/copied_stack.h"
#include "record/decode/frames.h"
#include "record/decode/object.h"
#include "record/decode/reason.h"
#include "runtime/runtime.h"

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
	const char *marker; /* that stands beyond them, or NULL */
};

struct resolver {
	struct processes *processes;
	struct feed *feed;
	struct frames frames;
	size_t max_frames;
	struct unwound_frame *unwound;
	uint64_t *addresses;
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
	resolver->max_frames = max_frames;
	resolver->unwound = xcalloc(max_frames, sizeof(*resolver->unwound));
	resolver->addresses = xcalloc(max_frames, sizeof(*resolver->addresses));
	return resolver;
}

void resolver_destroy(struct resolver *resolver)
{
	if (!resolver)
		return;
	frames_forget(&resolver->frames);
	free(resolver->unwound);
	free(resolver->addresses);
	free(resolver);
}

void resolver_forget(struct resolver *resolver)
{
	frames_forget(&resolver->frames);
	memset(resolver->stacks, 0, sizeof(resolver->stacks));
	memset(resolver->futexes, 0, sizeof(resolver->futexes));
}

void resolver_forget_kernel_code(struct resolver *resolver, uint64_t start, uint64_t size)
{
	if (frames_know_kernel_code(&resolver->frames, start, size))
		resolver_forget(resolver);
}

static bool unwind_copy(struct resolver *resolver, const struct raw_event *event,
			const struct stack_bytes *bytes, struct user_stack *user)
{
	bool whole = false;

	user->count = copied_stack_unwind(user->process->space, event, bytes, resolver->unwound,
					  resolver->max_frames, &whole);
	unwind_cache_add(&resolver->processes->unwind_cache, &user->process->rules,
			 resolver->unwound, user->count);
	for (size_t i = 0; i < user->count; i++)
		resolver->addresses[i] = resolver->unwound[i].address;
	user->addresses = resolver->addresses;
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
	if (event->user_stack == RAW_USER_FRAMES) {
		user.addresses = raw_user_stack(event);
		user.count = process_rules_trusted_frames(
			&user.process->rules, event->header.time_ns, user.addresses,
			MIN(event->user_words, resolver->max_frames));
		whole = user.count == event->user_words;
	} else {
		whole = unwind_copy(resolver, event, bytes, &user);
	}
	if (!whole) {
		user.marker = MARKER_TRUNCATED;
		resolver->feed->lost[LOSS_UNWIND_FAILED]++;
	}
	return user;
}

static stack_id intern_user(struct resolver *resolver, const struct user_stack *user)
{
	stack_id stack =
		user->marker ? catalog_add_marker(resolver->feed->catalog, 0, user->marker) : 0;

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
	known->stack = with_user ? intern_user(resolver, user) : 0;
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
	}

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

static object_id describe_futex(struct resolver *resolver, const struct raw_event *event)
{
	struct space *space = processes_of(resolver->processes, &event->header.task)->space;
	uint64_t address = event->syscall.arguments[0];
	uint64_t key = hash_mix(hash_mix(0, space_version(space)), address);
	struct known_futex *known = &resolver->futexes[key % KNOWN_FUTEXES];

	if (known->key != key) {
		const char *name = space_name_data(space, address);

		*known = (struct known_futex){ key, feed_string(resolver->feed, name),
					       runtime_of_variable(name ?: "") };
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
		cause.object = describe_futex(resolver, event);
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
		waker.task = (struct task){ task->serial, task->pid, task->tid,
					    feed_comm(resolver->feed, task->comm) };
	return waker;
}
