#include "analysis/scan/outlet.h"

#include "analysis/classify/idle.h"

void outlet_init(struct outlet *outlet, const struct scanner_options *options,
		 struct recording *recording)
{
	unsigned states = options->filter->states;

	*outlet = (struct outlet){
		.visitor = options->visitor,
		.idle = options->idle,
		.recording = recording,
		.ledger = ledger_create(recording),
		.lost_stack = catalog_add_marker(recording->catalog, 0, MARKER_LOST),
		.states = states && !options->visitor->unfiltered ? states : ~0U,
	};
}

void outlet_deinit(struct outlet *outlet)
{
	ledger_destroy(outlet->ledger);
}

static struct thread *thread_of(const struct outlet *outlet, const struct track *track)
{
	return &outlet->recording->threads.items[track->index];
}

static bool is_visible(const struct outlet *outlet, const struct track *track)
{
	return track->matches || outlet->visitor->unfiltered;
}

static bool shows_state(const struct outlet *outlet, enum state state)
{
	return outlet->states & 1U << state;
}

static uint64_t shifted(const struct outlet *outlet, uint64_t time_ns)
{
	return time_ns + (uint64_t)outlet->window.shift_ns;
}

static struct interval range_of(const struct outlet *outlet, const struct track *track)
{
	struct interval range = outlet->window.range;

	range.from_ns = MAX(range.from_ns, track->done_ns);
	return range;
}

static inline void account(const struct outlet *outlet, struct track *track, uint64_t start_ns,
			   const struct totals *spent)
{
	struct thread *thread = thread_of(outlet, track);

	if (!totals_sum(&thread->totals))
		thread->first_ns = shifted(outlet, start_ns);
	track->done_ns = start_ns + totals_sum(spent);
	thread->last_ns = shifted(outlet, track->done_ns);
	thread->selected = track->matches;
	totals_add(&thread->totals, spent);
}

/* `inside` is what lies inside the range of the whole_ns from start_ns on. */
static inline void emit_stretch(struct outlet *outlet, struct track *track, uint64_t start_ns,
				uint64_t whole_ns, const struct totals *inside)
{
	const struct scan_visitor *visitor = outlet->visitor;
	uint64_t from_ns = MAX(start_ns, range_of(outlet, track).from_ns);
	struct stretch stretch = { shifted(outlet, from_ns), *inside, track->index };

	if (whole_ns)
		ledger_add_stretch(outlet->ledger, &stretch, whole_ns, track->cpu);
	if (!totals_sum(inside))
		return;
	account(outlet, track, from_ns, inside);
	if (visitor->stretch && is_visible(outlet, track))
		visitor->stretch(visitor->context, &stretch);
}

void outlet_mixed(struct outlet *outlet, struct track *track, uint64_t start_ns,
		  const struct totals *spent)
{
	struct interval range = range_of(outlet, track);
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
	emit_stretch(outlet, track, start_ns, whole_ns, &inside);
}

static struct totals parts_inside(struct interval range, const struct wait *wait)
{
	struct totals inside = { 0 };

	inside.ns[STATE_BLOCKED] = interval_overlap(range, wait->start_ns, wait->blocked_ns);
	inside.ns[STATE_RUNNABLE] =
		interval_overlap(range, wait->start_ns + wait->blocked_ns, wait->runnable_ns);
	return inside;
}

static void filter_states(const struct outlet *outlet, struct wait *wait)
{
	if (!shows_state(outlet, STATE_BLOCKED)) {
		wait->start_ns += wait->blocked_ns;
		wait->blocked_ns = 0;
	}
	if (!shows_state(outlet, STATE_RUNNABLE))
		wait->runnable_ns = 0;
}

void outlet_wait(struct outlet *outlet, struct track *track, struct wait *wait)
{
	const struct scan_visitor *visitor = outlet->visitor;
	struct interval range = range_of(outlet, track);
	struct totals inside = parts_inside(range, wait);
	uint64_t from_ns = MAX(wait->start_ns, range.from_ns);

	if (!totals_sum(&inside))
		return;
	account(outlet, track, from_ns, &inside);
	if (!visitor->wait || !is_visible(outlet, track))
		return;

	wait->began_before = wait->start_ns < range.from_ns;
	wait->unfinished |= wait->start_ns + wait->blocked_ns + wait->runnable_ns > range.to_ns;
	wait->start_ns = shifted(outlet, from_ns);
	wait->blocked_ns = inside.ns[STATE_BLOCKED];
	wait->runnable_ns = inside.ns[STATE_RUNNABLE];
	wait->thread = track->index;
	wait->comm = thread_of(outlet, track)->comm;
	wait->cause.stack = wait->cause.stack ?: outlet->lost_stack;
	if (outlet->idle && wait_is_idle(outlet->idle, wait))
		return;
	filter_states(outlet, wait);
	if (wait->blocked_ns || wait->runnable_ns)
		visitor->wait(visitor->context, wait);
}

static void emit_sample(void *context, struct sample *sample)
{
	const struct outlet *outlet = context;
	const struct scan_visitor *visitor = outlet->visitor;

	if (!visitor->sample || !shows_state(outlet, sample->state) ||
	    !(outlet->recording->threads.items[sample->thread].selected || visitor->unfiltered))
		return;
	if (outlet->idle && sample_is_idle(outlet->idle, sample))
		return;
	sample->time_ns = MIN(sample->time_ns, shifted(outlet, outlet->checkpoint_ns));
	visitor->sample(visitor->context, sample);
}

static bool wants_samples(const struct outlet *outlet, const struct track *track)
{
	return outlet->visitor->sample && is_visible(outlet, track);
}

void outlet_short_wait(struct outlet *outlet, const struct track *track,
		       const struct record_short_wait *wait)
{
	struct interval range = outlet->window.range;
	uint64_t blocked_weight =
		proportion(wait->weight_ns, wait->blocked_ns, wait->blocked_ns + wait->runnable_ns);
	struct sample blocked = {
		.time_ns = wait->start_ns,
		.weight_ns = blocked_weight,
		.own_ns = wait->blocked_ns,
		.object = wait->cause.object,
		.state = STATE_BLOCKED,
		.reason = wait->cause.reason,
		.sleep_kind = wait->cause.sleep_kind,
	};
	struct sample runnable = {
		.time_ns = wait->start_ns + wait->blocked_ns,
		.weight_ns = wait->weight_ns - blocked_weight,
		.own_ns = wait->runnable_ns,
		.state = STATE_RUNNABLE,
		.reason = wait->cause.queue_reason,
	};
	struct sample *parts[] = { &blocked, &runnable };

	for (size_t i = 0; i < ARRAY_SIZE(parts) && wants_samples(outlet, track); i++) {
		struct sample *part = parts[i];
		bool inside = interval_overlap(range, part->time_ns, part->own_ns);

		part->time_ns = shifted(outlet, MAX(part->time_ns, range.from_ns));
		part->thread = track->index;
		part->comm = thread_of(outlet, track)->comm;
		part->cpu = wait->cpu;
		part->stack = wait->cause.stack;
		if (part->own_ns)
			ledger_add_sample(outlet->ledger, part, inside);
	}
}

void outlet_sample(struct outlet *outlet, struct track *track, const struct record_sample *record)
{
	const struct window *window = &outlet->window;
	bool inside = interval_overlap(window->range, record->time_ns, 1);
	uint64_t counters[COUNTERS_MAX + 1] = { 0 };

	track->cpu = record->cpu;
	if (inside && track->matches) {
		outlet->recording->counters_enabled_ns += record->enabled_ns;
		outlet->recording->counters_running_ns += record->running_ns;
	}
	if (!wants_samples(outlet, track))
		return;
	for (size_t i = 0; i < window->counter_count; i++)
		counters[window->counter_places[i]] = record->counters[i];
	ledger_add_sample(outlet->ledger,
			  &(struct sample){ .time_ns = shifted(outlet, record->time_ns),
					    .weight_ns = record->weight,
					    .period = record->weight,
					    .thread = track->index,
					    .comm = thread_of(outlet, track)->comm,
					    .cpu = record->cpu,
					    .stack = record->stack,
					    .state = STATE_ON_CPU,
					    .counters = window->counter_count ? counters : NULL },
			  inside);
}

void outlet_wait_as_stretch(struct outlet *outlet, struct track *track, const struct wait *wait)
{
	struct totals inside = parts_inside(range_of(outlet, track), wait);

	emit_stretch(outlet, track, wait->start_ns, wait->blocked_ns + wait->runnable_ns, &inside);
}

void outlet_span(const struct outlet *outlet, const struct track *track,
		 const struct record_span *record, bool unfinished)
{
	const struct scan_visitor *visitor = outlet->visitor;
	struct interval range = outlet->window.range;
	uint64_t duration_ns = totals_sum(&record->spent);
	bool partial = unfinished || record->start_ns < range.from_ns ||
		       record->start_ns + duration_ns > range.to_ns;

	if (!visitor->span || !is_visible(outlet, track))
		return;
	if (partial &&
	    !(visitor->unfiltered && interval_overlap(range, record->start_ns, duration_ns)))
		return;
	visitor->span(visitor->context,
		      &(struct span){ .start_ns = shifted(outlet, record->start_ns),
				      .spent = record->spent,
				      .thread = track->index,
				      .name = record->name,
				      .depth = record->depth,
				      .partial = partial,
				      .unfinished = unfinished });
}

void outlet_checkpoint(struct outlet *outlet, uint64_t time_ns)
{
	struct interval range = outlet->window.range;
	bool inside = outlet->checkpoint_ns >= range.from_ns && time_ns <= range.to_ns &&
		      time_ns > outlet->window.start_ns;

	outlet->checkpoint_ns = time_ns;
	ledger_settle(outlet->ledger, inside, emit_sample, outlet);
}
