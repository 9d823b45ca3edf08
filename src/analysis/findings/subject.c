#include "analysis/findings/subject.h"

enum {
	/* An instance stands for at most this fraction of the count, and of the time. */
	STRATA = 200,
	/* So that a few paths through long recordings are a fair sample of them. */
	THREAD_PIECES = 64,
};

static void add_instance(struct subject *subject, const struct recording *recording,
			 struct instance instance, uint64_t start_ns)
{
	instance.interval = (struct interval){ MAX(start_ns, recording->start_ns),
					       MIN(start_ns + instance.ns, recording->end_ns) };
	if (instance.thread != NO_THREAD && instance.interval.from_ns < instance.interval.to_ns &&
	    instance.weight > 0)
		vec_push(&subject->instances, instance);
}

static int compare_instances(const void *left, const void *right)
{
	const struct instance *a = left, *b = right;

	return COMPARE(a->ns, b->ns) ?: COMPARE(b->interval.from_ns, a->interval.from_ns) ?:
	       COMPARE(b->thread, a->thread);
}

/* Keeps the middle one of each run of neighbours, with the weight that gives it their time. */
static void thin_out(struct subject *subject)
{
	struct instance *all = subject->instances.items;
	double count = 0, ns = 0, run_count = 0, run_ns = 0;
	size_t kept = 0, first = 0;

	vec_for_each(instance, &subject->instances) {
		count += instance->weight;
		ns += instance->weight * (double)instance->ns;
	}
	for (size_t i = 0; i < subject->instances.count; i++) {
		run_count += all[i].weight;
		run_ns += all[i].weight * (double)all[i].ns;
		/* The longest stands alone. */
		if (run_count < count / STRATA && run_ns < ns / STRATA &&
		    i + 2 < subject->instances.count && all[i + 1].ns < 2 * all[first].ns)
			continue;
		all[kept] = all[(first + i) / 2];
		all[kept].weight = run_ns / (double)all[kept].ns;
		kept++;
		first = i + 1;
		run_count = run_ns = 0;
	}
	subject->instances.count = kept;
}

static void add_subject(subject_vec *subjects, struct subject subject)
{
	if (!subject.instances.count)
		return;
	vec_sort(&subject.instances, compare_instances);
	subject.count = subject.count ?: subject.instances.count;
	subject.max_ns =
		MAX(subject.max_ns, subject.instances.items[subject.instances.count - 1].ns);
	thin_out(&subject);
	vec_push(subjects, subject);
}

static bool should_be_short(const struct wait_graph *graph, const struct wait *wait)
{
	return wait_is_for_lock(graph, wait) || reason_is_disk(wait->waiter->cause.reason) ||
	       wait->waiter->cause.reason == REASON_STOPPED ||
	       wait->waiter->cause.sleep_kind == SLEEP_UNINTERRUPTIBLE ||
	       graph->traits[wait->waiter->cause.stack].kernel_activity & KERNEL_SENDS;
}

static void add_hang(struct subject *subject, const struct summary *summary,
		     const struct wait *wait)
{
	const struct wait_graph *graph = summary->graph;
	const struct wait *first = wait_first_part(graph, wait);
	bool open = wait->unfinished && wait->waker->kind == WAKER_UNKNOWN;
	uint64_t ns = wait_over_ns(wait) - first->start_ns;

	if (wait->blocked_ns && (open || first->began_before) && should_be_short(graph, wait) &&
	    !idle_rule_verdicts(summary->selection.idle)[wait_number(graph, wait)] &&
	    ns >= (open && first->began_before ? OLD_HANG_NS : HANG_NS))
		add_instance(
			subject, graph->recording,
			(struct instance){
				.thread = wait->thread, .ns = ns, .weight = 1, .unfinished = open },
			first->start_ns);
}

/* One from before the recording counts even if it ends, since its request was never seen. */
static void add_hangs(subject_vec *subjects, const struct summary *summary)
{
	struct subject subject = { .kind = SUBJECT_HANG };

	vec_for_each(thread, &summary->threads) {
		const struct lane *lane = graph_lane(summary->graph, *thread);

		if (!lane->waits.count)
			continue;

		const struct wait *first = wait_last_part(summary->graph, lane->waits.items);
		const struct wait *last = &lane->waits.items[lane->waits.count - 1];

		add_hang(&subject, summary, first);
		if (last != first)
			add_hang(&subject, summary, last);
	}
	add_subject(subjects, subject);
}

/* An open one that has lasted less than `least_ns` would only blur the figures. */
static void add_request_list(struct subject *subject, const struct summary *summary,
			     const request_vec *requests, uint64_t least_ns)
{
	vec_for_each(each, requests) {
		const struct request_event *request = *each;
		thread_index thread = request_thread(request);

		/* One that nobody has read waits for the workers, and any of them will do. */
		if (thread == NO_THREAD && subject->instances.count)
			thread = subject->instances.items[0].thread;
		if (request->duration_ns >= least_ns && thread != NO_THREAD &&
		    selection_has_thread(&summary->selection, thread))
			add_instance(subject, summary->graph->recording,
				     (struct instance){ .thread = thread,
							.ns = request->duration_ns,
							.weight = request->weight,
							.request = request,
							.unfinished = request->outcome !=
								      REQUEST_ANSWERED },
				     request->start_ns);
	}
}

static void add_requests(subject_vec *subjects, const struct summary *summary,
			 enum request_role role)
{
	vec_for_each(stats, &summary->requests.list) {
		if (stats->role != role)
			continue;

		struct subject subject = { .kind = role == REQUEST_SERVED ? SUBJECT_SERVED
									  : SUBJECT_MADE,
					   .requests = stats,
					   .count = stats->count + stats->open_count,
					   .p50_ns = stats->p50_ns,
					   .p99_ns = stats->p99_ns,
					   .max_ns = stats->max_ns };

		add_request_list(&subject, summary, &stats->answered, 0);
		add_request_list(&subject, summary, &stats->open, stats->p99_ns);
		add_request_list(&subject, summary, &stats->abandoned, stats->p99_ns);
		add_subject(subjects, subject);
	}
}

static void add_span(struct subject *subject, const struct summary *summary,
		     const struct span *span)
{
	add_instance(subject, summary->graph->recording,
		     (struct instance){ .thread = span->thread,
					.ns = totals_sum(&span->spent),
					.weight = 1,
					.unfinished = span->unfinished },
		     span->start_ns);
}

static void add_stalls(subject_vec *subjects, const struct summary *summary)
{
	struct subject subject = { .kind = SUBJECT_STALLS };

	vec_for_each(loop, &summary->stalls.list)
		vec_for_each(stall, &loop->stalls)
			add_span(&subject, summary, *stall);
	add_subject(subjects, subject);
}

static void add_calls(subject_vec *subjects, const struct summary *summary)
{
	vec_for_each(stats, &summary->spans.list) {
		struct subject subject = { .kind = SUBJECT_SPAN,
					   .name = stats->name,
					   .p50_ns = stats->p50_ns,
					   .p99_ns = stats->p99_ns };

		vec_for_each(call, &stats->calls)
			add_span(&subject, summary, *call);
		add_subject(subjects, subject);
	}
}

static void add_command(subject_vec *subjects, const struct summary *summary)
{
	const struct launched *launch = &summary->launch;
	struct subject subject = { .kind = SUBJECT_COMMAND,
				   .p50_ns = launch->interval.to_ns - launch->interval.from_ns };

	add_instance(
		&subject, summary->graph->recording,
		(struct instance){ .thread = launch->thread, .ns = subject.p50_ns, .weight = 1 },
		launch->interval.from_ns);
	add_subject(subjects, subject);
}

/* Picks pieces of time with a probability in proportion to their length. */
struct picker {
	struct subject *subject;
	const struct recording *recording;
	uint64_t step_ns, passed_ns;
};

static void pick_from(struct picker *picker, thread_index thread, uint64_t from_ns, uint64_t to_ns)
{
	uint64_t longest_ns =
		(picker->recording->end_ns - picker->recording->start_ns) / THREAD_PIECES + 1;

	for (uint64_t ns; from_ns < to_ns; from_ns += ns) {
		ns = MIN(to_ns - from_ns, longest_ns);
		if (ns < picker->step_ns) {
			picker->passed_ns += ns;
			if (picker->passed_ns < picker->step_ns)
				continue;
			picker->passed_ns -= picker->step_ns;
		}
		add_instance(picker->subject, picker->recording,
			     (struct instance){ .thread = thread,
						.ns = ns,
						.weight = MAX(ratio_of(picker->step_ns, ns), 1) },
			     from_ns);
	}
}

static void pick_from_thread(struct picker *picker, const struct summary *summary,
			     thread_index thread)
{
	const struct thread *about = &picker->recording->threads.items[thread];
	const bool *idle = idle_rule_verdicts(summary->selection.idle);
	struct interval life = { about->first_ns, about->last_ns };

	if (totals_sum(&about->other_names))
		life = lane_under_selected_names(graph_lane(summary->graph, thread), life);

	uint64_t from_ns = life.from_ns;

	vec_for_each(wait, &graph_lane(summary->graph, thread)->waits) {
		if (!wait->other_name && !idle[wait_number(summary->graph, wait)])
			continue;
		pick_from(picker, thread, from_ns, MIN(wait->start_ns, life.to_ns));
		from_ns = MAX(from_ns, wait_over_ns(wait));
	}
	pick_from(picker, thread, from_ns, life.to_ns);
}

struct subject subject_of_threads(const struct summary *summary)
{
	const struct recording *recording = summary->graph->recording;
	CLEANUP(map_deinit) struct map servers = { 0 };
	struct subject subject = { .kind = SUBJECT_THREADS,
				   .is_from_passes = recording->sample_only_ns };
	struct picker picker = { .subject = &subject,
				 .recording = recording,
				 .step_ns = summary_active_ns(summary) / STRATA / 2 };

	if (summary_serves(summary)) {
		vec_for_each(request, &summary->graph->timeline->requests)
			if (request->role == REQUEST_SERVED)
				map_put(&servers, request_thread(request), 1);
	}
	vec_for_each(thread, &summary->threads)
		if (!servers.count || map_get(&servers, *thread))
			pick_from_thread(&picker, summary, *thread);
	vec_sort(&subject.instances, compare_instances);
	return subject;
}

subject_vec subjects_of(const struct summary *summary)
{
	/* Without wakers, a command's path would end where it waits for its own threads. */
	bool has_paths = !summary->graph->recording->sample_only_ns || summary->threads.count == 1;
	bool launched = summary->launch.thread != NO_THREAD && has_paths &&
			!filter_names_threads(summary->selection.filter);
	subject_vec subjects = { 0 };

	add_hangs(&subjects, summary);
	add_requests(&subjects, summary, REQUEST_SERVED);
	add_stalls(&subjects, summary);
	add_calls(&subjects, summary);
	if (launched)
		add_command(&subjects, summary);
	/* Requests say nothing of the time under --sample-only that led up to a trigger. */
	if (launched || summary->spans.list.count ||
	    (summary_serves(summary) && !summary->graph->recording->sample_only_ns))
		return subjects;
	if (!summary_serves(summary))
		add_requests(&subjects, summary, REQUEST_MADE);

	struct subject threads = subject_of_threads(summary);

	if (threads.instances.count)
		vec_push(&subjects, threads);
	return subjects;
}

void subject_deinit(struct subject *subject)
{
	vec_deinit(&subject->instances);
}
