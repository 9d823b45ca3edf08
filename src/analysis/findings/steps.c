#include "analysis/findings/steps.h"

#include "analysis/findings/job_queue.h"
#include "analysis/findings/request_index.h"
#include "analysis/findings/task_steps.h"

/* A stall in which the loop ran or blocked for less than this is one for want of a CPU. */
#define STALL_OWN_NS (40 * NS_PER_MS)

/* What the links up to one have shown. */
struct chain {
	struct activity waiter, holder;
	enum contention contention;
	bool paused;
};

enum mark_kind {
	MARK_PAUSE,
	MARK_STALL,
	MARK_MADE,
	MARK_UNANSWERED,
	MARK_QUEUE,
	MARK_ASIDE,
	MARK_BEHIND_JOB,
	MARK_KIND_COUNT
};

/* A fact that holds for a part of the instance, whatever the path does then. */
struct mark {
	struct interval interval;
	const struct pause *pause;
	object_id endpoint;
};

struct marks {
	VEC(struct mark) list; /* by their start */
	size_t next;
};

struct stepper {
	const struct summary *summary;
	const struct wait_graph *graph;
	const bool *idle;
	struct request_index requests;
	struct map futex_places; /* by thread and graph_place() */
	bool *has_futex_places;  /* by thread: whether those are filled in */
	/* Of the instance at hand. */
	struct critical_path path;
	VEC(struct chain) chains; /* by link */
	struct marks marks[MARK_KIND_COUNT];
	request_vec made;
	bool has_client_thread; /* those were made there */
	bool has_scanned;
	step_taker *take;
	void *context;
};

struct stepper *stepper_create(const struct summary *summary)
{
	struct stepper *stepper = xcalloc(1, sizeof(*stepper));

	stepper->summary = summary;
	stepper->graph = summary->graph;
	stepper->idle = idle_rule_verdicts(summary->selection.idle);
	stepper->has_futex_places = xcalloc(graph_thread_count(summary->graph) + 1, sizeof(bool));
	request_index_init(&stepper->requests, summary);
	return stepper;
}

void stepper_destroy(struct stepper *stepper)
{
	request_index_deinit(&stepper->requests);
	map_deinit(&stepper->futex_places);
	free(stepper->has_futex_places);
	critical_path_deinit(&stepper->path);
	vec_deinit(&stepper->chains);
	for (size_t i = 0; i < MARK_KIND_COUNT; i++)
		vec_deinit(&stepper->marks[i].list);
	vec_deinit(&stepper->made);
	free(stepper);
}

static uint32_t pid_of(const struct stepper *stepper, thread_index thread)
{
	return stepper->graph->recording->threads.items[thread].pid;
}

static bool also_waits_at(struct stepper *stepper, thread_index thread, stack_id stack)
{
	const struct wait_graph *graph = stepper->graph;

	if (!stepper->has_futex_places[thread]) {
		vec_for_each(wait, &graph_lane(graph, thread)->waits)
			if (wait->waiter->cause.reason == REASON_FUTEX)
				map_put(&stepper->futex_places,
					key_of_two(thread,
						   graph_place(graph, wait->waiter->cause.stack)),
					1);
		vec_for_each(sample, &graph_lane(graph, thread)->samples)
			if (sample->reason == REASON_FUTEX)
				map_put(&stepper->futex_places,
					key_of_two(thread, graph_place(graph, sample->stack)), 1);
	}
	stepper->has_futex_places[thread] = true;
	return map_get(&stepper->futex_places, key_of_two(thread, graph_place(graph, stack)));
}

/* `awaited` may be NO_THREAD. */
static enum contention contention_of(struct stepper *stepper, const struct activity *waiter,
				     thread_index awaited)
{
	const struct wait_graph *graph = stepper->graph;
	const struct cause *cause = &waiter->cause;
	const struct stack_traits *traits = &graph->traits[cause->stack];

	if (waiter->idle || waiter->state != STATE_BLOCKED)
		return CONTENTION_NONE;
	if (cause_is_gil(graph, cause))
		return CONTENTION_GIL;
	if (waiter->wait ? wait_is_for_lock(graph, waiter->wait)
			 : cause_is_lock(graph, cause->stack, cause->reason))
		return CONTENTION_LOCK;
	if (cause->reason != REASON_FUTEX || traits->primitive == PRIMITIVE_JOIN ||
	    traits->primitive == PRIMITIVE_BARRIER || traits->primitive == PRIMITIVE_FUTURE)
		return CONTENTION_NONE;
	if (traits->in_own_lock)
		return CONTENTION_LOCK;
	/* Threads that wake each other from the same place take turns at something. */
	if (awaited == NO_THREAD || !also_waits_at(stepper, awaited, cause->stack))
		return CONTENTION_NONE;
	return traits->primitive ? CONTENTION_POOL : CONTENTION_LOCK;
}

static object_id connection_of(const struct stepper *stepper, const struct cause *cause)
{
	const struct object *object =
		catalog_object(stepper->graph->recording->catalog, cause->object);
	unsigned activity = stepper->graph->traits[cause->stack].kernel_activity;
	bool sends = activity & KERNEL_SENDS && !(activity & KERNEL_CONNECTS);

	return object->origin == ORIGIN_CONNECT && !sends ? cause->object : 0;
}

static struct activity activity_of_wait(const struct stepper *stepper, const struct wait *wait,
					struct interval during)
{
	struct activity activity = { .thread = wait->thread,
				     .comm = wait->waiter->comm,
				     .state = STATE_BLOCKED,
				     .cause = wait->waiter->cause,
				     .wait = wait,
				     .idle = stepper->idle[wait_number(stepper->graph, wait)] };
	enum reason reason = wait->waiter->cause.reason;

	activity.upstream = activity.idle ? 0 : connection_of(stepper, &wait->waiter->cause);
	if (!activity.upstream && !activity.idle &&
	    (reason == REASON_POLL || reason == REASON_SOCKET)) {
		const struct request_event *made =
			request_awaited(&stepper->requests, wait->thread, during);

		activity.upstream = made ? made->endpoint : 0;
	}
	return activity;
}

static void extend(struct stepper *stepper, struct chain *chain, const struct activity *next,
		   thread_index awaited)
{
	enum contention contention = contention_of(stepper, next, awaited);

	chain->paused |=
		next->state != STATE_RUNNABLE && stepper->graph->traits[next->cause.stack].paused;
	if (chain->contention) {
		/* Those ahead in the queue do not hold it yet. */
		if (contention != chain->contention && !activity_is_known(&chain->holder) &&
		    graph_place(stepper->graph, next->cause.stack) !=
			    graph_place(stepper->graph, chain->waiter.cause.stack))
			chain->holder = *next;
	} else if (contention || (!next->idle && !activity_is_known(&chain->waiter))) {
		chain->waiter = *next;
		chain->contention = contention;
	}
}

static struct chain chain_up_to(const struct stepper *stepper, uint32_t link)
{
	return link == NO_LINK ? (struct chain){ .waiter = NOBODY, .holder = NOBODY }
			       : stepper->chains.items[link];
}

static void add_mark(struct stepper *stepper, enum mark_kind kind, uint64_t start_ns, uint64_t ns,
		     struct mark mark)
{
	mark.interval = (struct interval){ start_ns, start_ns + ns };
	vec_push(&stepper->marks[kind].list, mark);
}

static int compare_marks(const void *left, const void *right)
{
	return COMPARE(((const struct mark *)left)->interval.from_ns,
		       ((const struct mark *)right)->interval.from_ns);
}

static void mark_jobs_ahead(struct stepper *stepper, const struct subject *subject,
			    const struct instance *instance)
{
	const struct path_link *links = stepper->path.links.items;

	for (uint32_t i = 0; i < stepper->path.links.count; i++) {
		if (!links[i].wait || stepper->chains.items[i].contention)
			continue;

		struct interval behind = time_behind_jobs(&stepper->requests, subject, instance,
							  &stepper->path, &links[i]);

		if (behind.to_ns)
			add_mark(stepper, MARK_BEHIND_JOB, behind.from_ns,
				 behind.to_ns - behind.from_ns, (struct mark){ 0 });
	}
	vec_sort(&stepper->marks[MARK_BEHIND_JOB].list, compare_marks);
}

static void follow_links(struct stepper *stepper, const struct subject *subject)
{
	bool runs_children = subject->kind == SUBJECT_COMMAND || subject->kind == SUBJECT_THREADS;

	stepper->chains.count = 0;
	vec_for_each(link, &stepper->path.links) {
		struct chain chain = chain_up_to(stepper, link->outer);

		if (link->wait) {
			struct activity next =
				activity_of_wait(stepper, link->wait,
						 (struct interval){ link->from_ns, link->to_ns });

			/* There, waiting for a child or a thread to end is no part of the cause. */
			next.idle |= runs_children &&
				     (next.cause.reason == REASON_CHILD ||
				      stepper->graph->traits[next.cause.stack].primitive ==
					      PRIMITIVE_JOIN);
			extend(stepper, &chain, &next, link->awaited);
		}
		vec_push(&stepper->chains, chain);
	}
}

/* An asynchronous client makes its calls from a thread of its own, which then is on the path. */
static thread_index client_thread_of(const struct stepper *stepper, const struct instance *served)
{
	for (size_t i = stepper->path.links.count; i-- > 0;) {
		thread_index thread = stepper->path.links.items[i].awaited;
		const struct lane *lane = graph_lane(stepper->graph, thread);

		if (!stepper->chains.items[i].contention && lane->requests.count &&
		    !map_get(&stepper->requests.servers, thread) &&
		    pid_of(stepper, thread) == pid_of(stepper, served->thread))
			return thread;
	}
	return NO_THREAD;
}

static void find_made(struct stepper *stepper, const struct instance *served)
{
	requests_made_for(&stepper->requests, served, served->thread, &stepper->made);

	thread_index client = stepper->made.count ? NO_THREAD : client_thread_of(stepper, served);

	stepper->has_client_thread = client != NO_THREAD;
	if (stepper->has_client_thread)
		requests_made_for(&stepper->requests, served, client, &stepper->made);
}

static void mark_requests(struct stepper *stepper, const struct instance *instance)
{
	const struct request_event *request = instance->request;

	stepper->made.count = 0;
	if (request->role == REQUEST_MADE) {
		vec_push(&stepper->made, request);
	} else {
		struct interval aside = request_put_aside(stepper->summary, instance);

		add_mark(stepper, MARK_ASIDE, aside.from_ns, aside.to_ns - aside.from_ns,
			 (struct mark){ 0 });
		find_made(stepper, instance);
		add_mark(stepper, MARK_QUEUE, 0,
			 request_queued_until_ns(&stepper->requests, instance, &stepper->made),
			 (struct mark){ 0 });
	}
	vec_for_each(each, &stepper->made) {
		const struct request_event *made = *each;

		add_mark(stepper, MARK_MADE, made->start_ns, made->duration_ns,
			 (struct mark){ .endpoint = made->endpoint });
		add_mark(stepper, MARK_UNANSWERED, made->start_ns,
			 made->first_answer_ns ?: made->duration_ns, (struct mark){ 0 });
	}
}

static void mark_instance(struct stepper *stepper, const struct subject *subject,
			  const struct instance *instance)
{
	for (size_t i = 0; i < MARK_KIND_COUNT; i++)
		stepper->marks[i].list.count = stepper->marks[i].next = 0;
	vec_for_each(pause, &stepper->graph->recording->pauses)
		if (interval_overlap(instance->interval, pause->start_ns, pause->duration_ns) &&
		    pid_of(stepper, pause->thread) == pid_of(stepper, instance->thread))
			add_mark(stepper, MARK_PAUSE, pause->start_ns, pause->duration_ns,
				 (struct mark){ .pause = pause });
	if (instance->request)
		mark_requests(stepper, instance);
	if (subject->kind == SUBJECT_SERVED)
		mark_jobs_ahead(stepper, subject, instance);
	if (!instance->request && subject->kind != SUBJECT_STALLS)
		return;
	vec_for_each(span, &graph_lane(stepper->graph, instance->thread)->spans) {
		uint64_t ns = totals_sum(&span->spent);

		if (span->source == SPAN_STALL &&
		    ns - span->spent.ns[STATE_RUNNABLE] >= STALL_OWN_NS &&
		    interval_overlap(instance->interval, span->start_ns, ns))
			add_mark(stepper, MARK_STALL, span->start_ns, ns, (struct mark){ 0 });
	}
}

/* The mark that holds at the start of *piece, or NULL. Cuts the piece where that changes. */
static const struct mark *mark_at(struct marks *marks, struct interval *piece)
{
	while (marks->next < marks->list.count &&
	       marks->list.items[marks->next].interval.to_ns <= piece->from_ns)
		marks->next++;
	if (marks->next == marks->list.count)
		return NULL;

	const struct mark *mark = &marks->list.items[marks->next];
	bool holds = mark->interval.from_ns <= piece->from_ns;

	piece->to_ns = MIN(piece->to_ns, holds ? mark->interval.to_ns : mark->interval.from_ns);
	return holds ? mark : NULL;
}

/* `sample` is the short wait that the step stands for, or NULL. */
static void take_end(struct stepper *stepper, struct step step, uint32_t link, object_id upstream,
		     const struct sample *sample)
{
	const struct stack_traits *traits = &stepper->graph->traits[step.end.cause.stack];
	thread_index waker = sample && sample->waker ? sample->waker - 1 : NO_THREAD;
	struct chain chain = chain_up_to(stepper, link);

	if (!step.ns)
		return;
	/* Until the answer, that thread's path leads to whoever else has a call for it. */
	if (upstream && stepper->has_client_thread && !chain.contention && !step.behind_job &&
	    activity_is_known(&chain.waiter) && !connection_of(stepper, &step.end.cause))
		step.end = chain.waiter;
	if (upstream && !step.end.upstream &&
	    pid_of(stepper, step.end.thread) == pid_of(stepper, step.instance->thread))
		step.end.upstream = upstream;
	extend(stepper, &chain, &step.end, waker);
	step.waiter = chain.waiter;
	step.holder = chain.holder;
	if (chain.contention && !activity_is_known(&step.holder) && waker != NO_THREAD)
		step.holder = (struct activity){ .thread = waker,
						 .state = STATE_ON_CPU,
						 .cause.stack = sample->waker_stack,
						 .released = true };
	step.contention = chain.contention;
	step.ends_in_server = map_get(&stepper->requests.servers, step.end.thread);
	step.paused = chain.paused || step.pause;
	step.queued = step.queued && (!step.end.idle || step.subject->requests->all_workers_busy);
	step.reclaiming = traits->kernel_activity & KERNEL_RECLAIMS;
	/* Rows from an index are filtered by the same code. */
	stepper->has_scanned |= traits->row_activity & ROWS_SCANNED;
	step.scans = stepper->has_scanned && traits->row_activity;
	if (!step.end.idle || step.end.upstream || step.contention)
		step.full_upstream = NULL;
	if (step.end.idle && !step.contention &&
	    task_steps_of_rest(&step, stepper->take, stepper->context))
		return;
	if (step.end.state == STATE_ON_CPU && !step.contention && !step.end.upstream)
		step.ns -= task_steps_of_running(&step, stepper->take, stepper->context);
	step.full_upstream = step.aside ? step.full_upstream : NULL;
	if (step.ns)
		stepper->take(stepper->context, &step);
}

/* Blocked time without a sample has no cause to show, so unless it is idle it goes to the others.
 */
static uint64_t weight_of(const struct stepper *stepper, const struct sample *sample,
			  enum state state, bool from_passes)
{
	if (sample->state != state)
		return 0;
	if (!sample->made_up)
		return sample->weight_ns;
	return from_passes && (state == STATE_RUNNABLE ||
			       sample_is_idle(stepper->summary->selection.idle, sample))
		       ? sample->weight_ns
		       : 0;
}

/* Shares out the time of one state among the segment's samples of it. */
static void take_sampled(struct stepper *stepper, struct step step,
			 const struct path_segment *segment, enum state state, object_id upstream)
{
	const struct lane *lane = graph_lane(stepper->graph, segment->thread);
	const struct sample *samples = lane->samples.items;
	size_t first = lane_sample_at(lane, segment->start_ns);
	size_t end = lane_sample_at(lane, segment->start_ns + segment->duration_ns);
	uint64_t ns = proportion(step.ns, segment->spent.ns[state], segment->duration_ns);
	bool from_passes = ns && state != STATE_ON_CPU && step.subject->is_from_passes;
	uint64_t all_ns = 0;

	for (size_t i = first; i < end; i++)
		all_ns += weight_of(stepper, &samples[i], state, from_passes);
	/* Passes are so few that a segment often has none. */
	while (from_passes && !all_ns && end - first < lane->samples.count) {
		all_ns += first ? weight_of(stepper, &samples[--first], state, true) : 0;
		all_ns += end < lane->samples.count
				  ? weight_of(stepper, &samples[end++], state, true)
				  : 0;
	}
	step.end = (struct activity){ .thread = segment->thread,
				      .comm = segment->comm,
				      .state = state };
	step.ns = all_ns || state == STATE_BLOCKED ? 0 : ns;
	take_end(stepper, step, segment->link, upstream, NULL);
	for (size_t i = first; i < end && all_ns; i++) {
		const struct sample *sample = &samples[i];

		if (!weight_of(stepper, sample, state, from_passes))
			continue;
		step.ns = proportion(ns, sample->weight_ns, all_ns);
		step.end.label = sample->label;
		step.end.cause = (struct cause){ .stack = sample->made_up ? 0 : sample->stack,
						 .object = sample->object,
						 .reason = sample->reason };
		step.end.idle = (state == STATE_BLOCKED || from_passes) &&
				sample_is_idle(stepper->summary->selection.idle, sample);
		step.end.upstream = step.end.idle ? 0 : connection_of(stepper, &step.end.cause);
		take_end(stepper, step, segment->link, upstream,
			 state == STATE_BLOCKED ? sample : NULL);
	}
}

static struct activity activity_of_segment(const struct stepper *stepper,
					   const struct path_segment *segment,
					   struct interval piece)
{
	if (segment->state == PATH_BLOCKED)
		return activity_of_wait(stepper, segment->wait, piece);

	struct activity activity = { .thread = segment->thread,
				     .comm = segment->comm,
				     .label = segment->sample ? segment->sample->label : 0,
				     .state = segment->state,
				     .wait = segment->wait };

	if (segment->wait)
		activity.cause = segment->wait->waiter->cause;
	activity.cause.stack = segment->stack;
	activity.cause.object = 0;
	activity.cause.reason = segment->reason;
	return activity;
}

static void take_segment(struct stepper *stepper, struct step step,
			 const struct path_segment *segment)
{
	uint64_t end_ns = segment->start_ns + segment->duration_ns;

	for (struct interval piece = { segment->start_ns, end_ns }; piece.from_ns < end_ns;
	     piece = (struct interval){ piece.to_ns, end_ns }) {
		const struct mark *marks[MARK_KIND_COUNT];

		for (size_t i = 0; i < MARK_KIND_COUNT; i++)
			marks[i] = mark_at(&stepper->marks[i], &piece);

		object_id upstream = marks[MARK_MADE] ? marks[MARK_MADE]->endpoint : 0;

		step.ns = piece.to_ns - piece.from_ns;
		step.pause = marks[MARK_PAUSE] ? marks[MARK_PAUSE]->pause : NULL;
		step.stalled = marks[MARK_STALL];
		step.queued = marks[MARK_QUEUE];
		step.aside = marks[MARK_ASIDE] && segment->thread == step.instance->thread;
		step.behind_job = marks[MARK_BEHIND_JOB];
		step.unanswered = marks[MARK_UNANSWERED];
		step.serial = step.subject->kind == SUBJECT_COMMAND &&
			      launched_is_serial_at(&stepper->summary->launch,
						    piece.from_ns + step.ns / 2);
		if (segment->state == PATH_MIXED) {
			for (enum state state = 0; state < STATE_COUNT; state++)
				take_sampled(stepper, step, segment, state, upstream);
		} else {
			step.end = activity_of_segment(stepper, segment, piece);
			take_end(stepper, step, segment->link, upstream, NULL);
		}
	}
}

void steps_each(struct stepper *stepper, const struct subject *subject,
		const struct instance *instance, step_taker *take, void *context)
{
	struct step step = { .summary = stepper->summary,
			     .subject = subject,
			     .instance = instance,
			     .full_upstream =
				     full_upstream_of(&stepper->requests, subject, instance) };

	stepper->take = take;
	stepper->context = context;
	critical_path_find(&stepper->path, stepper->graph, instance->thread,
			   instance->interval.from_ns, instance->interval.to_ns);
	stepper->has_scanned = stepper->has_client_thread = false;
	follow_links(stepper, subject);
	mark_instance(stepper, subject, instance);
	vec_for_each(segment, &stepper->path.segments)
		if (segment->state != PATH_BLOCKED || segment->wait)
			take_segment(stepper, step, segment);
}
