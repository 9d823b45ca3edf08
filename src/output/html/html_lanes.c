#include "output/html/html_lanes.h"

#include <sys/param.h>

#include "analysis/graph/path_tree.h"
#include "base/units.h"

enum {
	FLAG_BEGAN_BEFORE = 1,
	FLAG_UNFINISHED = 2,
	FLAG_RELEASED = 4,
};

#define FINEST_GRAIN_NS NS_PER_MS

struct packed_sample {
	uint64_t time_ns, weight_ns;
	uint32_t cause;
	uint8_t state;
};

/* One lane while it is packed. */
struct packer {
	const struct html_lanes *lanes;
	html_pack slices;
	size_t slice_count, stretch_count;
	uint64_t packed_until_ns;
	struct stretch pending;
	VEC(struct packed_sample) samples;
	struct map latest_samples; /* by cause and state; from 1 */
};

static void begin_slice(struct packer *packer, uint64_t start_ns, uint64_t length_ns)
{
	start_ns = MAX(start_ns, packer->packed_until_ns);
	pack_number(&packer->slices, start_ns - packer->packed_until_ns);
	packer->packed_until_ns = start_ns + length_ns;
	packer->slice_count++;
}

static void flush_stretch(struct packer *packer)
{
	const struct totals *totals = &packer->pending.totals;

	if (!totals_sum(totals))
		return;
	begin_slice(packer, packer->pending.start_ns, totals_sum(totals));
	pack_numbers(&packer->slices, totals->ns[STATE_RUNNABLE], totals->ns[STATE_BLOCKED], 0,
		     totals->ns[STATE_ON_CPU]);
	packer->stretch_count++;
	packer->pending = (struct stretch){ 0 };
}

static void add_stretch(struct packer *packer, uint64_t start_ns, const struct totals *totals)
{
	struct stretch *pending = &packer->pending;
	uint64_t length_ns = totals_sum(&pending->totals);

	if (!length_ns || pending->start_ns + length_ns != start_ns ||
	    length_ns + totals_sum(totals) > packer->lanes->stretch_grain_ns) {
		flush_stretch(packer);
		pending->start_ns = start_ns;
	}
	totals_add(&pending->totals, totals);
}

static void add_sample(struct packer *packer, struct packed_sample sample)
{
	uint64_t key = (uint64_t)sample.cause * STATE_COUNT + sample.state;
	size_t latest = map_get(&packer->latest_samples, key);

	if (!sample.weight_ns)
		return;
	if (latest && packer->samples.count) {
		struct packed_sample *earlier = &packer->samples.items[latest - 1];

		if (sample.time_ns >= earlier->time_ns &&
		    sample.time_ns - earlier->time_ns <= packer->lanes->sample_grain_ns) {
			earlier->weight_ns += sample.weight_ns;
			return;
		}
	}
	vec_push(&packer->samples, sample);
	map_put(&packer->latest_samples, key, packer->samples.count);
}

static uint32_t cause_of_wait(const struct html_lanes *lanes, const struct wait *wait)
{
	struct html_cause cause = html_cause_of_wait(lanes->graph, wait);

	cause.idle = idle_rule_verdicts(lanes->idle)[wait_number(lanes->graph, wait)];
	return html_cause_number(lanes->tables, wait->thread, cause);
}

static uint32_t cause_of_sample(const struct html_lanes *lanes, const struct sample *sample)
{
	struct html_cause cause = html_cause_of_time(lanes->graph, sample->state, sample->stack,
						     sample->object, sample->reason);

	cause.comm = sample->comm;
	cause.label = sample->label;
	cause.idle = sample_is_idle(lanes->idle, sample);
	return html_cause_number(lanes->tables, sample->thread, cause);
}

/* Its time goes to the stretch around it, and its stack to that stretch's samples. */
static void merge_wait(struct packer *packer, const struct wait *wait)
{
	struct totals totals = {
		.ns = { [STATE_RUNNABLE] = wait->runnable_ns, [STATE_BLOCKED] = wait->blocked_ns }
	};
	uint32_t cause = cause_of_wait(packer->lanes, wait);

	add_stretch(packer, wait->start_ns, &totals);
	for (int state = 0; state < STATE_COUNT; state++)
		add_sample(packer, (struct packed_sample){ .time_ns = wait->start_ns,
							   .weight_ns = totals.ns[state],
							   .cause = cause,
							   .state = state });
}

static void add_wait(struct packer *packer, const struct wait *wait)
{
	const struct html_lanes *lanes = packer->lanes;
	uint32_t fate = lanes->plan->fates[wait_number(lanes->graph, wait)];
	const struct wait_cpu *cpu = timeline_wait_cpu(lanes->graph->timeline, wait);
	struct waker holder = { .task = cpu->holder,
				.kind = cpu->holder.comm ? WAKER_THREAD : WAKER_UNKNOWN };

	if (wait->other_name)
		return;
	if (fate == FATE_MERGED) {
		merge_wait(packer, wait);
		return;
	}

	const struct wait *first = html_first_part(lanes->graph, wait);
	bool released = wait->waker->kind == WAKER_THREAD &&
			wait_ending_of(lanes->graph, wait) == ENDING_RELEASE;

	flush_stretch(packer);
	begin_slice(packer, wait->start_ns, wait_length_ns(wait));
	pack_numbers(&packer->slices, wait->runnable_ns, wait->blocked_ns,
		     cause_of_wait(lanes, wait), wait->start_ns - first->start_ns,
		     first->began_before * FLAG_BEGAN_BEFORE | wait->unfinished * FLAG_UNFINISHED |
			     released * FLAG_RELEASED,
		     cpu->number, html_agent_number(lanes->tables, wait->waker),
		     html_agent_number(lanes->tables, &holder),
		     html_lane_number(wait->waiter->lock_owner), fate);
}

static void add_lane(struct packer *packer, const struct lane *lane)
{
	size_t next_wait = 0;

	lane_for_each_stretch(stretch, lane) {
		for (; next_wait < lane->waits.count &&
		       lane->waits.items[next_wait].start_ns < stretch->start_ns;
		     next_wait++)
			add_wait(packer, &lane->waits.items[next_wait]);
		if (!stretch->other_name)
			add_stretch(packer, stretch->start_ns, &stretch->totals);
	}
	for (; next_wait < lane->waits.count; next_wait++)
		add_wait(packer, &lane->waits.items[next_wait]);
	flush_stretch(packer);

	vec_for_each(sample, &lane->samples)
		if (!sample->other_name)
			add_sample(packer, (struct packed_sample){
						   .time_ns = sample->time_ns,
						   .weight_ns = sample->weight_ns,
						   .cause = cause_of_sample(packer->lanes, sample),
						   .state = sample->state });
}

static int compare_samples(const void *left, const void *right)
{
	const struct packed_sample *a = left, *b = right;

	return COMPARE(a->time_ns, b->time_ns)
		       ?: COMPARE(a->cause, b->cause) ?: COMPARE(a->state, b->state);
}

static void pack_samples(struct packer *packer, html_pack *pack)
{
	const struct recording *recording = packer->lanes->graph->recording;
	uint64_t now_ns = recording->start_ns;

	vec_sort(&packer->samples, compare_samples);
	pack_number(pack, packer->samples.count);
	vec_for_each(sample, &packer->samples) {
		uint64_t time_ns = MAX(MIN(sample->time_ns, recording->end_ns), now_ns);

		pack_numbers(pack, time_ns - now_ns, sample->weight_ns, sample->state,
			     sample->cause);
		now_ns = time_ns;
	}
}

struct event_counts {
	size_t stretches, samples;
};

static void pack_lane(const struct html_lanes *lanes, thread_index thread, html_pack *pack,
		      struct event_counts *counts)
{
	const struct recording *recording = lanes->graph->recording;
	struct packer packer = { .lanes = lanes, .packed_until_ns = recording->start_ns };

	if (recording->threads.items[thread].selected)
		add_lane(&packer, graph_lane(lanes->graph, thread));
	pack_number(pack, packer.slice_count);
	pack_append(pack, &packer.slices);
	pack_samples(&packer, pack);
	counts->stretches += packer.stretch_count;
	counts->samples += packer.samples.count;
	vec_deinit(&packer.slices);
	vec_deinit(&packer.samples);
	map_deinit(&packer.latest_samples);
}

/* Returns whether it grew. */
static bool coarsen(uint64_t *grain_ns, uint64_t duration_ns)
{
	if (*grain_ns >= duration_ns)
		return false;
	*grain_ns = MIN(MAX(FINEST_GRAIN_NS, 2 * *grain_ns), duration_ns);
	return true;
}

void html_lanes_pack(struct html_lanes *lanes, size_t most_events, html_pack *pack)
{
	const struct recording *recording = lanes->graph->recording;
	uint64_t duration_ns = recording->end_ns - recording->start_ns;
	/* No grain can merge the stretches that lie between two waits. */
	size_t most_stretches = most_events + lanes->plan->wait_count - lanes->plan->merged_count;
	size_t size_before = pack->count, thread_count = graph_thread_count(lanes->graph);

	lanes->stretch_grain_ns = lanes->sample_grain_ns =
		lanes->plan->merged_count ? FINEST_GRAIN_NS : 0;
	for (bool again = true; again;) {
		struct event_counts counts = { 0 };

		again = false;
		pack->count = size_before;
		for (thread_index thread = 0; thread < thread_count && !again; thread++) {
			pack_lane(lanes, thread, pack, &counts);
			if (counts.stretches > most_stretches)
				again |= coarsen(&lanes->stretch_grain_ns, duration_ns);
			if (counts.samples > most_events)
				again |= coarsen(&lanes->sample_grain_ns, duration_ns);
		}
	}
}
