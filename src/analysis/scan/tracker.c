#include "analysis/scan/tracker.h"

#include "analysis/scan/filter.h"
#include "base/map.h"

struct tracker {
	struct scanner_options options;
	struct scan_emitter emitter;
	VEC(struct track) tracks; /* by thread_index */
	struct map numbers;       /* from source and thread_id to thread_index plus 1 */
	struct map open_spans;    /* from thread_index and source to the last struct record_span */
	VEC(thread_index) ended;  /* since the last checkpoint */
	struct map label_times;   /* from thread_index and label to nanoseconds */
	uint64_t checkpoint_threshold_ns; /* in force at the last checkpoint */
};

struct tracker *tracker_create(const struct scanner_options *options, struct recording *recording)
{
	struct tracker *tracker = xcalloc(1, sizeof(*tracker));

	tracker->options = *options;
	scan_emitter_init(&tracker->emitter, options, recording);
	return tracker;
}

void tracker_destroy(struct tracker *tracker)
{
	if (!tracker)
		return;
	scan_emitter_deinit(&tracker->emitter);
	vec_deinit(&tracker->tracks);
	vec_deinit(&tracker->ended);
	map_deinit(&tracker->numbers);
	map_deinit(&tracker->label_times);
	map_for_each(slot, &tracker->open_spans)
		free(slot->pointer);
	map_deinit(&tracker->open_spans);
	free(tracker);
}

void tracker_open_window(struct tracker *tracker, const struct window *window)
{
	tracker->emitter.window = *window;
	tracker->emitter.checkpoint_ns = window->start_ns;
	tracker->checkpoint_threshold_ns = window->threshold_ns;
	vec_for_each(track, &tracker->tracks) {
		track->anchored = false;
		track->waiting = false;
	}
}

/* Finding threads. */

static uint64_t key_of(const struct tracker *tracker, thread_id thread)
{
	return (uint64_t)tracker->emitter.window.source << 32 | thread;
}

static inline uint32_t number_of(const struct tracker *tracker, thread_id thread)
{
	return thread ? map_get(&tracker->numbers, key_of(tracker, thread)) : 0;
}

static inline thread_index index_of(const struct tracker *tracker, thread_id thread)
{
	uint32_t number = number_of(tracker, thread);

	return number ? number - 1 : NO_THREAD;
}

thread_index tracker_index_of(const struct tracker *tracker, thread_id thread)
{
	return index_of(tracker, thread);
}

static inline struct track *track_of(const struct tracker *tracker, thread_id thread)
{
	thread_index index = index_of(tracker, thread);

	return index == NO_THREAD ? NULL : &tracker->tracks.items[index];
}

/* Open waits. */

/* As far as the last checkpoint saw it. */
static struct wait_event open_wait_of(const struct tracker *tracker, const struct track *track)
{
	uint64_t seen_ns = MAX(tracker->emitter.checkpoint_ns, track->anchor_ns);
	uint64_t woken_ns = MIN(MAX(track->runnable_from_ns, track->anchor_ns), seen_ns);

	return (struct wait_event){
		.start_ns = track->anchor_ns,
		.blocked_ns = woken_ns - track->anchor_ns,
		.runnable_ns = seen_ns - woken_ns,
		.cpu = track->cpu,
		.cause = track->cause,
		.lock_owner = index_of(tracker, track->lock_owner),
		.unfinished = true,
	};
}

static bool is_long(const struct tracker *tracker, const struct wait_event *wait)
{
	return wait->blocked_ns + wait->runnable_ns >= tracker->checkpoint_threshold_ns;
}

/* Hands out the known part of an open wait that ended unreported within `spent`, and returns it. */
static struct totals close_unreported(struct tracker *tracker, struct track *track,
				      const struct totals *spent)
{
	struct wait_event wait = open_wait_of(tracker, track);
	struct totals known = { 0 };

	/* It may have been woken, or have ended, just before the checkpoint that saw it. */
	known.ns[STATE_BLOCKED] = wait.blocked_ns = MIN(wait.blocked_ns, spent->ns[STATE_BLOCKED]);
	known.ns[STATE_RUNNABLE] = wait.runnable_ns =
		MIN(wait.runnable_ns, spent->ns[STATE_RUNNABLE]);
	if (is_long(tracker, &wait)) {
		sample_weights_add_recovered(tracker->emitter.weights, track->index, &known);
		scan_emitter_wait(&tracker->emitter, track, &wait);
	} else {
		scan_emitter_wait_as_stretch(&tracker->emitter, track, &wait);
	}
	return known;
}

static void flush_open_wait(struct tracker *tracker, struct track *track)
{
	struct wait_event wait = open_wait_of(tracker, track);

	if (is_long(tracker, &wait) || wait.start_ns < tracker->emitter.window.start_ns) {
		scan_emitter_wait(&tracker->emitter, track, &wait);
		return;
	}
	scan_emitter_wait_as_stretch(&tracker->emitter, track, &wait);
	if (wait.cause.stack)
		scan_emitter_short_wait(&tracker->emitter, track,
					&(struct record_short_wait){
						.cpu = wait.cpu,
						.start_ns = wait.start_ns,
						.blocked_ns = wait.blocked_ns,
						.runnable_ns = wait.runnable_ns,
						.weight_ns = wait.blocked_ns + wait.runnable_ns,
						.cause = wait.cause,
					});
}

/* Open spans. */

static struct record_span *take_open_span(struct tracker *tracker, const struct track *track,
					  enum span_source source)
{
	uint64_t key = key_of_two(track->index, source);
	struct record_span *span = map_get_pointer(&tracker->open_spans, key);

	map_remove(&tracker->open_spans, key);
	return span;
}

static void put_open_span(struct tracker *tracker, const struct track *track,
			  const struct record_span *record)
{
	struct record_span *span =
		take_open_span(tracker, track, record->source) ?: xcalloc(1, sizeof(*span));

	*span = *record;
	map_put_pointer(&tracker->open_spans, key_of_two(track->index, span->source), span);
}

static void put_span(struct tracker *tracker, const struct track *track,
		     const struct record_span *span)
{
	if (!span->depth)
		free(take_open_span(tracker, track, span->source));
	scan_emitter_span(&tracker->emitter, track, span, false);
}

/* A span that the last checkpoint did not find again was abandoned. */
static void flush_open_span(struct tracker *tracker, const struct track *track,
			    enum span_source source)
{
	AUTO_FREE struct record_span *span = take_open_span(tracker, track, source);

	if (span && span->start_ns + totals_sum(&span->spent) >= tracker->emitter.checkpoint_ns)
		scan_emitter_span(&tracker->emitter, track, span, true);
}

/* Stalls are written at checkpoints, so one may end in the file after its thread has. */
static void flush_stalls_of_ended(struct tracker *tracker)
{
	vec_for_each(index, &tracker->ended)
		if (!tracker->tracks.items[*index].anchored)
			flush_open_span(tracker, &tracker->tracks.items[*index], SPAN_STALL);
	tracker->ended.count = 0;
}

/* Anchors. */

/* The reader checks this within a file, but not from one file to the next. */
static bool follows(const struct track *track, uint64_t time_ns, const struct totals *totals)
{
	for (int state = 0; state < STATE_COUNT; state++)
		if (totals->ns[state] < track->totals.ns[state])
			return false;
	return track->anchored && time_ns >= track->anchor_ns &&
	       totals_sum(totals) - totals_sum(&track->totals) == time_ns - track->anchor_ns;
}

static void set_anchor(struct track *track, uint64_t time_ns, const struct totals *totals)
{
	track->anchored = true;
	track->waiting = false;
	track->anchor_ns = time_ns;
	track->totals = *totals;
}

static void advance(struct tracker *tracker, struct track *track, uint64_t time_ns,
		    const struct totals *totals)
{
	if (follows(track, time_ns, totals)) {
		struct totals spent = totals_since(totals, &track->totals);

		if (track->waiting) {
			struct totals known = close_unreported(tracker, track, &spent);

			spent = totals_since(&spent, &known);
		}
		scan_emitter_mixed(&tracker->emitter, track, time_ns - totals_sum(&spent), &spent);
	}
	set_anchor(track, time_ns, totals);
}

static bool is_open_wait(const struct track *track, uint64_t start_ns)
{
	return track->waiting && track->anchor_ns == start_ns;
}

static void put_progress(struct tracker *tracker, struct track *track,
			 const struct record_progress *progress)
{
	bool waiting = progress->state != STATE_ON_CPU;
	stack_id known_stack = 0;

	track->cpu = progress->cpu;
	if (waiting && is_open_wait(track, progress->time_ns))
		known_stack = track->cause.stack;
	else
		advance(tracker, track, progress->time_ns, &progress->totals);
	sample_weights_add_tally(tracker->emitter.weights, track->index, &progress->tally);
	track->waiting = waiting;
	track->runnable_from_ns =
		progress->state == STATE_RUNNABLE ? progress->runnable_from_ns : UINT64_MAX;
	track->cause = progress->cause;
	track->cause.stack = progress->cause.stack ?: known_stack;
	track->lock_owner = progress->lock_owner;
}

static void put_wait(struct tracker *tracker, struct track *track, const struct record_wait *record)
{
	uint64_t duration_ns = record->blocked_ns + record->runnable_ns;
	uint64_t end_ns = record->start_ns + duration_ns;
	struct interval range = tracker->emitter.window.range;
	struct wait_event wait = {
		.start_ns = record->start_ns,
		.blocked_ns = record->blocked_ns,
		.runnable_ns = record->runnable_ns,
		.cpu = record->cpu,
		.cause = record->cause,
		.waker = record->waker,
		.cpu_holder = record->cpu_holder,
		.lock_owner = index_of(tracker, record->lock_owner),
	};

	if (is_open_wait(track, record->start_ns)) {
		wait.lock_owner = index_of(tracker, record->lock_owner ?: track->lock_owner);
		wait.cause.holder = wait.cause.holder ?: track->cause.holder;
		wait.cause.stack = wait.cause.stack ?: track->cause.stack;
	} else {
		advance(tracker, track, record->start_ns, &record->totals);
	}
	wait.waker.task.thread = number_of(tracker, wait.waker.task.thread);
	wait.cpu_holder.thread = number_of(tracker, wait.cpu_holder.thread);
	scan_emitter_wait(&tracker->emitter, track, &wait);
	sample_weights_add_wait(tracker->emitter.weights, track->index, duration_ns,
				end_ns > range.from_ns && end_ns <= range.to_ns);
	set_anchor(track, end_ns, &record->totals);
	track->totals.ns[STATE_BLOCKED] += record->blocked_ns;
	track->totals.ns[STATE_RUNNABLE] += record->runnable_ns;
	track->cpu = record->cpu;
}

static void put_short_wait(struct tracker *tracker, const struct track *track,
			   struct record_short_wait wait)
{
	wait.waker.task.thread = number_of(tracker, wait.waker.task.thread);
	scan_emitter_short_wait(&tracker->emitter, track, &wait);
}

static void put_thread_end(struct tracker *tracker, struct track *track,
			   const struct record_thread_end *end)
{
	advance(tracker, track, end->time_ns, &end->totals);
	sample_weights_add_tally(tracker->emitter.weights, track->index, &end->tally);
	for (enum span_source source = 0; source < SPAN_SOURCE_COUNT; source++)
		if (source != SPAN_STALL)
			flush_open_span(tracker, track, source);
	vec_push(&tracker->ended, track->index);
	track->anchored = false;
	tracker->emitter.recording->threads.items[track->index].exited =
		end->exited && end->time_ns <= tracker->emitter.window.range.to_ns;
}

static void put_pause(struct tracker *tracker, const struct track *track,
		      const struct record_pause *record)
{
	const struct window *window = &tracker->emitter.window;
	struct pause pause = {
		.start_ns = MAX(record->start_ns, window->range.from_ns) + window->shift_ns,
		.duration_ns =
			interval_overlap(window->range, record->start_ns, record->duration_ns),
		.thread = track->index,
		.requester = index_of(tracker, record->requester),
		.stack = record->stack,
		.operation = record->operation,
		.cause = record->cause,
		.runtime = record->runtime,
		.collects_garbage = record->collects_garbage,
	};

	if (pause.duration_ns)
		vec_push(&tracker->emitter.recording->pauses, pause);
}

/* Threads. */

static struct track *add_track(struct tracker *tracker, const struct record_thread *record)
{
	thread_index index = tracker->tracks.count;

	vec_push(&tracker->emitter.recording->threads,
		 (struct thread){ .source = tracker->emitter.window.source,
				  .parent = index_of(tracker, record->parent) });
	if (tracker->options.visitor->histograms)
		vec_add(&tracker->emitter.recording->histograms);

	struct track *track = vec_add(&tracker->tracks);

	track->index = index;
	map_put(&tracker->numbers, key_of(tracker, record->thread), index + 1);
	return track;
}

static void put_thread(struct tracker *tracker, const struct record_thread *record)
{
	thread_index index = index_of(tracker, record->thread);
	struct track *track =
		index == NO_THREAD ? add_track(tracker, record) : &tracker->tracks.items[index];
	struct recording *recording = tracker->emitter.recording;
	struct thread *thread = &recording->threads.items[track->index];

	thread->pid = record->pid;
	thread->tid = record->tid;
	thread->inner_pid = record->inner_pid;
	thread->inner_tid = record->inner_tid;
	thread->comm = record->comm;
	thread->kernel_thread = record->kernel_thread;
	thread->task_kind = record->task_kind;
	thread->task_number = record->task_number;
	thread->cgroup = record->task_kind == TASK_THREAD
				 ? record->cgroup
				 : recording_cgroup_of(recording, thread->source, record->pid);
	if (record->cgroup)
		map_put(&recording->process_cgroups, key_of_two(thread->source, record->pid),
			record->cgroup);

	/* A thread that execs takes its leader's id, and stays selected under its old one. */
	track->matches |= filter_has_thread(tracker->options.filter, record);
	scan_emitter_name(&tracker->emitter, track, record->time_ns);
	thread->selected = track->matches && totals_sum(&thread->totals);
	if (record->change == THREAD_FOUND || record->change == THREAD_FORKED)
		set_anchor(track, record->time_ns, &record->totals);
}

static void put_label(struct tracker *tracker, struct track *track, string_id label)
{
	struct thread *thread = &tracker->emitter.recording->threads.items[track->index];
	struct map *times = &tracker->label_times;
	uint64_t key = key_of_two(track->index, track->label);
	uint64_t ns = totals_sum(&thread->totals) - track->labelled_ns;

	if (track->label && ns) {
		ns += map_get(times, key);
		map_put(times, key, ns);
		if (ns > map_get(times, key_of_two(track->index, thread->label)))
			thread->label = track->label;
	}
	/* What a script starts has the script's label only until it runs its own program. */
	thread->label = label ? thread->label ?: label : 0;
	track->label = label;
	track->labelled_ns = totals_sum(&thread->totals);
}

void tracker_put(struct tracker *tracker, const struct record *record)
{
	struct track *track;

	switch (record->type) {
	case RECORD_THREAD:
		put_thread(tracker, &record->thread);
		break;
	case RECORD_PROGRESS:
		if ((track = track_of(tracker, record->progress.thread)))
			put_progress(tracker, track, &record->progress);
		break;
	case RECORD_THREAD_END:
		if ((track = track_of(tracker, record->thread_end.thread)))
			put_thread_end(tracker, track, &record->thread_end);
		break;
	case RECORD_WAIT:
		if ((track = track_of(tracker, record->wait.thread)))
			put_wait(tracker, track, &record->wait);
		break;
	case RECORD_SHORT_WAIT:
		if ((track = track_of(tracker, record->short_wait.thread)))
			put_short_wait(tracker, track, record->short_wait);
		break;
	case RECORD_SAMPLE:
		if ((track = track_of(tracker, record->sample.thread)))
			scan_emitter_sample(&tracker->emitter, track, &record->sample);
		break;
	case RECORD_SPAN:
		if ((track = track_of(tracker, record->span.thread)))
			put_span(tracker, track, &record->span);
		break;
	case RECORD_OPEN_SPAN:
		if ((track = track_of(tracker, record->span.thread)))
			put_open_span(tracker, track, &record->span);
		break;
	case RECORD_PAUSE:
		if ((track = track_of(tracker, record->pause.thread)))
			put_pause(tracker, track, &record->pause);
		break;
	case RECORD_LABEL:
		if ((track = track_of(tracker, record->label.thread)))
			put_label(tracker, track, record->label.label);
		break;
	case RECORD_TASK_WAITS:
		scan_emitter_task_waits(&tracker->emitter, &record->task_waits);
		break;
	case RECORD_DETAIL:
		tracker->emitter.window.threshold_ns = record->detail.threshold_ns;
		break;
	case RECORD_CHECKPOINT:
		flush_stalls_of_ended(tracker);
		tracker->checkpoint_threshold_ns = tracker->emitter.window.threshold_ns;
		scan_emitter_checkpoint(&tracker->emitter, record->checkpoint.time_ns);
		break;
	default:
		break;
	}
}

void tracker_flush(struct tracker *tracker)
{
	vec_for_each(track, &tracker->tracks) {
		if (track->waiting)
			flush_open_wait(tracker, track);
		put_label(tracker, track, track->label);
		for (enum span_source source = 0; source < SPAN_SOURCE_COUNT; source++)
			flush_open_span(tracker, track, source);
	}
	scan_emitter_checkpoint(&tracker->emitter, tracker->emitter.checkpoint_ns);
}
