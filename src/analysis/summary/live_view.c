#include "analysis/summary/live_view.h"

#include <stdio.h>
#include <strings.h>

struct live_view *live_view_create(void)
{
	struct live_view *view = xcalloc(1, sizeof(*view));

	view->catalog = catalog_create();
	return view;
}

static void thread_deinit(struct live_thread *thread)
{
	vec_for_each(place, &thread->places)
		vec_deinit(&place->wakers);
	vec_deinit(&thread->places);
}

static void forget_numbers(struct live_view *view)
{
	key_index_deinit(&view->endpoint_numbers);
	map_deinit(&view->thread_numbers);
	map_deinit(&view->place_numbers);
	map_deinit(&view->waker_numbers);
}

void live_view_destroy(struct live_view *view)
{
	if (!view)
		return;
	vec_for_each(thread, &view->threads)
		thread_deinit(thread);
	vec_deinit(&view->threads);
	vec_deinit(&view->notes);
	vec_for_each(endpoint, &view->endpoints)
		vec_deinit(&endpoint->latencies);
	vec_deinit(&view->endpoints);
	forget_numbers(view);
	catalog_destroy(view->catalog);
	free(view);
}

struct live_thread *live_view_thread(struct live_view *view, uint32_t pid, uint32_t tid)
{
	size_t number = map_get(&view->thread_numbers, key_of_two(pid, tid));

	if (!number) {
		vec_push(&view->threads, (struct live_thread){ .pid = pid, .tid = tid });
		number = view->threads.count;
		map_put(&view->thread_numbers, key_of_two(pid, tid), number);
	}
	return &view->threads.items[number - 1];
}

/* A hash of 64 bits stands for the key: in one interval's few thousand, none collide. */
static uint64_t hash_wait(uint64_t hash, const struct live_place *place)
{
	return hash_mix(hash, key_of_two(place->object, place->state << 8 | place->reason));
}

static uint64_t hash_place(const struct live_thread *thread, const struct live_place *place)
{
	return hash_wait(hash_mix(hash_mix(0, key_of_two(thread->pid, thread->tid)), place->stack),
			 place);
}

struct live_place *live_view_place(struct live_view *view, struct live_thread *thread,
				   const struct live_place *key)
{
	uint64_t hash = hash_place(thread, key);
	size_t number = map_get(&view->place_numbers, hash);

	if (!number || number > thread->places.count) {
		vec_push(&thread->places, *key);
		number = thread->places.count;
		map_put(&view->place_numbers, hash, number);
	}
	return &thread->places.items[number - 1];
}

struct live_waker *live_view_waker(struct live_view *view, const struct live_thread *thread,
				   struct live_place *place, const struct waker *waker)
{
	uint64_t hash =
		hash_mix(hash_place(thread, place), key_of_two(waker->task.tid, waker->stack));

	hash = hash_mix(hash, key_of_two(waker->source, waker->kind));

	size_t number = map_get(&view->waker_numbers, hash);

	if (!number || number > place->wakers.count) {
		vec_push(&place->wakers, (struct live_waker){ .waker = *waker });
		number = place->wakers.count;
		map_put(&view->waker_numbers, hash, number);
	}
	return &place->wakers.items[number - 1];
}

static int compare_places(const void *left, const void *right)
{
	const struct live_place *a = left, *b = right;

	return COMPARE(b->ns, a->ns) ?: COMPARE(a->stack, b->stack) ?: COMPARE(a->state, b->state);
}

static int compare_wakers(const void *left, const void *right)
{
	const struct live_waker *a = left, *b = right;

	return COMPARE(b->ns, a->ns) ?: COMPARE(a->waker.task.tid, b->waker.task.tid);
}

static void find_top_wait(struct live_thread *thread)
{
	CLEANUP(map_deinit) struct map sums = { 0 };

	vec_for_each(place, &thread->places) {
		if (place->state == STATE_ON_CPU)
			continue;

		uint64_t ns = map_get(&sums, hash_wait(0, place)) + place->ns;

		map_put(&sums, hash_wait(0, place), ns);
		if (ns > thread->top_wait.ns)
			thread->top_wait = (struct live_place){ .object = place->object,
								.state = place->state,
								.reason = place->reason,
								.ns = ns };
	}
}

void live_view_add_requests(struct live_view *view, object_id endpoint,
			    const struct endpoint_totals *more)
{
	struct endpoint_totals *sum =
		keyed_item(&view->endpoints, &view->endpoint_numbers, endpoint, more->role);

	sum->endpoint = endpoint;
	sum->role = more->role;
	endpoint_totals_merge(sum, more);
}

void live_view_finish(struct live_view *view)
{
	size_t kept = 0;

	forget_numbers(view);
	vec_for_each(thread, &view->threads) {
		if (!totals_sum(&thread->totals)) {
			thread_deinit(thread);
			continue;
		}
		vec_sort(&thread->places, compare_places);
		vec_for_each(place, &thread->places)
			vec_sort(&place->wakers, compare_wakers);
		find_top_wait(thread);
		view->threads.items[kept++] = *thread;
	}
	view->threads.count = kept;
	vec_sort(&view->endpoints, endpoint_totals_compare);
}

const char *live_order_name(enum live_order order)
{
	static const char *const names[LIVE_ORDER_COUNT] = {
		"demand", "on-cpu", "runnable", "blocked", "switches", "name", "tid",
	};

	return names[order];
}

const char *live_place_label(const struct live_place *place)
{
	return place->reason ? reason_name(place->reason) : state_name(place->state);
}

static bool is_number(const char *text, uint32_t number)
{
	char digits[16];

	snprintf(digits, sizeof(digits), "%u", number);
	return !strcmp(text, digits);
}

static bool matches(const struct catalog *catalog, const struct live_thread *thread,
		    const char *text)
{
	const struct live_place *wait = &thread->top_wait;

	return strcasestr(catalog_string(catalog, thread->comm), text) ||
	       is_number(text, thread->tid) || is_number(text, thread->pid) ||
	       (wait->ns && (strcasestr(live_place_label(wait), text) ||
			     strcasestr(catalog_object_text(catalog, wait->object), text)));
}

struct ordering {
	const struct catalog *catalog;
	const struct live_selection *selection;
};

static int compare_in_order(const struct live_thread *a, const struct live_thread *b,
			    const struct ordering *ordering)
{
	const uint64_t *a_ns = a->totals.ns, *b_ns = b->totals.ns;

	switch (ordering->selection->order) {
	case LIVE_BY_DEMAND:
		return COMPARE(b_ns[STATE_ON_CPU] + b_ns[STATE_RUNNABLE],
			       a_ns[STATE_ON_CPU] + a_ns[STATE_RUNNABLE]);
	case LIVE_BY_ON_CPU:
		return COMPARE(b_ns[STATE_ON_CPU], a_ns[STATE_ON_CPU]);
	case LIVE_BY_RUNNABLE:
		return COMPARE(b_ns[STATE_RUNNABLE], a_ns[STATE_RUNNABLE]);
	case LIVE_BY_BLOCKED:
		return COMPARE(b_ns[STATE_BLOCKED], a_ns[STATE_BLOCKED])
			       ?: COMPARE(b->waiting_ns, a->waiting_ns);
	case LIVE_BY_SWITCHES:
		return COMPARE(b->switches, a->switches);
	case LIVE_BY_NAME:
		return strverscmp(catalog_string(ordering->catalog, a->comm),
				  catalog_string(ordering->catalog, b->comm));
	default:
		return 0;
	}
}

static int compare_rows(const void *left, const void *right, void *context)
{
	const struct ordering *ordering = context;
	const void *const *first = ordering->selection->reversed ? right : left;
	const void *const *second = ordering->selection->reversed ? left : right;
	const struct live_thread *a = *first, *b = *second;

	return compare_in_order(a, b, ordering) ?: COMPARE(a->tid, b->tid);
}

void live_view_select(const struct live_view *view, const struct live_selection *selection,
		      live_rows *rows)
{
	rows->count = 0;
	vec_for_each(thread, &view->threads) {
		if (!selection->text || matches(view->catalog, thread, selection->text))
			vec_push(rows, thread);
	}
	if (rows->count)
		qsort_r(rows->items, rows->count, sizeof(void *), compare_rows,
			&(struct ordering){ view->catalog, selection });
}
