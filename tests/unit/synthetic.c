#include "synthetic.h"

#include <ftw.h>
#include <stdio.h>

#include "base/map.h"
#include "base/vec.h"
#include "store/format1.h"

/* A record, and the instant at which the recorder would learn of it. */
struct entry {
	uint64_t time_ns;
	size_t order;
	struct record record;
};

/* Part of a thread's life: a run, a wait, or an instant with a loss. */
struct step {
	uint64_t start_ns;
	struct totals before, spent;
	const struct cause *cause; /* NULL without a record */
	thread_id lock_owner;
	uint64_t lost_weight[STATE_COUNT];
};

struct actor {
	struct record_thread *first, *latest;
	VEC(struct step) steps;
	uint64_t now_ns;
	struct totals totals;
	/* While playing. */
	bool live;
	size_t tallied_steps;
	const struct step *reported_open;
	uint8_t reported_state;
};

struct synthetic {
	char *folder, *path;
	struct catalog *catalog;
	struct record info;
	struct sink_options options;
	VEC(struct actor) actors;
	VEC(struct entry *) entries;
	struct sink *sink;
	bool omit_end;
};

static void must(struct error *error)
{
	if (error) {
		fprintf(stderr, "synthetic recording: %s\n", error->message);
		abort();
	}
}

struct synthetic *synthetic_create(void)
{
	struct synthetic *s = xcalloc(1, sizeof(*s));

	s->folder = xasprintf("%s/offcpu-unit-XXXXXX", getenv("TMPDIR") ?: "/tmp");
	if (!mkdtemp(s->folder))
		must(error_new("cannot create %s", s->folder));
	s->path = xasprintf("%s/offcpu.data", s->folder);
	s->options.path = s->path;
	s->catalog = catalog_create();
	s->info.type = RECORD_INFO;
	s->info.info = (struct record_info){
		.recording_id = hash_bytes(0, s->folder, strlen(s->folder)),
		.start_ns = SYNTHETIC_START_NS,
		.start_unix_ns = SYNTHETIC_START_UNIX_NS,
		.threshold_ns = NS_PER_MS,
		.cpu_count = 2,
		.host = synthetic_string(s, "host"),
		.kernel = synthetic_string(s, "6.1.0"),
		.architecture = synthetic_string(s, "x86_64"),
		.version = synthetic_string(s, "0.1.0"),
		.command_line = synthetic_string(s, "offcpu record -- program"),
		.target = synthetic_string(s, "program"),
		.sampling_event = synthetic_string(s, "cpu-clock"),
		.weight_is_ns = true,
	};
	return s;
}

static int remove_one(const char *path, const struct stat *status, int kind, struct FTW *walk)
{
	(void)status, (void)kind, (void)walk;
	return remove(path);
}

void synthetic_destroy(struct synthetic *s)
{
	nftw(s->folder, remove_one, 4, FTW_DEPTH | FTW_PHYS);
	vec_for_each(actor, &s->actors)
		vec_deinit(&actor->steps);
	vec_for_each(entry, &s->entries)
		free(*entry);
	vec_deinit(&s->actors);
	vec_deinit(&s->entries);
	catalog_destroy(s->catalog);
	free(s->path);
	free(s->folder);
	free(s);
}

const char *synthetic_path(const struct synthetic *s)
{
	return s->path;
}

struct catalog *synthetic_catalog(struct synthetic *s)
{
	return s->catalog;
}

struct record_info *synthetic_info(struct synthetic *s)
{
	return &s->info.info;
}

struct sink_options *synthetic_sink_options(struct synthetic *s)
{
	return &s->options;
}

string_id synthetic_string(struct synthetic *s, const char *text)
{
	return catalog_add_string(s->catalog, text);
}

object_id synthetic_object(struct synthetic *s, const char *text)
{
	return format1_parse_object(s->catalog, text ?: "");
}

static frame_id named_frame(struct synthetic *s, char *name)
{
	size_t length = strlen(name);
	struct module module = { synthetic_string(s, "/bin/program"), synthetic_string(s, "c0de") };
	struct frame frame = { .kind = FRAME_USER };

	if (length > 4 && !strcmp(name + length - 4, "_[k]")) {
		name[length - 4] = '\0';
		frame.kind = FRAME_KERNEL;
		module = (struct module){ synthetic_string(s, "[kernel.kallsyms]"), 0 };
	} else if (name[0] == '[') {
		frame.kind = FRAME_MARKER;
	}
	frame.name = synthetic_string(s, name);
	if (frame.kind != FRAME_MARKER) {
		frame.module = catalog_add_module(s->catalog, &module);
		frame.offset = 0x1000 + 0x40 * (uint64_t)frame.name;
	}

	frame_id id = catalog_add_frame(s->catalog, &frame);

	catalog_classify_frame(s->catalog, id, RUNTIME_NONE);
	return id;
}

stack_id synthetic_stack(struct synthetic *s, const char *folded)
{
	AUTO_FREE char *copy = xstrdup(folded ?: "");
	stack_id stack = 0;
	char *rest;

	for (char *name = strtok_r(copy, ";", &rest); name; name = strtok_r(NULL, ";", &rest))
		stack = catalog_add_stack(s->catalog, stack, named_frame(s, name));
	return stack;
}

static struct record *add_entry(struct synthetic *s, uint64_t time_ns, enum record_type type)
{
	struct entry *entry = xcalloc(1, sizeof(*entry));

	entry->time_ns = time_ns;
	entry->order = s->entries.count;
	entry->record.type = type;
	vec_push(&s->entries, entry);
	return &entry->record;
}

struct record *synthetic_add(struct synthetic *s, int64_t at_ns, const struct record *record)
{
	return memcpy(add_entry(s, SYNTHETIC_START_NS + at_ns, record->type), record,
		      sizeof(*record));
}

struct record_checkpoint *synthetic_checkpoint(struct synthetic *s, uint64_t at_ns)
{
	struct record *record = add_entry(s, SYNTHETIC_START_NS + at_ns, RECORD_CHECKPOINT);

	record->checkpoint.time_ns = SYNTHETIC_START_NS + at_ns;
	record->checkpoint.unix_ns = s->info.info.start_unix_ns + at_ns;
	return &record->checkpoint;
}

static struct actor *actor_of(struct synthetic *s, thread_id thread)
{
	return &s->actors.items[thread - 1];
}

thread_id synthetic_thread(struct synthetic *s, uint32_t pid, uint32_t tid, const char *comm,
			   int64_t at_ns)
{
	struct actor *actor = vec_add(&s->actors);

	actor->now_ns = SYNTHETIC_START_NS + at_ns;
	actor->first = actor->latest = &add_entry(s, actor->now_ns, RECORD_THREAD)->thread;
	*actor->first = (struct record_thread){
		.thread = s->actors.count,
		.time_ns = actor->now_ns,
		.pid = pid,
		.tid = tid,
		.inner_pid = pid,
		.inner_tid = tid,
		.comm = synthetic_string(s, comm),
		.change = at_ns > 0 ? THREAD_FORKED : THREAD_FOUND,
	};
	return actor->first->thread;
}

struct record_thread *synthetic_first_record(struct synthetic *s, thread_id thread)
{
	return actor_of(s, thread)->first;
}

struct task synthetic_task(struct synthetic *s, thread_id thread)
{
	const struct record_thread *latest = actor_of(s, thread)->latest;

	return (struct task){ thread, latest->pid, latest->tid, .comm = latest->comm };
}

int64_t synthetic_now(struct synthetic *s, thread_id thread)
{
	return (int64_t)(actor_of(s, thread)->now_ns - SYNTHETIC_START_NS);
}

static struct step *add_step(struct actor *actor, uint64_t on_cpu_ns, uint64_t blocked_ns,
			     uint64_t runnable_ns)
{
	struct step *step = vec_add(&actor->steps);

	step->start_ns = actor->now_ns;
	step->before = actor->totals;
	step->spent.ns[STATE_ON_CPU] = on_cpu_ns;
	step->spent.ns[STATE_BLOCKED] = blocked_ns;
	step->spent.ns[STATE_RUNNABLE] = runnable_ns;
	for (int state = 0; state < STATE_COUNT; state++)
		actor->totals.ns[state] += step->spent.ns[state];
	actor->now_ns += totals_sum(&step->spent);
	return step;
}

static uint64_t step_end_ns(const struct step *step)
{
	return step->start_ns + totals_sum(&step->spent);
}

static uint64_t step_wait_ns(const struct step *step)
{
	return step->spent.ns[STATE_BLOCKED] + step->spent.ns[STATE_RUNNABLE];
}

struct record_sample *synthetic_run(struct synthetic *s, thread_id thread, uint64_t ns,
				    const char *stack)
{
	uint64_t time_ns = add_step(actor_of(s, thread), ns, 0, 0)->start_ns + (ns + 1) / 2;

	if (!stack)
		return NULL;

	struct record_sample *sample = &add_entry(s, time_ns, RECORD_SAMPLE)->sample;

	*sample = (struct record_sample){ .thread = thread,
					  .time_ns = time_ns,
					  .weight = ns,
					  .stack = synthetic_stack(s, stack) };
	return sample;
}

static struct cause plain_cause(struct synthetic *s, const struct step *step, const char *stack)
{
	struct cause cause = { .stack = synthetic_stack(s, stack),
			       .queue_reason = REASON_PREEMPTED };

	if (step->spent.ns[STATE_BLOCKED]) {
		cause.reason = REASON_OTHER;
		cause.queue_reason = REASON_RUN_QUEUE;
		cause.sleep_kind = SLEEP_INTERRUPTIBLE;
	}
	return cause;
}

struct record_wait *synthetic_wait(struct synthetic *s, thread_id thread, uint64_t blocked_ns,
				   uint64_t runnable_ns, const char *stack)
{
	struct step *step = add_step(actor_of(s, thread), 0, blocked_ns, runnable_ns);
	struct record_wait *wait = &add_entry(s, step_end_ns(step), RECORD_WAIT)->wait;

	*wait = (struct record_wait){ .thread = thread,
				      .start_ns = step->start_ns,
				      .blocked_ns = blocked_ns,
				      .runnable_ns = runnable_ns,
				      .totals = step->before,
				      .cause = plain_cause(s, step, stack) };
	step->cause = &wait->cause;
	return wait;
}

struct record_wait *synthetic_block(struct synthetic *s, thread_id thread, uint64_t blocked_ns,
				    const char *stack, enum reason reason, const char *object)
{
	struct record_wait *wait = synthetic_wait(s, thread, blocked_ns, 0, stack);

	wait->cause.reason = reason;
	wait->cause.object = synthetic_object(s, object);
	return wait;
}

struct record_short_wait *synthetic_short_wait(struct synthetic *s, thread_id thread,
					       uint64_t blocked_ns, uint64_t runnable_ns,
					       const char *stack)
{
	struct step *step = add_step(actor_of(s, thread), 0, blocked_ns, runnable_ns);

	if (!stack)
		return NULL;

	struct record *record = add_entry(s, step_end_ns(step), RECORD_SHORT_WAIT);

	record->short_wait = (struct record_short_wait){ .thread = thread,
							 .start_ns = step->start_ns,
							 .blocked_ns = blocked_ns,
							 .runnable_ns = runnable_ns,
							 .weight_ns = blocked_ns + runnable_ns,
							 .cause = plain_cause(s, step, stack) };
	step->cause = &record->short_wait.cause;
	return &record->short_wait;
}

void synthetic_lock_owner(struct synthetic *s, thread_id thread, thread_id owner)
{
	struct actor *actor = actor_of(s, thread);

	actor->steps.items[actor->steps.count - 1].lock_owner = owner;
}

void synthetic_lose(struct synthetic *s, thread_id thread, enum state state, uint64_t weight)
{
	add_step(actor_of(s, thread), 0, 0, 0)->lost_weight[state] = weight;
}

/* The step under way at that instant; NULL past the last. */
static const struct step *step_at(const struct actor *actor, uint64_t time_ns)
{
	size_t low = 0, high = actor->steps.count;

	while (low < high) {
		size_t middle = (low + high) / 2;

		if (step_end_ns(&actor->steps.items[middle]) <= time_ns)
			low = middle + 1;
		else
			high = middle;
	}
	return low < actor->steps.count ? &actor->steps.items[low] : NULL;
}

static struct totals totals_at(const struct actor *actor, uint64_t time_ns)
{
	const struct step *step = step_at(actor, time_ns);
	struct totals totals = step ? step->before : actor->totals;
	uint64_t rest_ns = time_ns - (step ? step->start_ns : actor->now_ns);

	for (int state = STATE_BLOCKED; step && state > STATE_ON_CPU; state--) {
		uint64_t ns = rest_ns < step->spent.ns[state] ? rest_ns : step->spent.ns[state];

		totals.ns[state] += ns;
		rest_ns -= ns;
	}
	totals.ns[STATE_ON_CPU] += rest_ns;
	return totals;
}

struct record_span *synthetic_span(struct synthetic *s, thread_id thread, const char *name,
				   int64_t start_ns)
{
	const struct actor *actor = actor_of(s, thread);
	struct record_span *span = &add_entry(s, actor->now_ns, RECORD_SPAN)->span;
	struct totals before = totals_at(actor, SYNTHETIC_START_NS + start_ns);

	span->thread = thread;
	span->name = synthetic_string(s, name);
	span->start_ns = SYNTHETIC_START_NS + start_ns;
	for (int state = 0; state < STATE_COUNT; state++)
		span->spent.ns[state] = actor->totals.ns[state] - before.ns[state];
	return span;
}

struct record_thread *synthetic_rename(struct synthetic *s, thread_id thread, const char *comm)
{
	struct actor *actor = actor_of(s, thread);
	struct record_thread *renamed = &add_entry(s, actor->now_ns, RECORD_THREAD)->thread;

	*renamed = *actor->latest;
	renamed->time_ns = actor->now_ns;
	renamed->totals = actor->totals;
	renamed->comm = synthetic_string(s, comm);
	renamed->change = THREAD_RENAMED;
	actor->latest = renamed;
	return renamed;
}

struct record_thread_end *synthetic_exit(struct synthetic *s, thread_id thread)
{
	const struct actor *actor = actor_of(s, thread);
	struct record_thread_end *end = &add_entry(s, actor->now_ns, RECORD_THREAD_END)->thread_end;

	*end = (struct record_thread_end){
		.thread = thread, .time_ns = actor->now_ns, .totals = actor->totals, .exited = true
	};
	return end;
}

static void tally_until(struct actor *actor, uint64_t time_ns, struct tally *tally)
{
	for (; actor->tallied_steps < actor->steps.count; actor->tallied_steps++) {
		const struct step *step = &actor->steps.items[actor->tallied_steps];
		int bucket = 0;

		if (step_end_ns(step) > time_ns)
			break;
		for (int state = 0; state < STATE_COUNT; state++)
			tally->lost_weight[state] += step->lost_weight[state];
		if (!step_wait_ns(step))
			continue;
		while (bucket < HISTOGRAM_BUCKETS - 1 && step_wait_ns(step) >> (10 + bucket))
			bucket++;
		tally->histogram[bucket]++;
		tally->switches++;
	}
}

/* False if nothing has changed since the last checkpoint. */
static bool find_progress(struct actor *actor, uint64_t time_ns, struct record_progress *progress)
{
	const struct step *step = step_at(actor, time_ns);

	progress->thread = actor->first->thread;
	tally_until(actor, time_ns, &progress->tally);
	if (!step || !step_wait_ns(step)) {
		progress->time_ns = time_ns;
		progress->totals = totals_at(actor, time_ns);
		return true;
	}

	uint64_t woken_ns = step->start_ns + step->spent.ns[STATE_BLOCKED];

	progress->time_ns = step->start_ns;
	progress->totals = step->before;
	progress->state = time_ns < woken_ns ? STATE_BLOCKED : STATE_RUNNABLE;
	progress->runnable_from_ns = time_ns < woken_ns ? 0 : woken_ns;
	progress->lock_owner = step->lock_owner;
	if (step->cause)
		progress->cause = *step->cause;
	if (actor->reported_open == step && actor->reported_state == progress->state)
		return false;
	actor->reported_open = step;
	actor->reported_state = progress->state;
	return true;
}

static int compare_entries(const void *left, const void *right)
{
	const struct entry *a = *(struct entry *const *)left, *b = *(struct entry *const *)right;

	return COMPARE(a->time_ns, b->time_ns)
		       ?: COMPARE(a->record.type == RECORD_CHECKPOINT,
				  b->record.type == RECORD_CHECKPOINT)
		       ?: COMPARE(a->order, b->order);
}

void synthetic_play(struct synthetic *s, uint64_t end_ns,
		    void (*take)(void *context, const struct record *record), void *context)
{
	uint64_t checkpoint_ns = 0;

	for (uint64_t at_ns = 0; at_ns < end_ns; at_ns += NS_PER_S)
		synthetic_checkpoint(s, at_ns);
	synthetic_checkpoint(s, end_ns);
	vec_sort(&s->entries, compare_entries);
	take(context, &s->info);
	vec_for_each(item, &s->entries) {
		struct record *record = &(*item)->record;
		uint64_t time_ns = (*item)->time_ns;

		if (time_ns > SYNTHETIC_START_NS + end_ns)
			break;
		if (record->type == RECORD_THREAD) {
			actor_of(s, record->thread.thread)->live = true;
		} else if (record->type == RECORD_THREAD_END) {
			struct actor *actor = actor_of(s, record->thread_end.thread);

			tally_until(actor, time_ns, &record->thread_end.tally);
			actor->live = false;
		} else if (record->type == RECORD_CHECKPOINT) {
			if (time_ns == checkpoint_ns)
				continue;
			checkpoint_ns = time_ns;
			vec_for_each(actor, &s->actors) {
				struct record found = { .type = RECORD_PROGRESS,
							.progress = { 0 } };

				if (actor->live && find_progress(actor, time_ns, &found.progress))
					take(context, &found);
			}
		}
		take(context, record);
	}
	take(context, &(struct record){ .type = RECORD_END });
}

static void put_in_sink(void *context, const struct record *record)
{
	struct synthetic *s = context;

	if (record->type != RECORD_END || !s->omit_end)
		must(sink_put(s->sink, record));
}

const char *synthetic_finish(struct synthetic *s, uint64_t end_ns)
{
	must(sink_create(&s->options, s->catalog, &s->sink));
	synthetic_play(s, end_ns, put_in_sink, s);
	sink_destroy(TAKE(s->sink));
	return s->options.path;
}

const char *synthetic_cut_short(struct synthetic *s, uint64_t end_ns)
{
	s->omit_end = true;
	return synthetic_finish(s, end_ns);
}
