#include "analysis/scan/scan_emitter.h"

void scan_emitter_init(struct scan_emitter *emitter, const struct scanner_options *options,
		       struct recording *recording)
{
	unsigned states = options->filter->states;

	*emitter = (struct scan_emitter){
		.visitor = options->visitor,
		.filter = options->filter,
		.idle = options->idle,
		.recording = recording,
		.weights = sample_weights_create(recording),
		.lost_stack = catalog_add_marker(recording->catalog, 0, MARKER_LOST),
		.states = states && !options->visitor->unfiltered ? states : ~0U,
	};
}

void scan_emitter_deinit(struct scan_emitter *emitter)
{
	sample_weights_destroy(emitter->weights);
}

static struct thread *thread_of(const struct scan_emitter *emitter, const struct track *track)
{
	return &emitter->recording->threads.items[track->index];
}

static bool is_selected(const struct track *track)
{
	return track->matches && !track->other_name;
}

static bool is_visible(const struct scan_emitter *emitter, const struct track *track)
{
	return is_selected(track) || emitter->visitor->unfiltered;
}

static bool shows_state(const struct scan_emitter *emitter, enum state state)
{
	return emitter->states & 1U << state;
}

static uint64_t shifted(const struct scan_emitter *emitter, uint64_t time_ns)
{
	return time_ns + (uint64_t)emitter->window.shift_ns;
}

static struct interval range_of(const struct scan_emitter *emitter, const struct track *track)
{
	struct interval range = emitter->window.range;

	range.from_ns = MAX(range.from_ns, track->done_ns);
	return range;
}

static inline void account(const struct scan_emitter *emitter, struct track *track,
			   uint64_t start_ns, const struct totals *spent)
{
	struct thread *thread = thread_of(emitter, track);

	if (!totals_sum(&thread->totals))
		thread->first_ns = shifted(emitter, start_ns);
	track->done_ns = start_ns + totals_sum(spent);
	track->other_names_ns = 0;
	thread->last_ns = shifted(emitter, track->done_ns);
	thread->selected = track->matches;
	totals_add(&thread->totals, spent);
}

/* Of the time that has not been handed out yet. */
static uint64_t other_names_ns(const struct scan_emitter *emitter, const struct track *track,
			       uint64_t until_ns)
{
	struct interval range = range_of(emitter, track);

	if (!track->other_name || until_ns < track->renamed_ns)
		return track->other_names_ns;
	return track->other_names_ns +
	       interval_overlap(range, track->renamed_ns, until_ns - track->renamed_ns);
}

void scan_emitter_name(const struct scan_emitter *emitter, struct track *track, uint64_t time_ns)
{
	struct thread *thread = thread_of(emitter, track);

	track->other_names_ns = other_names_ns(emitter, track, time_ns);
	track->renamed_ns = time_ns;
	track->other_name = !filter_has_names(emitter->filter, emitter->recording->catalog,
					      thread->comm, thread->cgroup);
	if (!track->other_name)
		thread->selected_comm = thread->comm;
}

/* In two parts if the thread was renamed meanwhile, the one under its present name last. */
static void visit_stretch(const struct scan_emitter *emitter, const struct track *track,
			  const struct stretch *whole, uint64_t other_ns)
{
	const struct scan_visitor *visitor = emitter->visitor;
	uint64_t first_ns = track->other_name ? totals_sum(&whole->totals) - other_ns : other_ns;
	struct totals first =
		first_ns ? totals_prefix(&whole->totals, first_ns) : (struct totals){ 0 };
	const struct stretch parts[] = {
		{ .start_ns = whole->start_ns,
		  .totals = first,
		  .thread = whole->thread,
		  .other_name = !track->other_name },
		{ .start_ns = whole->start_ns + first_ns,
		  .totals = totals_since(&whole->totals, &first),
		  .thread = whole->thread,
		  .other_name = track->other_name },
	};

	for (size_t i = 0; i < ARRAY_SIZE(parts); i++)
		if (totals_sum(&parts[i].totals) &&
		    (visitor->unfiltered || (track->matches && !parts[i].other_name)))
			visitor->stretch(visitor->context, &parts[i]);
}

/* `inside` is what lies inside the range of the whole_ns from start_ns on. */
static inline void emit_stretch(struct scan_emitter *emitter, struct track *track,
				uint64_t start_ns, uint64_t whole_ns, const struct totals *inside)
{
	const struct scan_visitor *visitor = emitter->visitor;
	uint64_t from_ns = MAX(start_ns, range_of(emitter, track).from_ns);
	struct stretch stretch = { .start_ns = shifted(emitter, from_ns),
				   .totals = *inside,
				   .thread = track->index };
	uint64_t inside_ns = totals_sum(inside);

	if (whole_ns)
		sample_weights_add_stretch(emitter->weights, &stretch, whole_ns, track->cpu);
	if (!inside_ns)
		return;

	uint64_t other_ns = other_names_ns(emitter, track, from_ns + inside_ns);

	account(emitter, track, from_ns, inside);
	if (visitor->stretch)
		visit_stretch(emitter, track, &stretch, MIN(other_ns, inside_ns));
}

void scan_emitter_mixed(struct scan_emitter *emitter, struct track *track, uint64_t start_ns,
			const struct totals *spent)
{
	struct interval range = range_of(emitter, track);
	uint64_t whole_ns = totals_sum(spent);
	uint64_t inside_ns = interval_overlap(range, start_ns, whole_ns);
	struct totals inside = { 0 };

	if (inside_ns == whole_ns) {
		inside = *spent;
	} else if (inside_ns) {
		uint64_t before_ns = MAX(range.from_ns, start_ns) - start_ns;
		struct totals before = totals_prefix(spent, before_ns);
		struct totals until_end = totals_prefix(spent, before_ns + inside_ns);

		inside = totals_since(&until_end, &before);
	}
	if (spent->ns[STATE_ON_CPU])
		sample_weights_add_running(emitter->weights, track->index, spent->ns[STATE_ON_CPU]);
	emit_stretch(emitter, track, start_ns, whole_ns, &inside);
}

static struct totals parts_inside(struct interval range, const struct wait_event *wait)
{
	struct totals inside = { 0 };

	inside.ns[STATE_BLOCKED] = interval_overlap(range, wait->start_ns, wait->blocked_ns);
	inside.ns[STATE_RUNNABLE] =
		interval_overlap(range, wait->start_ns + wait->blocked_ns, wait->runnable_ns);
	return inside;
}

static void filter_states(const struct scan_emitter *emitter, struct wait_event *wait)
{
	if (!shows_state(emitter, STATE_BLOCKED)) {
		wait->start_ns += wait->blocked_ns;
		wait->blocked_ns = 0;
	}
	if (!shows_state(emitter, STATE_RUNNABLE))
		wait->runnable_ns = 0;
}

/* Returns whether they are wanted. */
static bool add_task_waits(const struct scan_emitter *emitter, const struct task_waits *waits)
{
	if (!emitter->visitor->task_waits || !waits->ns ||
	    !filter_has_ids(emitter->filter, waits->pid, 0) ||
	    !filter_has_names(emitter->filter, emitter->recording->catalog, waits->comm,
			      recording_cgroup_of(emitter->recording, waits->source, waits->pid)))
		return false;
	task_wait_sums_add(&emitter->recording->task_waits, waits);
	return true;
}

static void add_exact_task_wait(const struct scan_emitter *emitter, const struct track *track,
				const struct wait_event *wait, uint64_t from_ns,
				uint64_t blocked_ns)
{
	const struct thread *task = thread_of(emitter, track);

	add_task_waits(emitter, &(struct task_waits){
					.source = task->source,
					.pid = task->pid,
					.comm = task->comm,
					.stack = wait->cause.stack ?: emitter->lost_stack,
					.object = wait->cause.object,
					.task_kind = task->task_kind,
					.reason = wait->cause.reason,
					.dormant = wait->start_ns < emitter->window.start_ns &&
						   wait->waker.kind == WAKER_UNKNOWN,
					.task_number = task->task_number,
					.ns = blocked_ns,
					.count = 1,
					.longest_ns = blocked_ns,
					.longest_start_ns = shifted(emitter, from_ns),
					.longest_thread = track->index,
				});
}

void scan_emitter_wait(struct scan_emitter *emitter, struct track *track, struct wait_event *wait)
{
	const struct scan_visitor *visitor = emitter->visitor;
	struct interval range = range_of(emitter, track);
	struct totals inside = parts_inside(range, wait);
	uint64_t from_ns = MAX(wait->start_ns, range.from_ns);

	if (!totals_sum(&inside))
		return;
	account(emitter, track, from_ns, &inside);
	if (track->other_name)
		totals_add(&thread_of(emitter, track)->other_names, &inside);
	if (thread_of(emitter, track)->task_kind != TASK_THREAD) {
		/* A task's other waits repeat those of its thread, for paths to follow. */
		if (wait->blocked_ns && wait->cause.sleep_kind == SLEEP_NONE)
			add_exact_task_wait(emitter, track, wait, from_ns,
					    inside.ns[STATE_BLOCKED]);
		else if (!visitor->unfiltered)
			return;
	}
	if (!visitor->wait || !is_visible(emitter, track))
		return;

	wait->began_before = wait->start_ns < range.from_ns;
	wait->unfinished |= wait->start_ns + wait->blocked_ns + wait->runnable_ns > range.to_ns;
	wait->start_ns = shifted(emitter, from_ns);
	wait->blocked_ns = inside.ns[STATE_BLOCKED];
	wait->runnable_ns = inside.ns[STATE_RUNNABLE];
	wait->thread = track->index;
	wait->other_name = track->other_name;
	wait->comm = thread_of(emitter, track)->comm;
	wait->label = track->label;
	wait->cause.stack = wait->cause.stack ?: emitter->lost_stack;
	if (emitter->idle && idle_set_has_wait(emitter->idle, wait))
		return;
	filter_states(emitter, wait);
	if (wait->blocked_ns || wait->runnable_ns)
		visitor->wait(visitor->context, wait);
}

static void emit_sample(void *context, struct sample *sample)
{
	const struct scan_emitter *emitter = context;
	const struct scan_visitor *visitor = emitter->visitor;
	struct thread *thread = &emitter->recording->threads.items[sample->thread];

	if (sample->made_up)
		sample->other_name = !filter_has_names(emitter->filter, emitter->recording->catalog,
						       sample->comm, thread->cgroup);
	if (sample->other_name)
		thread->other_names.ns[sample->state] += sample->weight_ns;
	if (!visitor->sample || !shows_state(emitter, sample->state) ||
	    !((thread_is_counted(thread) && !sample->other_name) || visitor->unfiltered))
		return;
	if (emitter->idle && idle_set_has_sample(emitter->idle, sample))
		return;
	sample->time_ns = MIN(sample->time_ns, shifted(emitter, emitter->checkpoint_ns));
	visitor->sample(visitor->context, sample);
}

/* Those under other names too: they tell how the thread's time divides among its names. */
static bool wants_samples(const struct scan_emitter *emitter, const struct track *track)
{
	return (emitter->visitor->sample || filter_goes_by_names(emitter->filter)) &&
	       ((track->matches && thread_of(emitter, track)->task_kind == TASK_THREAD) ||
		emitter->visitor->unfiltered);
}

void scan_emitter_short_wait(struct scan_emitter *emitter, const struct track *track,
			     const struct record_short_wait *wait)
{
	struct interval range = emitter->window.range;
	uint64_t blocked_weight =
		proportion(wait->weight_ns, wait->blocked_ns, wait->blocked_ns + wait->runnable_ns);
	struct sample blocked = {
		.time_ns = wait->start_ns,
		.weight_ns = blocked_weight,
		.own_ns = wait->blocked_ns,
		.object = wait->cause.object,
		.holder = wait->cause.holder,
		.waker = wait->waker.task.thread,
		.waker_stack = wait->waker.stack,
		.state = STATE_BLOCKED,
		.reason = wait->cause.reason,
		.sleep_kind = wait->cause.sleep_kind,
	};
	struct sample runnable = {
		.time_ns = wait->start_ns + wait->blocked_ns,
		.weight_ns = wait->weight_ns - blocked_weight,
		.own_ns = wait->runnable_ns,
		.holder = wait->cause.cgroup,
		.state = STATE_RUNNABLE,
		.reason = wait->cause.queue_reason,
	};
	struct sample *parts[] = { &blocked, &runnable };

	for (size_t i = 0; i < ARRAY_SIZE(parts) && wants_samples(emitter, track); i++) {
		struct sample *part = parts[i];
		bool inside = interval_overlap(range, part->time_ns, part->own_ns);

		part->time_ns = shifted(emitter, MAX(part->time_ns, range.from_ns));
		part->thread = track->index;
		part->comm = thread_of(emitter, track)->comm;
		part->label = track->label;
		part->other_name = track->other_name;
		part->cpu = wait->cpu;
		part->unfinished = wait->unfinished;
		part->stack = wait->cause.stack;
		if (part->own_ns)
			sample_weights_add_sample(emitter->weights, part, inside);
	}
}

void scan_emitter_sample(struct scan_emitter *emitter, struct track *track,
			 const struct record_sample *record)
{
	const struct window *window = &emitter->window;
	bool inside = interval_overlap(window->range, record->time_ns, 1);
	uint64_t counters[COUNTERS_MAX + 1] = { 0 };

	track->cpu = record->cpu;
	if (inside && is_selected(track)) {
		emitter->recording->counters_enabled_ns += record->enabled_ns;
		emitter->recording->counters_running_ns += record->running_ns;
	}
	if (!wants_samples(emitter, track))
		return;
	for (size_t i = 0; i < window->counter_count; i++)
		counters[window->counter_places[i]] = record->counters[i];
	sample_weights_add_sample(
		emitter->weights,
		&(struct sample){ .time_ns = shifted(emitter, record->time_ns),
				  .weight_ns = record->weight,
				  .period = record->weight,
				  .thread = track->index,
				  .comm = thread_of(emitter, track)->comm,
				  .label = track->label,
				  .other_name = track->other_name,
				  .cpu = record->cpu,
				  .stack = record->stack,
				  .state = STATE_ON_CPU,
				  .burst_part = record->burst_part,
				  .counters = window->counter_count ? counters : NULL },
		inside);
}

void scan_emitter_wait_as_stretch(struct scan_emitter *emitter, struct track *track,
				  const struct wait_event *wait)
{
	struct totals inside = parts_inside(range_of(emitter, track), wait);

	emit_stretch(emitter, track, wait->start_ns, wait->blocked_ns + wait->runnable_ns, &inside);
}

void scan_emitter_span(const struct scan_emitter *emitter, const struct track *track,
		       const struct record_span *record, bool unfinished)
{
	const struct scan_visitor *visitor = emitter->visitor;
	struct interval range = emitter->window.range;
	uint64_t duration_ns = totals_sum(&record->spent);
	bool partial = unfinished || record->start_ns < range.from_ns ||
		       record->start_ns + duration_ns > range.to_ns;

	if (!visitor->span || !is_visible(emitter, track))
		return;
	if (partial &&
	    !(visitor->unfiltered && interval_overlap(range, record->start_ns, duration_ns)))
		return;
	visitor->span(visitor->context,
		      &(struct span){ .start_ns = shifted(emitter, record->start_ns),
				      .spent = record->spent,
				      .thread = track->index,
				      .name = record->name,
				      .object = record->object,
				      .depth = record->depth,
				      .source = record->source,
				      .other_name = track->other_name,
				      .partial = partial,
				      .unfinished = unfinished });
}

void scan_emitter_task_waits(const struct scan_emitter *emitter,
			     const struct record_task_waits *record)
{
	uint64_t inside_ns =
		interval_overlap(emitter->window.range, record->start_ns, record->duration_ns);
	struct task_waits waits = {
		.source = emitter->window.source,
		.pid = record->pid,
		.comm = record->comm,
		.stack = record->cause.stack ?: emitter->lost_stack,
		.object = record->cause.object,
		.task_kind = record->task_kind ?: TASK_ASYNC,
		.reason = record->cause.reason,
		.dormant = record->dormant,
		.sampled = true,
		.task_number = record->task_number,
		.ns = proportion(record->weight_ns, inside_ns, record->duration_ns),
	};
	uint64_t from_ns = shifted(emitter, MAX(record->start_ns, emitter->window.range.from_ns));

	waits.until_ns = from_ns + inside_ns;
	waits.dormant_ns = record->dormant ? waits.ns : 0;
	waits.last_dormant = inside_ns ? (double)waits.dormant_ns / (double)inside_ns : 0;
	if (add_task_waits(emitter, &waits) && emitter->visitor->task_sample)
		emitter->visitor->task_sample(
			emitter->visitor->context,
			&(struct task_sample){
				.waits = waits,
				.during = { .from_ns = from_ns, .to_ns = from_ns + inside_ns } });
}

void scan_emitter_checkpoint(struct scan_emitter *emitter, uint64_t time_ns)
{
	struct interval range = emitter->window.range;
	bool inside = emitter->checkpoint_ns >= range.from_ns && time_ns <= range.to_ns &&
		      time_ns > emitter->window.start_ns;

	emitter->checkpoint_ns = time_ns;
	sample_weights_settle(emitter->weights, inside, emit_sample, emitter);
}
