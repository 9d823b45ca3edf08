#include "output/html/html_requests.h"

#include "analysis/findings/request_index.h"
#include "output/html/html_plan.h"
#include "output/words/writers.h"
#include "store/latency.h"

enum {
	MOST_ENDPOINTS = 50,
	WAITS_A_REQUEST = 5, /* of the most that the page may hold */
	FEWEST_REQUESTS = 100,
	MOST_TYPICAL = 500,
	MOST_STEPS = 400,
	/* Each path passes over all pauses and all spans of its thread; so many cost a step. */
	MARKS_A_STEP = 32,
};

/* The steps that are alike in all but their thread. Texts and causes are the page's numbers. */
struct step_sum {
	uint32_t spent, cause, waiter, holder;
	thread_index thread;
	uint8_t state;
	double ns;
};

struct request_packer {
	struct html_requests *requests;
	const struct wait_graph *graph;
	struct stepper *stepper;
	struct critical_path path;
	/* Of the endpoint at hand. */
	struct subject subject;
	size_t most_requests, most_bytes, most_work, bytes, work;
	/* Of the path at hand. */
	VEC(struct step_sum) sums;
	struct key_index index;
	double scale;
};

static uint32_t cause_of_activity(struct html_tables *tables, const struct activity *activity)
{
	const struct cause *own = &activity->cause;
	struct html_cause cause = html_cause_of_time(tables->graph, activity->state, own->stack,
						     own->object, own->reason);
	string_id name = activity_name(tables->graph, activity);

	cause.comm = activity->comm ?: name;
	cause.label = name == cause.comm ? 0 : name;
	cause.task_kind = activity->tasks ? activity->tasks->waits.task_kind : TASK_THREAD;
	if (activity->wait && activity->state == STATE_BLOCKED)
		cause.lock = wait_is_for_lock(tables->graph, activity->wait);
	return html_cause_number(tables, activity->thread, cause);
}

static const char *word_spent(struct html_tables *tables, const struct step *step)
{
	enum delay_kind kind = delay_kind_of(step);
	struct catalog *catalog = tables->graph->recording->catalog;

	if (kind != DELAY_UPSTREAM)
		return delay_words[kind == DELAY_KIND_COUNT ? DELAY_WAIT : kind].spent;

	AUTO_FREE char *upstream = upstream_name(catalog, step->end.upstream);
	AUTO_FREE char *text = xasprintf("waiting for %s", upstream);

	return labels_text(tables->labels, catalog_add_string(catalog, text));
}

static void add_step(void *context, const struct step *step)
{
	struct request_packer *packer = context;
	struct html_tables *tables = packer->requests->tables;
	bool leaves = step->waiter.thread != NO_THREAD && step->waiter.thread != step->end.thread;
	struct step_sum new = {
		.spent = html_text_number(tables, word_spent(tables, step)),
		.cause = cause_of_activity(tables, &step->end),
		.waiter = leaves ? cause_of_activity(tables, &step->waiter) : 0,
		.holder = step->holder.tasks ? cause_of_activity(tables, &step->holder) : 0,
		.thread = step->end.thread,
		.state = step->end.state,
	};
	struct step_sum *sum =
		keyed_item(&packer->sums, &packer->index, key_of_two(new.cause, new.waiter),
			   hash_mix(key_of_two(new.spent, new.holder), new.state));

	if (!sum->cause)
		*sum = new;
	sum->ns += packer->scale * (double)step->ns;
	packer->work++;
}

static struct interval inside_of(const struct recording *recording,
				 const struct request_event *request)
{
	uint64_t from_ns = MAX(request->start_ns, recording->start_ns);
	uint64_t to_ns = MIN(request->start_ns + request->duration_ns, recording->end_ns);

	return (struct interval){ .from_ns = from_ns, .to_ns = MAX(to_ns, from_ns) };
}

/* They count `scale` times. */
static void add_steps(struct request_packer *packer, const struct request_event *request,
		      double scale)
{
	const struct instance instance = {
		.thread = request_thread(request),
		.interval = inside_of(packer->graph->recording, request),
		.ns = request->duration_ns,
		.weight = request->weight,
		.request = request,
		.unfinished = request->outcome != REQUEST_ANSWERED,
	};

	packer->scale = scale;
	packer->work += (packer->graph->recording->pauses.count +
			 graph_lane(packer->graph, instance.thread)->spans.count) /
			MARKS_A_STEP;
	steps_each(packer->stepper, &packer->subject, &instance, add_step, packer);
}

static int compare_sums(const void *left, const void *right)
{
	const struct step_sum *a = left, *b = right;

	return COMPARE(b->ns, a->ns) ?: COMPARE(a->cause, b->cause) ?: COMPARE(a->spent, b->spent);
}

/* Empties the sums. */
static void pack_sums(struct request_packer *packer, html_pack *pack)
{
	size_t count = MIN(packer->sums.count, MOST_STEPS);
	uint64_t explained_ns = 0;

	vec_sort(&packer->sums, compare_sums);
	vec_for_each(sum, &packer->sums)
		explained_ns += (uint64_t)sum->ns;
	pack_numbers(pack, explained_ns, count);
	for (size_t i = 0; i < count; i++) {
		const struct step_sum *sum = &packer->sums.items[i];

		pack_numbers(pack, sum->spent, (uint64_t)sum->ns, sum->state,
			     html_lane_number(sum->thread), sum->cause, sum->waiter, sum->holder);
	}
	packer->sums.count = 0;
	key_index_deinit(&packer->index);
	packer->index = (struct key_index){ 0 };
}

/* A fast request has too few samples to show what it does, so a typical one is a mean of many. */
static void pack_typical(struct request_packer *packer, const request_vec *typical, html_pack *pack)
{
	size_t stride = typical->count / MOST_TYPICAL + 1;
	request_vec taken = { 0 };
	double weight = 0, ns = 0;

	for (size_t i = stride / 2; i < typical->count; i += stride) {
		const struct request_event *request = typical->items[i];

		if (request_thread(request) == NO_THREAD || !request->weight)
			continue;
		vec_push(&taken, request);
		weight += request->weight;
		ns += (double)request->weight * (double)request->duration_ns;
	}
	vec_for_each(request, &taken)
		add_steps(packer, *request, (*request)->weight / weight);
	pack_numbers(pack, taken.count, rounded(ns / MAX(weight, 1)));
	pack_sums(packer, pack);
	vec_deinit(&taken);
}

/* Returns whether there was room for it. */
static bool pack_path(struct request_packer *packer, const struct request_event *request,
		      html_pack *pack)
{
	struct interval inside = inside_of(packer->graph->recording, request);
	size_t size_before = pack->count;

	if (packer->bytes > packer->most_bytes || packer->work > packer->most_work)
		return false;
	critical_path_find(&packer->path, packer->graph, request_thread(request), inside.from_ns,
			   inside.to_ns);
	packer->work += packer->path.segments.count;
	pack_number(pack, true);
	html_pack_stays(&packer->path, pack);
	if (pack->count - size_before > MOST_BYTES_A_PATH) {
		pack->count = size_before;
		return false;
	}
	add_steps(packer, request, 1);
	pack_sums(packer, pack);
	packer->bytes += pack->count - size_before;
	return true;
}

static void pack_request(struct request_packer *packer, const struct request_event *request,
			 html_pack *pack)
{
	const struct recording *recording = packer->graph->recording;
	struct html_tables *tables = packer->requests->tables;
	struct interval inside = inside_of(recording, request);
	thread_index thread = request_thread(request);

	pack_numbers(pack, inside.from_ns - recording->start_ns, inside.to_ns - inside.from_ns,
		     request->duration_ns, request->queue_ns, request->weight, request->outcome,
		     html_lane_number(thread),
		     html_text_number(tables, labels_object(tables->labels, request->socket)));
	if (thread != NO_THREAD && pack_path(packer, request, pack))
		return;
	pack_number(pack, false);
	packer->requests->pathless_count += thread != NO_THREAD;
}

static int compare_slowest_first(const void *left, const void *right)
{
	const struct request_event *a = *(const struct request_event *const *)left;
	const struct request_event *b = *(const struct request_event *const *)right;

	return COMPARE(b->duration_ns, a->duration_ns) ?: COMPARE(a->start_ns, b->start_ns);
}

/* Half of the room is for the slowest, and half for an even pick of the others. */
static void pack_endpoint(struct request_packer *packer, const struct request_stats *stats,
			  html_pack *pack)
{
	const request_vec *lists[] = { &stats->answered, &stats->open, &stats->abandoned };
	request_vec all = { 0 };
	size_t slowest = packer->most_requests / 2;

	for (size_t i = 0; i < ARRAY_SIZE(lists); i++)
		vec_for_each(request, lists[i])
			vec_push(&all, *request);
	vec_sort(&all, compare_slowest_first);

	size_t count = MIN(all.count, packer->most_requests);

	packer->subject = (struct subject){
		.kind = stats->role == REQUEST_SERVED ? SUBJECT_SERVED : SUBJECT_MADE,
		.requests = stats,
	};
	pack_typical(packer, &stats->typical, pack);
	packer->bytes = packer->work = 0;
	pack_number(pack, count);
	for (size_t i = 0; i < count; i++) {
		size_t at = i < slowest ? i
					: slowest + proportion(all.count - slowest, i - slowest,
							       count - slowest);

		pack_request(packer, all.items[at], pack);
	}
	packer->requests->undrawn_count += all.count - count;
	vec_deinit(&all);
}

void html_requests_pack(struct html_requests *requests, size_t most_waits, html_pack *pack)
{
	const struct summary *summary = requests->summary;
	size_t count = MIN(summary->requests.list.count, MOST_ENDPOINTS);

	requests->endpoint_count = count;
	if (!count)
		return;

	struct request_packer packer = {
		.requests = requests,
		.graph = summary->graph,
		.stepper = stepper_create(summary),
		.most_requests = MAX(most_waits / WAITS_A_REQUEST / count, FEWEST_REQUESTS),
		.most_bytes = most_waits * PATH_BYTES_A_WAIT / count,
		.most_work = MOST_SEGMENTS_WALKED / count,
	};

	for (size_t i = 0; i < count; i++)
		pack_endpoint(&packer, &summary->requests.list.items[i], pack);
	stepper_destroy(packer.stepper);
	critical_path_deinit(&packer.path);
	vec_deinit(&packer.sums);
}

static void put_buckets(struct json *json, const struct request_stats *stats)
{
	const struct endpoint_totals *totals = stats->totals;

	json_begin_array(json, "buckets");
	for (size_t i = 0; stats->has_turns && i < totals->latencies.count; i++) {
		if (!totals->latencies.items[i])
			continue;
		json_begin_array(json, NULL);
		json_uint(json, NULL, latency_floor_ns(totals->first_bucket + i));
		json_uint(json, NULL, latency_floor_ns(totals->first_bucket + i + 1));
		json_uint(json, NULL, totals->latencies.items[i]);
		json_end_array(json);
	}
	json_end_array(json);
}

void html_requests_put_endpoints(const struct html_requests *requests, struct json *json)
{
	json_begin_array(json, "endpoints");
	for (size_t i = 0; i < requests->endpoint_count; i++) {
		const struct request_stats *stats = &requests->summary->requests.list.items[i];

		json_begin_object(json, NULL);
		json_string(json, "name", labels_object(requests->tables->labels, stats->endpoint));
		json_string(json, "role", request_role_name(stats->role));
		json_bool(json, "hasTurns", stats->has_turns);
		json_uint(json, "count", stats->count);
		json_uint(json, "p50Ns", stats->p50_ns);
		json_uint(json, "p99Ns", stats->p99_ns);
		json_uint(json, "maxNs", stats->max_ns);
		json_uint(json, "open", stats->open_count);
		json_uint(json, "abandoned", stats->totals->counts.abandoned);
		put_buckets(json, stats);
		json_end_object(json);
	}
	json_end_array(json);
}
