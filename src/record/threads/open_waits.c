#include "record/threads/open_waits.h"

#include <errno.h>
#include <linux/futex.h>

#include "record/decode/reason.h"
#include "runtime/libc/libc.h"
#include "stacks/process/excerpts.h"

struct open_wait {
	uint64_t since_ns;
	uint64_t round; /* the last that met its thread */
	struct cause cause;
	struct cause sampled_cause; /* from a pass's own copy, which needs no confirming */
	bool unconfirmed;           /* the thread may have run while its stack was read */
	bool put_off;               /* its user stack could not be read yet */
	bool is_amended;            /* now it could, and the recording has yet to hear */
	bool may_be_mutex;
	struct raw_syscall call;
	uint64_t lock_holder; /* as in struct raw_runtime_lock */
};

void open_waits_init(struct open_waits *waits, struct feed *feed, struct processes *processes,
		     struct resolver *resolver)
{
	*waits = (struct open_waits){ .feed = feed, .processes = processes, .resolver = resolver };
}

void open_waits_deinit(struct open_waits *waits)
{
	map_for_each(slot, &waits->by_serial)
		free(slot->pointer);
	map_deinit(&waits->by_serial);
}

static struct open_wait *wait_of(struct open_waits *waits, uint32_t serial)
{
	struct open_wait *wait = map_get_pointer(&waits->by_serial, serial);

	if (!wait) {
		wait = xcalloc(1, sizeof(*wait));
		map_put_pointer(&waits->by_serial, serial, wait);
	}
	wait->round = waits->round;
	return wait;
}

/* NULL unless the thread is still in the wait that is known of it. */
static struct open_wait *find_wait(const struct open_waits *waits, const struct raw_header *header,
				   const struct raw_account *account)
{
	struct open_wait *wait = map_get_pointer(&waits->by_serial, header->task.serial);

	return wait && wait->since_ns == account->since_ns ? wait : NULL;
}

static bool may_await_mutex(const struct catalog *catalog, stack_id stack)
{
	for (; stack; stack = catalog_stack(catalog, stack).caller) {
		const struct frame *frame =
			catalog_frame(catalog, catalog_stack(catalog, stack).frame);

		/* In a stripped static program, any code may be the C library's. */
		if (frame->kind != FRAME_KERNEL && !frame->inlined)
			return frame->unnamed ||
			       glibc_mutex_may_be_awaited(catalog_string(catalog, frame->name));
	}
	return false;
}

static void describe(struct open_waits *waits, const struct raw_status *status,
		     const struct stack_bytes *stack, bool put_off)
{
	const struct raw_account *account = &status->account;
	const struct raw_event *event = raw_status_event(status);
	struct feed *feed = waits->feed;
	const struct open_wait *known = find_wait(waits, &event->header, account);
	struct cause sampled_cause = known ? known->sampled_cause : (struct cause){ 0 };
	bool is_retry = known && known->put_off;
	uint64_t failures = feed->lost[LOSS_UNWIND_FAILED];

	waits->any_put_off |= put_off;
	if (is_retry && put_off)
		return;

	struct open_wait *wait = wait_of(waits, event->header.task.serial);

	*wait = (struct open_wait){ .since_ns = account->since_ns,
				    .round = waits->round,
				    .sampled_cause = sampled_cause,
				    .unconfirmed = !(stack && stack->is_sampled),
				    .put_off = put_off,
				    .is_amended = is_retry,
				    .call = event->syscall };
	waits->any_unconfirmed |= wait->unconfirmed;
	wait->cause = resolver_cause(waits->resolver, event, stack,
				     account_was_blocked(account) ? account->kernel_state : 0);
	wait->may_be_mutex = wait->cause.reason == REASON_FUTEX && wait->cause.object &&
			     may_await_mutex(feed->catalog, wait->cause.stack);
	if (catalog_object(feed->catalog, wait->cause.object)->kind == OBJECT_LOCK)
		wait->lock_holder = resolver_runtime_lock(waits->resolver, event).holder;
	/* A stack that changed under the reading is no failure; a confirmed one counts later. */
	feed->lost[LOSS_UNWIND_FAILED] = failures;
}

static void take_stack(void *context, const struct excerpt *excerpt)
{
	struct open_waits *waits = context;
	struct processes *processes = waits->processes;
	struct stack_bytes stack = { .end = excerpt_is_whole(excerpt)
						    ? excerpt->bytes + excerpt->size
						    : NULL };
	bool put_off = excerpt->errnum == EBUSY ||
		       space_is_unread(processes_attach(processes, excerpt->pid)->space);

	if (excerpt->errnum == EACCES && !waits->warned) {
		waits->warned = true;
		feed_note(waits->feed,
			  "waits that have not ended lack their user stacks: reading another "
			  "process takes CAP_SYS_PTRACE and CAP_DAC_READ_SEARCH");
	}
	if (put_off)
		spaces_note_stuck(processes->spaces, excerpt->pid);
	describe(waits, excerpt->subject, excerpt->errnum ? NULL : &stack, put_off);
}

static void ask_for_stack(struct excerpts *stacks, const struct raw_status *status)
{
	const struct raw_event *event = raw_status_event(status);
	const struct raw_identity *task = &event->header.task;
	const struct raw_piece *piece = ((const struct raw_copy *)raw_user_stack(event))->pieces;

	excerpts_ask(stacks, (struct excerpt){ .pid = task->pid,
					       .tid = task->tid,
					       .address = piece->address,
					       .size = piece->size,
					       .subject = status });
}

void open_waits_describe(struct open_waits *waits, const byte_vec *listing)
{
	struct excerpts stacks = { .take = take_stack, .context = waits };

	waits->round++;
	waits->any_put_off = false;
	raw_for_each_status(status, listing) {
		const struct raw_event *event = raw_status_event(status);
		const struct open_wait *known = find_wait(waits, &event->header, &status->account);

		if (!event->status.described || (known && !known->put_off))
			continue;
		if (event->user_stack == RAW_USER_REGISTERS)
			ask_for_stack(&stacks, status);
		else
			describe(waits, status, NULL, false);
	}
	excerpts_finish(&stacks);
}

struct owner_search {
	struct open_waits *waits;
	thread_status_vec *statuses;
	/* By process and inner id, and under process 0 where the two ids agree. */
	struct map serials;
};

static void index_threads(struct owner_search *search)
{
	vec_for_each(status, search->statuses) {
		const struct raw_identity *task = &status->header.task;

		map_put(&search->serials, key_of_two(task->pid, task->inner_tid), task->serial);
		if (task->tid == task->inner_tid)
			map_put(&search->serials, key_of_two(0, task->tid), task->serial);
	}
}

static void take_mutex(void *context, const struct excerpt *excerpt)
{
	struct owner_search *search = context;
	struct thread_status *status = (struct thread_status *)excerpt->subject;
	const struct raw_identity *task = &status->header.task;
	const struct raw_syscall *call =
		&find_wait(search->waits, &status->header, &status->account)->call;
	uint32_t owner = excerpt_is_whole(excerpt)
				 ? glibc_mutex_owner((void *)excerpt->bytes, call->arguments[1],
						     call->arguments[2])
				 : 0;
	bool is_shared = !(call->arguments[1] & FUTEX_PRIVATE_FLAG);

	if (!owner)
		return;
	if (!search->serials.count)
		index_threads(search);
	search->waits->any_unconfirmed = true;
	status->lock_owner = map_get(&search->serials, key_of_two(task->pid, owner));
	if (!status->lock_owner && is_shared && task->tid == task->inner_tid)
		status->lock_owner = map_get(&search->serials, key_of_two(0, owner));
}

/* Anew each time, since a lock can change hands while a thread waits for it. */
void open_waits_read_owners(struct open_waits *waits, thread_status_vec *statuses)
{
	struct owner_search search = { .waits = waits, .statuses = statuses };
	struct excerpts mutexes = { .take = take_mutex, .context = &search };

	vec_for_each(status, statuses) {
		const struct raw_identity *task = &status->header.task;
		const struct open_wait *wait = find_wait(waits, &status->header, &status->account);

		if (wait && wait->may_be_mutex)
			excerpts_ask(&mutexes, (struct excerpt){ .pid = task->pid,
								 .tid = task->tid,
								 .address = wait->call.arguments[0],
								 .size = sizeof(struct glibc_mutex),
								 .subject = status });
	}
	excerpts_finish(&mutexes);
	map_deinit(&search.serials);
}

static bool is_truncated(const struct catalog *catalog, stack_id stack)
{
	while (stack && catalog_stack(catalog, stack).caller)
		stack = catalog_stack(catalog, stack).caller;
	if (!stack)
		return false;

	const struct frame *root = catalog_frame(catalog, catalog_stack(catalog, stack).frame);

	return root->kind == FRAME_MARKER &&
	       !strcmp(catalog_string(catalog, root->name), MARKER_TRUNCATED);
}

/* Managed frames, and a stack too deep for the pass's copy, are only in the thread's memory. */
static bool needs_memory(struct open_waits *waits, const struct raw_event *event, stack_id stack)
{
	return event->user_stack == RAW_USER_REGISTERS &&
	       (is_truncated(waits->feed->catalog, stack) ||
		space_managed(processes_of(waits->processes, &event->header.task)->space));
}

void open_waits_describe_sampled(struct open_waits *waits, const byte_vec *listing)
{
	struct excerpts stacks = { .take = take_stack, .context = waits };

	raw_for_each_status(status, listing) {
		const struct raw_event *event = raw_status_event(status);

		if (!event->status.described || find_wait(waits, &event->header, &status->account))
			continue;
		describe(waits, status, &(struct stack_bytes){ .is_sampled = true }, false);

		struct open_wait *wait = wait_of(waits, event->header.task.serial);

		wait->sampled_cause = wait->cause;
		if (needs_memory(waits, event, wait->cause.stack))
			ask_for_stack(&stacks, status);
	}
	excerpts_finish(&stacks);
}

void open_waits_cause_of(const struct open_waits *waits, uint32_t serial,
			 const struct raw_account *account, struct cause *cause)
{
	const struct open_wait *wait = map_get_pointer(&waits->by_serial, serial);

	if (wait && wait->since_ns == account->since_ns) {
		*cause = wait->cause;
	} else if (account_was_blocked(account)) {
		cause->reason = REASON_OTHER;
		cause->sleep_kind = sleep_kind_of(account->kernel_state);
	}
}

void open_waits_confirm(struct open_waits *waits, thread_status_vec *statuses,
			const byte_vec *rechecks)
{
	struct feed *feed = waits->feed;
	struct map since_ns = { 0 };

	for (size_t offset = 0; offset < rechecks->count; offset += sizeof(struct raw_recheck)) {
		const struct raw_recheck *recheck = (const void *)(rechecks->items + offset);

		map_put(&since_ns, recheck->serial, recheck->since_ns);
	}
	vec_for_each(status, statuses)
		if (map_get(&since_ns, status->header.task.serial) != status->account.since_ns)
			status->lock_owner = 0;
	map_for_each(slot, &waits->by_serial) {
		struct open_wait *wait = slot->pointer;
		bool has_run = wait->unconfirmed && map_get(&since_ns, slot->key) != wait->since_ns;

		if (has_run && wait->sampled_cause.stack)
			wait->cause = wait->sampled_cause;
		else if (has_run)
			wait->since_ns = 0;
		else if (wait->unconfirmed)
			feed->lost[LOSS_UNWIND_FAILED] +=
				is_truncated(feed->catalog, wait->cause.stack);
		wait->unconfirmed = false;
	}
	waits->any_unconfirmed = false;
	map_deinit(&since_ns);
}

void open_waits_learn(struct open_waits *waits, const struct decoded_event *ended)
{
	struct open_wait *wait = wait_of(waits, ended->header.task.serial);

	wait->since_ns = decoded_event_wait_start_ns(ended);
	wait->cause = ended->wait.cause;
	wait->sampled_cause.stack = 0;
	wait->lock_holder = ended->wait.raw.runtime_lock.holder;
}

void open_waits_attach_causes(struct open_waits *waits, thread_status_vec *statuses)
{
	vec_for_each(status, statuses) {
		struct open_wait *wait = find_wait(waits, &status->header, &status->account);

		if (wait) {
			wait->round = waits->round;
			status->cause = wait->cause;
			status->runtime_lock_holder = wait->lock_holder;
			status->cause_is_amended = wait->is_amended;
			wait->is_amended = false;
		} else {
			open_waits_cause_of(waits, status->header.task.serial, &status->account,
					    &status->cause);
		}
	}
	map_sweep(sweep, &waits->by_serial) {
		struct open_wait *wait = sweep.entry.pointer;

		if (wait->round != waits->round) {
			map_remove(&waits->by_serial, sweep.entry.key);
			free(wait);
		}
	}
}

void open_waits_migrate(struct open_waits *waits, const struct migration *migration)
{
	map_for_each(slot, &waits->by_serial) {
		struct open_wait *wait = slot->pointer;

		migrate_cause(migration, &wait->cause);
		migrate_cause(migration, &wait->sampled_cause);
	}
}
