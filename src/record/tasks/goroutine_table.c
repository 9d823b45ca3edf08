#include "record/tasks/goroutine_table.h"

#include <sys/param.h>

#include "record/threads/thread_table.h"

/* The kernel side numbers threads from 1. */
#define FIRST_ID 0x80000000U

struct account {
	thread_id id;
	uint32_t pid, cpu;
	uint64_t number;
	struct anchor anchor;
	struct totals short_waits; /* of its thread, since the anchor */
	thread_id runs_on;
	/* The wait that began at the anchor. */
	bool is_waiting, is_reported;
	uint64_t woken_ns; /* 0 while it is parked */
	uint64_t seen_ns;  /* if no event began it */
	struct cause cause;
	struct waker waker;
};

void goroutine_table_deinit(struct goroutine_table *table)
{
	map_for_each(slot, &table->by_key)
		free(slot->pointer);
	map_for_each(slot, &table->names)
		free(slot->pointer);
	map_deinit(&table->by_key);
	map_deinit(&table->by_thread);
	map_deinit(&table->names);
}

void goroutine_table_add_process(struct goroutine_table *table, uint32_t pid, const char *name)
{
	free(map_get_pointer(&table->names, pid));
	map_put_pointer(&table->names, pid, xstrdup(name));
}

static uint64_t key_of(uint32_t pid, uint64_t number)
{
	return hash_mix(hash_mix(0, pid), number);
}

static string_id comm_of(struct goroutine_table *table, uint32_t pid)
{
	return feed_string(table->feed, map_get_pointer(&table->names, pid));
}

static struct account *account_of(struct goroutine_table *table, uint32_t pid, uint64_t number,
				  uint64_t time_ns)
{
	struct account *account = map_get_pointer(&table->by_key, key_of(pid, number));

	if (account)
		return account;
	account = xcalloc(1, sizeof(*account));
	*account = (struct account){ .id = FIRST_ID | table->count++,
				     .pid = pid,
				     .number = number,
				     .anchor.time_ns = time_ns };
	map_put_pointer(&table->by_key, key_of(pid, number), account);
	feed_put(table->feed, &(struct record){ .type = RECORD_THREAD,
						.thread = { .thread = account->id,
							    .time_ns = time_ns,
							    .pid = pid,
							    .comm = comm_of(table, pid),
							    .change = THREAD_FOUND,
							    .task_kind = TASK_GOROUTINE,
							    .task_number = number } });
	return account;
}

static void run_until(struct account *account, uint64_t time_ns)
{
	struct totals reported = account->anchor.totals;

	for (int state = 0; state < STATE_COUNT; state++)
		reported.ns[state] += account->short_waits.ns[state];
	account->short_waits = (struct totals){ 0 };
	anchor_advance(&account->anchor, MAX(time_ns, account->anchor.time_ns), &reported);
}

/* From the anchor on. */
static void put_wait(struct goroutine_table *table, struct account *account,
		     struct record_wait wait, uint64_t woken_ns, uint64_t end_ns)
{
	wait.thread = account->id;
	wait.start_ns = account->anchor.time_ns;
	wait.totals = account->anchor.totals;
	end_ns = MAX(end_ns, wait.start_ns);
	wait.blocked_ns = MIN(MAX(woken_ns, wait.start_ns), end_ns) - wait.start_ns;
	wait.runnable_ns = end_ns - wait.start_ns - wait.blocked_ns;
	feed_put(table->feed, &(struct record){ .type = RECORD_WAIT, .wait = wait });
	account->anchor =
		(struct anchor){ .time_ns = end_ns, .totals = record_wait_end_totals(&wait) };
	account->is_reported = false;
}

static void end_wait(struct goroutine_table *table, struct account *account, uint64_t time_ns)
{
	if (!account->is_waiting)
		return;
	account->is_waiting = false;
	put_wait(table, account,
		 (struct record_wait){
			 .cpu = account->cpu, .cause = account->cause, .waker = account->waker },
		 account->woken_ns ?: time_ns, time_ns);
}

static void leave_thread(struct goroutine_table *table, struct account *account)
{
	map_remove(&table->by_thread, account->runs_on);
	account->runs_on = 0;
}

static void end_goroutine(struct goroutine_table *table, struct account *account, uint64_t time_ns,
			  bool exited)
{
	end_wait(table, account, time_ns);
	run_until(account, time_ns);
	feed_put(table->feed, &(struct record){ .type = RECORD_THREAD_END,
						.thread_end = { .thread = account->id,
								.time_ns = account->anchor.time_ns,
								.totals = account->anchor.totals,
								.exited = exited } });
	leave_thread(table, account);
	map_remove(&table->by_key, key_of(account->pid, account->number));
	free(account);
}

/* A thread runs one at a time. Another that it still has was switched unseen, as coroutines are. */
static void end_other(struct goroutine_table *table, const struct account *account,
		      const struct raw_header *header)
{
	struct account *other = map_get_pointer(&table->by_thread, header->task.serial);

	if (other && other != account)
		end_goroutine(table, other, header->time_ns, false);
}

static void run_on(struct goroutine_table *table, struct account *account,
		   const struct raw_header *header)
{
	account->cpu = header->cpu;
	end_wait(table, account, header->time_ns);
	end_other(table, account, header);
	leave_thread(table, account);
	account->runs_on = header->task.serial;
	map_put_pointer(&table->by_thread, account->runs_on, account);
}

static void begin_wait(struct goroutine_table *table, struct account *account, uint64_t time_ns,
		       struct cause cause)
{
	leave_thread(table, account);
	run_until(account, time_ns);
	account->is_waiting = true;
	account->is_reported = false;
	account->woken_ns = account->seen_ns = 0;
	account->cause = cause;
	account->cause.queue_reason = cause.queue_reason ?: REASON_RUN_QUEUE;
	account->waker = (struct waker){ 0 };
}

void goroutine_table_find(struct goroutine_table *table, uint32_t pid, uint64_t number,
			  const struct cause *cause, uint64_t start_ns, uint64_t seen_ns)
{
	if (map_get(&table->by_key, key_of(pid, number)))
		return;

	struct account *account = account_of(table, pid, number, start_ns);

	begin_wait(table, account, start_ns, *cause);
	account->seen_ns = seen_ns;
}

/* It shows that it runs, so if it is taken to wait, the end of that was lost. */
static void find_running(struct goroutine_table *table, struct account *account,
			 const struct raw_header *header)
{
	if (account->is_waiting)
		account->cause = (struct cause){ .reason = REASON_OTHER };
	run_on(table, account, header);
}

static struct waker waker_of(struct goroutine_table *table, const struct decoded_event *event)
{
	const struct raw_header *header = &event->header;
	const struct raw_identity *thread = &header->task;
	struct waker waker = { .stack = event->goroutine.cause.stack, .kind = WAKER_THREAD };

	/* Without a goroutine, the scheduler is running the timers. */
	if (!waker.stack)
		return (struct waker){ .kind = WAKER_TIMER };
	if (!event->goroutine.waker) {
		waker.task = (struct task){ .thread = thread->serial,
					    .pid = thread->pid,
					    .tid = thread->tid,
					    .comm = feed_comm(table->feed, thread->comm) };
		return waker;
	}

	struct account *account =
		account_of(table, thread->pid, event->goroutine.waker, header->time_ns);

	find_running(table, account, header);
	waker.task = (struct task){ .thread = account->id,
				    .pid = thread->pid,
				    .comm = comm_of(table, thread->pid) };
	return waker;
}

static void enter_action(struct goroutine_table *table, const struct decoded_event *event)
{
	const struct raw_header *header = &event->header;
	enum raw_go_action action = event->goroutine.action;
	struct waker waker = action == RAW_GO_READY ? waker_of(table, event) : (struct waker){ 0 };
	struct account *account =
		account_of(table, header->task.pid, event->goroutine.number, header->time_ns);

	/* The wait that was seen later is not the one that this ends. */
	if (account->is_waiting && header->time_ns < account->seen_ns)
		account->cause = (struct cause){ .reason = REASON_OTHER };
	switch (action) {
	case RAW_GO_PARK:
		find_running(table, account, header);
		begin_wait(table, account, header->time_ns, event->goroutine.cause);
		break;
	case RAW_GO_YIELD:
		find_running(table, account, header);
		begin_wait(table, account, header->time_ns,
			   (struct cause){ .stack = catalog_add_marker(table->feed->catalog, 0,
								       MARKER_UNSAMPLED),
					   .queue_reason = REASON_PREEMPTED });
		account->woken_ns = header->time_ns;
		break;
	case RAW_GO_READY:
		/* It was parked since before the probes, and has not been read yet. */
		if (!account->is_waiting)
			begin_wait(table, account, header->time_ns, (struct cause){ 0 });
		if (account->woken_ns)
			break;
		account->woken_ns = header->time_ns;
		account->waker = waker;
		account->is_reported = false;
		break;
	case RAW_GO_RUN:
		/* The poller does not go through ready(). */
		if (account->is_waiting && !account->woken_ns &&
		    account->cause.reason == REASON_NETWORK)
			account->waker =
				(struct waker){ .source = feed_string(table->feed, "network"),
						.kind = WAKER_SOFTIRQ };
		run_on(table, account, header);
		break;
	case RAW_GO_EXIT:
		find_running(table, account, header);
		end_goroutine(table, account, header->time_ns, true);
		break;
	}
}

static void end_process(struct goroutine_table *table, uint32_t pid, uint64_t time_ns)
{
	map_sweep(sweep, &table->by_key)
		if (((struct account *)sweep.entry.pointer)->pid == pid)
			end_goroutine(table, sweep.entry.pointer, time_ns, true);
}

static void forget_process(struct goroutine_table *table, uint32_t pid, uint64_t time_ns)
{
	end_process(table, pid, time_ns);
	free(map_get_pointer(&table->names, pid));
	map_remove(&table->names, pid);
}

void goroutine_table_enter(struct goroutine_table *table, const struct decoded_event *event)
{
	const struct raw_header *header = &event->header;

	if (!map_get(&table->names, header->task.pid))
		return;
	if (header->kind == RAW_GOROUTINE)
		enter_action(table, event);
	else if (header->kind == RAW_EXEC)
		end_process(table, header->task.pid, header->time_ns);
	/* Go's main thread stays to the end. */
	else if (header->kind == RAW_EXIT && header->task.tid == header->task.pid)
		forget_process(table, header->task.pid, header->time_ns);
}

static void put_progress(struct goroutine_table *table, struct account *account,
			 struct record_progress progress)
{
	progress.thread = account->id;
	progress.time_ns = account->anchor.time_ns;
	progress.totals = account->anchor.totals;
	if (progress.state == STATE_RUNNABLE)
		progress.runnable_from_ns = MAX(progress.runnable_from_ns, progress.time_ns);
	progress.tally = (struct tally){ 0 };
	feed_put(table->feed, &(struct record){ .type = RECORD_PROGRESS, .progress = progress });
}

static void share_short_wait(struct goroutine_table *table, struct account *account,
			     struct record record)
{
	struct record_short_wait *wait = &record.short_wait;
	uint64_t blocked_ns = (unsigned __int128)wait->weight_ns * wait->blocked_ns /
			      MAX(wait->blocked_ns + wait->runnable_ns, 1);

	account->short_waits.ns[STATE_BLOCKED] += blocked_ns;
	account->short_waits.ns[STATE_RUNNABLE] += wait->weight_ns - blocked_ns;
	wait->thread = account->id;
	feed_put(table->feed, &record);
}

void goroutine_table_observe(void *context, const struct record *record)
{
	struct goroutine_table *table = context;
	struct account *account;
	struct record copy;

	switch (record->type) {
	case RECORD_WAIT:
		if (!(account = map_get_pointer(&table->by_thread, record->wait.thread)))
			break;
		run_until(account, record->wait.start_ns);
		put_wait(table, account, record->wait,
			 record->wait.start_ns + record->wait.blocked_ns,
			 record_wait_end_ns(&record->wait));
		break;
	case RECORD_SHORT_WAIT:
		if ((account = map_get_pointer(&table->by_thread, record->short_wait.thread)))
			share_short_wait(table, account, *record);
		break;
	case RECORD_SAMPLE:
		if (!(account = map_get_pointer(&table->by_thread, record->sample.thread)))
			break;
		copy = (struct record){ .type = RECORD_SAMPLE,
					.sample = { account->id, record->sample.cpu,
						    record->sample.time_ns, record->sample.weight,
						    .stack = record->sample.stack } };
		feed_put(table->feed, &copy);
		break;
	case RECORD_PROGRESS:
		if (!(account = map_get_pointer(&table->by_thread, record->progress.thread)))
			break;
		run_until(account, record->progress.time_ns);
		put_progress(table, account, record->progress);
		break;
	default:
		break;
	}
}

void goroutine_table_checkpoint(struct goroutine_table *table, uint64_t cut_ns,
				const struct map *living)
{
	map_sweep(sweep, &table->names)
		if (!map_get(living, sweep.entry.key))
			forget_process(table, sweep.entry.key, cut_ns);
	/* One that runs has had its thread's status. */
	map_for_each(slot, &table->by_key) {
		struct account *account = slot->pointer;

		if (!account->is_waiting || account->is_reported ||
		    account->anchor.time_ns >= cut_ns)
			continue;
		account->is_reported = true;
		put_progress(table, account,
			     (struct record_progress){ .state = account->woken_ns ? STATE_RUNNABLE
										  : STATE_BLOCKED,
						       .cpu = account->cpu,
						       .runnable_from_ns = account->woken_ns,
						       .cause = account->cause });
	}
}

void goroutine_table_migrate(struct goroutine_table *table, const struct migration *migration)
{
	map_for_each(slot, &table->by_key) {
		struct account *account = slot->pointer;

		migrate_cause(migration, &account->cause);
		migrate_waker(migration, &account->waker);
	}
}
