#include "analysis/summary/locks.h"

#include "analysis/scan/keyed.h"

struct lock_builder {
	const struct wait_graph *graph;
	struct locks *locks;
	struct key_index lock_index;
	VEC(struct key_index) release_indexes; /* by lock */
};

static bool is_for_lock(const struct wait_graph *graph, const struct wait_share *share)
{
	const struct cause *cause = &share->cause;

	if (share->idle || !share->blocked_ns)
		return false;
	/* A semaphore that delays its waiters serves as a lock. */
	if (cause->reason == REASON_SEMAPHORE ||
	    (cause->reason == REASON_FUTEX &&
	     graph->traits[cause->stack].primitive == PRIMITIVE_SEMAPHORE))
		return true;
	return share->wait ? wait_is_for_lock(graph, share->wait)
			   : cause_is_lock(graph, cause->stack, cause->reason);
}

static struct lock *lock_of(struct lock_builder *builder, const struct wait_share *share)
{
	const struct cause *cause = &share->cause;
	object_id object = cause_names_its_lock(builder->graph, cause) ? cause->object : 0;
	const struct thread *thread = &builder->graph->recording->threads.items[share->thread];
	struct lock *lock =
		keyed_item(&builder->locks->list, &builder->lock_index,
			   key_of_two(object, object ? cause->reason
						     : graph_place(builder->graph, cause->stack)),
			   thread->source);

	if (builder->release_indexes.count < builder->locks->list.count)
		vec_add(&builder->release_indexes);
	lock->object = object;
	lock->reason = cause->reason;
	return lock;
}

static void add_release(struct lock_builder *builder, struct lock *lock,
			const struct wait_share *share)
{
	const struct waker *waker = wait_last_part(builder->graph, share->wait)->waker;
	const struct stack_traits *traits = &builder->graph->traits[waker->stack];
	struct key_index *index =
		&builder->release_indexes.items[lock - builder->locks->list.items];

	if (waker->kind != WAKER_THREAD || traits->kernel_activity & KERNEL_SIGNALS)
		return;

	struct lock_release *release =
		keyed_item(&lock->releases, index, graph_place(builder->graph, waker->stack),
			   waker->task.comm);

	release->stack = traits->by_name;
	release->comm = waker->task.comm;
	release->count += share->count > 0;
	release->waited_ns += share->blocked_ns + share->runnable_ns;
}

void locks_add(struct lock_builder *builder, const struct wait_share *share)
{
	if (!is_for_lock(builder->graph, share))
		return;

	struct lock *lock = lock_of(builder, share);

	thread_counter_add(&lock->waiters, share->thread, share->comm);
	lock->total_ns += share->blocked_ns + share->runnable_ns;
	if (share->length_ns >= lock->max_ns) {
		lock->max_ns = share->length_ns;
		lock->stack = share->cause.stack;
	}
	if (share->count > 0)
		vec_push(&lock->lengths, (struct lock_length){ share->length_ns, share->count });
	if (share->wait)
		add_release(builder, lock, share);
}

static int compare_lengths(const void *left, const void *right)
{
	return COMPARE(((const struct lock_length *)left)->ns,
		       ((const struct lock_length *)right)->ns);
}

static int compare_releases(const void *left, const void *right)
{
	const struct lock_release *a = left, *b = right;

	return COMPARE(b->waited_ns, a->waited_ns) ?: COMPARE(a->stack, b->stack);
}

static int compare_locks(const void *left, const void *right)
{
	const struct lock *a = left, *b = right;

	return COMPARE(b->total_ns, a->total_ns) ?: COMPARE(a->object, b->object);
}

static uint64_t length_at_rank(const struct lock *lock, double rank)
{
	vec_for_each(length, &lock->lengths) {
		rank -= length->count;
		if (rank <= 0)
			return length->ns;
	}
	return lock->max_ns;
}

static void finish(struct lock *lock)
{
	double count = 0;

	vec_sort(&lock->lengths, compare_lengths);
	vec_sort(&lock->releases, compare_releases);
	vec_for_each(length, &lock->lengths)
		count += length->count;
	lock->count = rounded(count);
	lock->p50_ns = length_at_rank(lock, count * 50 / 100);
	lock->p99_ns = length_at_rank(lock, count * 99 / 100);
}

struct lock_builder *locks_begin(struct locks *locks, const struct wait_graph *graph)
{
	struct lock_builder *builder = xcalloc(1, sizeof(*builder));

	*locks = (struct locks){ 0 };
	builder->graph = graph;
	builder->locks = locks;
	return builder;
}

void locks_finish(struct lock_builder *builder)
{
	vec_for_each(lock, &builder->locks->list)
		finish(lock);
	vec_sort(&builder->locks->list, compare_locks);
	vec_for_each(index, &builder->release_indexes)
		key_index_deinit(index);
	vec_deinit(&builder->release_indexes);
	key_index_deinit(&builder->lock_index);
	free(builder);
}

void locks_deinit(struct locks *locks)
{
	vec_for_each(lock, &locks->list) {
		vec_deinit(&lock->lengths);
		vec_deinit(&lock->releases);
	}
	vec_deinit(&locks->list);
}
