#include "analysis/findings/delay.h"

/* Nobody minds less than this in a command, or in a whole recording. */
#define NOTICEABLE_NS (100 * NS_PER_MS)
/* A single slow moment is a problem from this length on. A shorter one has to come again. */
#define OUTLIER_NS (250 * NS_PER_MS)

enum {
	TYPICAL_DIVISOR = 3, /* of the median, or of a command's duration */
	SLOW_FACTOR = 3,     /* times the median */
	EPISODES = 3,
	TAIL_OF_RECORDING_DIVISOR = 20,
	TAIL_OF_ALL_DIVISOR = 10,
	HANG_DIVISOR = 10,
	THREAD_TIME_DIVISOR = 5, /* of the time that is not idle, and of the recording */
	/* Whoever names a function cares for shorter times than a request's client does. */
	SPAN_DIVISOR = 4,
};

struct weighted {
	uint64_t ns;
	double weight;
};

static int compare_weighted(const void *left, const void *right)
{
	return COMPARE(((const struct weighted *)left)->ns, ((const struct weighted *)right)->ns);
}

/* Of the instances' lengths, each less its saving if there are any. */
static uint64_t percentile_ns(const struct subject *subject, const uint64_t *savings_ns,
			      unsigned percent)
{
	size_t count = subject->instances.count, at = 0;
	AUTO_FREE struct weighted *all = xcalloc(count, sizeof(*all));
	double left = 0;

	for (size_t i = 0; i < count; i++) {
		const struct instance *instance = &subject->instances.items[i];

		all[i].ns = instance->ns - MIN(instance->ns, savings_ns ? savings_ns[i] : 0);
		all[i].weight = instance->weight;
		left += instance->weight * percent / 100;
	}
	qsort(all, count, sizeof(*all), compare_weighted);
	for (; at < count - 1 && left > all[at].weight; at++)
		left -= all[at].weight;
	return all[at].ns;
}

/* The instances are a sample, so they give the proportion and the exact figure the size. */
static struct gain gain_at(const struct subject *subject, unsigned percent,
			   const uint64_t *savings_ns)
{
	uint64_t sampled_ns = percentile_ns(subject, NULL, percent);
	uint64_t now_ns = (percent == 50 ? subject->p50_ns : subject->p99_ns) ?: sampled_ns;

	return (struct gain){
		.measure = subject->kind == SUBJECT_COMMAND ? "duration"
			   : percent == 50                  ? "p50"
							    : "p99",
		.now_ns = now_ns,
		.without_ns =
			proportion(now_ns, percentile_ns(subject, savings_ns, percent), sampled_ns),
	};
}

static uint64_t least_ns(const struct delay *delay, uint32_t ms)
{
	return ms * NS_PER_MS / (delay->subject->kind == SUBJECT_SPAN ? SPAN_DIVISOR : 1);
}

bool delay_concerns(const struct delay *delay, size_t instance)
{
	return delay->verdict != VERDICT_TAIL ||
	       (delay->instance_ns[instance] >= least_ns(delay, delay_kinds[delay->kind].slow_ms) &&
		delay->subject->instances.items[instance].ns / SLOW_FACTOR >=
			delay->subject->p50_ns);
}

static void set_verdict(struct delay *delay, enum delay_verdict verdict)
{
	double count = 0, ns = 0, whole_ns = 0;

	delay->verdict = verdict;
	delay->max_ns = 0;
	for (size_t i = 0; i < delay->subject->instances.count; i++) {
		const struct instance *instance = &delay->subject->instances.items[i];

		if (!delay_concerns(delay, i))
			continue;
		count += instance->weight;
		ns += instance->weight * (double)delay->instance_ns[i];
		whole_ns += instance->weight * (double)instance->ns;
		delay->max_ns = MAX(delay->max_ns, instance->ns);
	}
	delay->count = rounded(count);
	delay->ns = rounded(ns);
	delay->whole_ns = rounded(MAX(whole_ns - delay->idle_ns, ns));
}

/* Whether the slow instances fall at several separate times, or one of them is very slow. */
static bool is_more_than_a_hiccup(const struct delay *delay)
{
	struct interval episodes[EPISODES];
	size_t count = 0;

	for (size_t i = 0; i < delay->subject->instances.count && count < EPISODES; i++) {
		struct interval next = delay->subject->instances.items[i].interval;
		bool apart = true;

		if (!delay_concerns(delay, i))
			continue;
		if (delay->instance_ns[i] >= least_ns(delay, OUTLIER_NS / NS_PER_MS))
			return true;
		for (size_t known = 0; known < count; known++)
			apart &= !interval_overlap(episodes[known], next.from_ns,
						   next.to_ns - next.from_ns);
		if (apart)
			episodes[count++] = next;
	}
	return count == EPISODES;
}

static void judge_tail(struct delay *delay, const struct summary *summary)
{
	uint64_t all_ns = delay->whole_ns, recorded_ns = summary->graph->recording->recorded_ns;
	struct gain p99 = gain_at(delay->subject, 99, delay->instance_ns);
	bool moves_p99 = p99.without_ns < p99.now_ns / 2;

	set_verdict(delay, VERDICT_TAIL);
	if (delay->ns < MIN(recorded_ns / TAIL_OF_RECORDING_DIVISOR, NS_PER_S) ||
	    (!moves_p99 && delay->ns < all_ns / TAIL_OF_ALL_DIVISOR) ||
	    !is_more_than_a_hiccup(delay))
		set_verdict(delay, VERDICT_HARMLESS);
	else if (moves_p99 && delay->subject->kind != SUBJECT_STALLS)
		delay->gain = gain_at(delay->subject, 99, delay->saving_ns);
}

static bool has_busy_thread(const struct summary *summary, bool on_cpu)
{
	const struct recording *recording = summary->graph->recording;

	vec_for_each(thread, &summary->threads) {
		const struct totals *totals = &recording->threads.items[*thread].totals;
		uint64_t other_ns = on_cpu ? totals->ns[STATE_BLOCKED] : summary->idle_ns[*thread];

		if (totals_sum(totals) - other_ns >= recording->recorded_ns / 10 * 9)
			return true;
	}
	return false;
}

/* To compute and to ask others is a worker's job. While it still has time to rest, it keeps up. */
static bool slows_threads(const struct delay *delay, const struct summary *summary)
{
	uint64_t recorded_ns = summary->graph->recording->recorded_ns;
	bool is_work = delay->kind == DELAY_CPU || delay->kind == DELAY_UPSTREAM;

	/* A request that could not be timed was behind it. */
	if (delay->subject->is_from_passes && summary_serves(summary) &&
	    delay->has_untimed_long_wait)
		return true;
	return delay->ns >= MAX(recorded_ns, delay->whole_ns) / THREAD_TIME_DIVISOR &&
	       (!is_work || has_busy_thread(summary, delay->kind == DELAY_CPU));
}

/* To compute, on all CPUs if it can, is what a command is run for. */
static bool is_commands_work(const struct delay *delay, const struct launched *launch)
{
	return delay->kind == DELAY_CPU ||
	       (delay->kind == DELAY_RUN_QUEUE && launch->parallelism >= 0.75 * launch->cpus);
}

static void judge(struct delay *delay, const struct summary *summary)
{
	enum subject_kind subject = delay->subject->kind;
	const struct delay_kind_info *kind = &delay_kinds[delay->kind];
	struct gain p50 = gain_at(delay->subject, 50, delay->instance_ns);
	uint64_t added_ns = p50.now_ns - p50.without_ns;
	uint64_t typical_ns = added_ns >= p50.now_ns / TYPICAL_DIVISOR ? added_ns : 0;
	bool typical = typical_ns >= least_ns(delay, kind->typical_ms);

	set_verdict(delay, VERDICT_HARMLESS);
	if (subject == SUBJECT_HANG) {
		delay->verdict = delay->ns >= delay->whole_ns / HANG_DIVISOR ? VERDICT_TYPICAL
									     : VERDICT_HARMLESS;
	} else if (subject == SUBJECT_THREADS) {
		delay->verdict = slows_threads(delay, summary) ? VERDICT_TYPICAL : VERDICT_HARMLESS;
	} else if (subject == SUBJECT_STALLS) {
		if (delay->kind == DELAY_STALL)
			judge_tail(delay, summary);
	} else if (subject == SUBJECT_COMMAND &&
		   (delay->ns < NOTICEABLE_NS || is_commands_work(delay, &summary->launch))) {
		return;
	} else {
		uint64_t all_ns = delay->ns;

		delay->is_evenly_slow =
			subject != SUBJECT_COMMAND && typical_ns >= least_ns(delay, kind->slow_ms);
		judge_tail(delay, summary);
		/* Where both hold, it is told by the instances that have most of its time. */
		if (typical && !(delay->gain.measure && delay->ns > all_ns / 2)) {
			set_verdict(delay, VERDICT_TYPICAL);
			delay->gain = gain_at(delay->subject, 50, delay->saving_ns);
		}
	}
}

struct measuring {
	const struct recording *recording;
	struct delay *by_kind;
	size_t instance;
	double idle_ns;
};

static struct delay *delay_for(const struct measuring *measuring, const struct subject *subject,
			       enum delay_kind kind)
{
	struct delay *delay = &measuring->by_kind[kind];
	size_t count = subject->instances.count;

	if (!delay->subject)
		*delay = (struct delay){ .subject = subject,
					 .kind = kind,
					 .instance_ns = xcalloc(count, sizeof(uint64_t)),
					 .saving_ns = xcalloc(count, sizeof(uint64_t)) };
	return delay;
}

static bool is_untimed_long_wait(const struct recording *recording, const struct activity *end)
{
	return end->wait && end->state == STATE_BLOCKED && !end->idle &&
	       end->wait->blocked_ns >= NOTICEABLE_NS &&
	       recording_was_sample_only(recording, MAX(end->wait->start_ns, recording->start_ns));
}

static void add_step(void *context, const struct step *step)
{
	struct measuring *measuring = context;
	enum delay_kind kind = delay_kind_of(step);

	if (kind < DELAY_KIND_COUNT) {
		struct delay *delay = delay_for(measuring, step->subject, kind);

		delay->instance_ns[measuring->instance] += step->ns;
		delay->has_untimed_long_wait |=
			is_untimed_long_wait(measuring->recording, &step->end);
	} else if (step->subject->is_from_passes) {
		measuring->idle_ns += step->instance->weight * (double)step->ns;
	}
	while (kind < DELAY_KIND_COUNT) {
		delay_for(measuring, step->subject, kind)->saving_ns[measuring->instance] +=
			step->ns;
		kind = delay_kinds[kind].is_queue ? delay_kind_from(kind + 1, step)
						  : DELAY_KIND_COUNT;
	}
}

static int compare_delays(const void *left, const void *right)
{
	const struct delay *a = left, *b = right;

	return COMPARE(b->ns, a->ns) ?: COMPARE(a->kind, b->kind);
}

static void delay_deinit(struct delay *delay)
{
	free(delay->instance_ns);
	free(delay->saving_ns);
}

void delays_measure(delay_vec *delays, struct stepper *stepper, const struct summary *summary,
		    const struct subject *subject)
{
	AUTO_FREE struct delay *by_kind = xcalloc(DELAY_KIND_COUNT, sizeof(*by_kind));
	struct measuring measuring = { .recording = summary->graph->recording, .by_kind = by_kind };

	for (; measuring.instance < subject->instances.count; measuring.instance++)
		steps_each(stepper, subject, &subject->instances.items[measuring.instance],
			   add_step, &measuring);
	for (size_t i = 0; i < DELAY_KIND_COUNT; i++) {
		by_kind[i].idle_ns = measuring.idle_ns;
		if (by_kind[i].subject)
			judge(&by_kind[i], summary);
	}
	qsort(by_kind, DELAY_KIND_COUNT, sizeof(*by_kind), compare_delays);
	for (size_t i = 0; i < DELAY_KIND_COUNT; i++)
		if (by_kind[i].ns)
			vec_push(delays, by_kind[i]);
		else
			delay_deinit(&by_kind[i]);
}

void delays_deinit(delay_vec *delays)
{
	vec_for_each(delay, delays)
		delay_deinit(delay);
	vec_deinit(delays);
}
