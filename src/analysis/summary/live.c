/* A scanner remembers every thread that it has seen. So each run between two checkpoints gets a
 * new one, started as a file of a series would be. */
#include "analysis/summary/live.h"

#include "analysis/scan/interval.h"
#include "analysis/scan/scanner.h"
#include "store/preamble.h"

enum {
	SLIVERS_AN_INTERVAL = 10
};

struct live {
	struct catalog *catalog;
	struct rules rules;
	struct preamble *preamble;
	uint64_t interval_ns, start_ns;
	uint64_t lost;
	struct live_view *view; /* being summed */
	uint64_t view_start_ns, view_due_ns;
	struct map stacks; /* the view's, by the catalog's */
	/* Of the current run; the scanner is NULL between runs. */
	struct scanner *scanner;
	struct recording recording;
	struct scan_visitor visitor;
	struct filter everything;
};

static string_id view_string(struct live *live, string_id id)
{
	return catalog_add_string(live->view->catalog, catalog_string(live->catalog, id));
}

/* By name only, so that stacks which look the same are one. */
static stack_id view_stack(struct live *live, stack_id id)
{
	VEC(stack_id) missing = { 0 };

	for (; id && !map_get(&live->stacks, id); id = catalog_stack(live->catalog, id).caller)
		vec_push(&missing, id);

	stack_id copy = map_get(&live->stacks, id);

	while (missing.count) {
		id = missing.items[--missing.count];

		const struct frame *frame =
			catalog_frame(live->catalog, catalog_stack(live->catalog, id).frame);
		struct frame named = { .name = view_string(live, frame->name),
				       .kind = frame->kind };

		copy = catalog_add_stack(live->view->catalog, copy,
					 catalog_add_frame(live->view->catalog, &named));
		map_put(&live->stacks, id, copy);
	}
	vec_deinit(&missing);
	return copy;
}

static struct live_thread *view_thread(struct live *live, thread_index index)
{
	const struct thread *thread = &live->recording.threads.items[index];

	return live_view_thread(live->view, thread->pid, thread->tid);
}

static struct live_place *add_time(struct live *live, struct live_thread *thread,
				   struct live_place key, uint64_t ns)
{
	key.stack = view_stack(live, key.stack);
	key.object = catalog_copy_object(live->view->catalog, live->catalog, key.object);

	struct live_place *place = live_view_place(live->view, thread, &key);

	place->ns += ns;
	return place;
}

static void add_waker(struct live *live, const struct live_thread *thread, struct live_place *place,
		      const struct wait_event *wait)
{
	struct waker waker = wait->waker;

	waker.task.thread = 0;
	waker.task.comm = view_string(live, waker.task.comm);
	waker.source = view_string(live, waker.source);
	waker.stack = view_stack(live, waker.stack);

	struct live_waker *sum = live_view_waker(live->view, thread, place, &waker);

	sum->ns += wait->blocked_ns;
	sum->count++;
}

static void add_wait(void *context, const struct wait_event *wait)
{
	struct live *live = context;
	struct live_thread *thread = view_thread(live, wait->thread);
	struct live_place key = { .stack = wait->cause.stack,
				  .state = STATE_RUNNABLE,
				  .reason = wait->cause.queue_reason };

	if (wait->runnable_ns)
		add_time(live, thread, key, wait->runnable_ns);
	if (!wait->blocked_ns)
		return;
	key.state = STATE_BLOCKED;
	key.reason = wait->cause.reason;
	key.object = wait->cause.object;

	struct live_place *place = add_time(live, thread, key, wait->blocked_ns);

	if (wait->waker.kind != WAKER_UNKNOWN)
		add_waker(live, thread, place, wait);
	if (wait->unfinished && wait->lock_owner != NO_THREAD) {
		const struct thread *owner = &live->recording.threads.items[wait->lock_owner];

		place->lock_owner_tid = owner->tid;
		place->lock_owner_comm = view_string(live, owner->comm);
	}
}

static void add_sample(void *context, const struct sample *sample)
{
	struct live_place key = { .stack = sample->stack,
				  .object = sample->object,
				  .state = sample->state,
				  .reason = sample->reason };

	if (sample->weight_ns)
		add_time(context, view_thread(context, sample->thread), key, sample->weight_ns);
}

struct live *live_create(struct catalog *catalog, uint64_t interval_ns, bool interpreter_frames)
{
	struct live *live = xcalloc(1, sizeof(*live));

	live->catalog = catalog;
	live->interval_ns = interval_ns;
	live->everything.interpreter_frames = interpreter_frames;
	live->preamble = preamble_create();
	live->view = live_view_create();
	live->visitor =
		(struct scan_visitor){ .context = live, .wait = add_wait, .sample = add_sample };
	return live;
}

static void drop_scanner(struct live *live)
{
	scanner_destroy(TAKE(live->scanner));
	live->recording.catalog = NULL;
	recording_deinit(&live->recording);
	live->recording = (struct recording){ 0 };
}

void live_destroy(struct live *live)
{
	if (!live)
		return;
	drop_scanner(live);
	live_view_destroy(live->view);
	preamble_destroy(live->preamble);
	rules_deinit(&live->rules);
	map_deinit(&live->stacks);
	free(live);
}

static void scan_record(void *scanner, const struct record *record)
{
	scanner_put(scanner, record);
}

static void begin_run(struct live *live)
{
	struct scanner_options options = { .visitor = &live->visitor, .filter = &live->everything };

	live->recording.catalog = live->catalog;
	live->scanner = scanner_create(&options, &live->recording);
	preamble_replay(live->preamble, &live->rules, scan_record, live->scanner);
}

static void end_run(struct live *live)
{
	scanner_finish(live->scanner);
	vec_for_each(thread, &live->recording.threads) {
		struct live_thread *sum = live_view_thread(live->view, thread->pid, thread->tid);

		sum->comm = view_string(live, thread->comm);
		sum->switches += thread->switches;
		totals_add(&sum->totals, &thread->totals);
	}
	vec_for_each(totals, &live->recording.endpoints)
		live_view_add_requests(
			live->view,
			catalog_copy_object(live->view->catalog, live->catalog, totals->endpoint),
			totals);
	stall_totals_add(&live->view->stalls, &live->recording.stalls);
	drop_scanner(live);
}

struct present {
	struct live *live;
	struct live_thread *thread; /* whose THREAD came last, right before its PROGRESS */
};

static void describe_present(void *context, const struct record *record)
{
	struct present *present = context;
	struct live *live = present->live;
	struct live_view *view = live->view;

	if (record->type == RECORD_INFO) {
		view->target = view_string(live, record->info.target);
		view->end_unix_ns = record->info.start_unix_ns;
	} else if (record->type == RECORD_NOTE) {
		vec_push(&view->notes, view_string(live, record->note.text));
	} else if (record->type == RECORD_THREAD) {
		present->thread = live_view_thread(view, record->thread.pid, record->thread.tid);
		present->thread->alive = true;
	} else if (record->type == RECORD_PROGRESS && record->progress.state != STATE_ON_CPU) {
		const struct record_progress *progress = &record->progress;
		uint64_t now_ns = live->rules.checkpoint_ns;
		uint64_t since_ns = progress->time_ns;

		if (progress->state == STATE_RUNNABLE && progress->runnable_from_ns > since_ns)
			since_ns = progress->runnable_from_ns;
		present->thread->state = progress->state;
		present->thread->waiting_ns = since_ns < now_ns ? now_ns - since_ns : 0;
		present->thread->waiting_longer = since_ns <= live->start_ns;
	}
}

static struct live_view *finish_view(struct live *live)
{
	struct live_view *view = live->view;
	uint64_t now_ns = live->rules.checkpoint_ns;

	preamble_replay(live->preamble, &live->rules, describe_present,
			&(struct present){ .live = live });
	view->duration_ns = now_ns - live->view_start_ns;
	view->lost = live->lost;
	live_view_finish(view);
	live->view = live_view_create();
	live->view_start_ns = now_ns;
	live->view_due_ns =
		now_ns + live->interval_ns - (now_ns - live->start_ns) % live->interval_ns;
	map_deinit(&live->stacks);
	return view;
}

static struct live_view *put_checkpoint(struct live *live,
					const struct record_checkpoint *checkpoint)
{
	/* A stack that was cut short says so itself, and its time is not lost. */
	for (int loss = 0; loss < LOSS_COUNT; loss++)
		live->lost += loss == LOSS_UNWIND_FAILED ? 0 : checkpoint->lost[loss];
	if (!live->scanner) {
		live->start_ns = live->view_start_ns = checkpoint->time_ns;
		live->view_due_ns = checkpoint->time_ns + live->interval_ns;
		return NULL;
	}
	end_run(live);
	return checkpoint->time_ns >= live->view_due_ns ? finish_view(live) : NULL;
}

static struct live_view *put_end(struct live *live)
{
	uint64_t rest_ns = live->rules.checkpoint_ns - live->view_start_ns;

	if (live->view_start_ns == live->start_ns ||
	    rest_ns > live->interval_ns / SLIVERS_AN_INTERVAL)
		return finish_view(live);
	return NULL;
}

struct live_view *live_put(struct live *live, const struct record *record)
{
	if (record->type == RECORD_MAPPING)
		return NULL;
	if (record->type == RECORD_END)
		return live->rules.has_checkpoint ? put_end(live) : NULL;
	if (live->rules.has_checkpoint && !live->scanner)
		begin_run(live);
	if (rules_admit(&live->rules, record)) {
		live->lost++;
		return NULL;
	}
	preamble_observe(live->preamble, record);
	if (live->scanner)
		scanner_put(live->scanner, record);
	return record->type == RECORD_CHECKPOINT ? put_checkpoint(live, &record->checkpoint) : NULL;
}

void live_switch_catalog(struct live *live, struct catalog *catalog)
{
	preamble_move(live->preamble, live->catalog, catalog);
	live->catalog = catalog;
	map_deinit(&live->stacks);
}
