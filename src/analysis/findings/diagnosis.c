#include "analysis/findings/diagnosis.h"

enum {
	PROBLEMS_MAX = 4,
	RUN_QUEUE_DIVISOR = 3,
};

/* A tier that only waits for another, which is recorded and has a problem, is not the cause. */
static bool passes_on(const delay_vec *delays, const struct delay *delay)
{
	if (delay->subject->kind != SUBJECT_SERVED || delay->kind != DELAY_UPSTREAM)
		return false;
	vec_for_each(other, delays)
		if (other->verdict && other->subject != delay->subject &&
		    other->subject->kind == SUBJECT_SERVED && other->kind != delay->kind)
			return true;
	return false;
}

/* On a crowded machine the run queue adds to everything, and would hide the program's own fault. */
static uint64_t rank_ns(const struct delay *delay)
{
	return delay->kind == DELAY_RUN_QUEUE ? delay->ns / RUN_QUEUE_DIVISOR : delay->ns;
}

/* Among threads a holder's own time counts too, so it would outrank the queue that it causes. */
static bool is_queue_of_threads(const struct delay *delay)
{
	return delay->subject->kind == SUBJECT_THREADS && delay_kinds[delay->kind].is_contention;
}

static int compare_problems(const void *left, const void *right, void *delays)
{
	const struct delay *a = *(const struct delay *const *)left;
	const struct delay *b = *(const struct delay *const *)right;
	int order = COMPARE(a->kind == DELAY_UNSEEN, b->kind == DELAY_UNSEEN);

	order = order ?: COMPARE(a->subject->kind, b->subject->kind);
	order = order ?: COMPARE(passes_on(delays, a), passes_on(delays, b));
	order = order ?: COMPARE(is_queue_of_threads(b), is_queue_of_threads(a));
	return order ?: COMPARE(rank_ns(b), rank_ns(a)) ?: COMPARE(a, b);
}

/* The place where most of its paths end, or 0. */
static stack_id end_of(const struct explanation *explanation)
{
	const struct site *site = explanation->ends.list.items;

	return site && site->at.state != STATE_RUNNABLE
		       ? graph_place(explanation->summary->graph, site->at.cause.stack)
		       : 0;
}

/* One cause is one problem, told of the first subject that it delays. */
static void add_problem(struct diagnosis *diagnosis, const struct summary *summary,
			const struct delay *delay)
{
	struct explanation explanation;

	vec_for_each(known, &diagnosis->problems)
		if (known->delay->kind == delay->kind || delay->subject->kind == SUBJECT_HANG ||
		    delay->kind == DELAY_UNSEEN)
			return;
	explanation_init(&explanation, diagnosis->stepper, summary, delay);
	/* What a lock's holder does has been told with the lock. */
	vec_for_each(known, &diagnosis->problems) {
		if (end_of(known) && end_of(known) == end_of(&explanation)) {
			explanation_deinit(&explanation);
			return;
		}
	}
	vec_push(&diagnosis->problems, explanation);
}

void diagnosis_init(struct diagnosis *diagnosis, const struct summary *summary)
{
	VEC(const struct delay *) ranked = { 0 };

	*diagnosis = (struct diagnosis){ .stepper = stepper_create(summary),
					 .subjects = subjects_of(summary) };
	vec_for_each(subject, &diagnosis->subjects)
		delays_measure(&diagnosis->delays, diagnosis->stepper, summary, subject);
	vec_for_each(delay, &diagnosis->delays)
		if (delay->verdict && !(delay->kind == DELAY_LOCK && summary->deadlocks.list.count))
			vec_push(&ranked, delay);
	if (ranked.count)
		qsort_r(ranked.items, ranked.count, sizeof(void *), compare_problems,
			&diagnosis->delays);
	for (size_t i = 0; i < ranked.count && diagnosis->problems.count < PROBLEMS_MAX; i++)
		add_problem(diagnosis, summary, ranked.items[i]);
	vec_deinit(&ranked);
}

void diagnosis_deinit(struct diagnosis *diagnosis)
{
	vec_for_each(problem, &diagnosis->problems)
		explanation_deinit(problem);
	vec_deinit(&diagnosis->problems);
	delays_deinit(&diagnosis->delays);
	vec_for_each(subject, &diagnosis->subjects)
		subject_deinit(subject);
	vec_deinit(&diagnosis->subjects);
	stepper_destroy(diagnosis->stepper);
}
