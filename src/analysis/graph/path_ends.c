#include "analysis/graph/path_ends.h"

#include "analysis/graph/forest.h"

/* In the order in which those of one instant take effect. */
enum change_kind {
	CHANGE_CUT,
	CHANGE_PATH_ENDS,
	CHANGE_PATH_STARTS,
	CHANGE_LINK,
};

struct change {
	uint64_t time_ns;
	thread_index thread, awaited;
	enum change_kind kind;
};

/* So many paths have been ending at a thread since then. */
struct run {
	uint64_t since_ns;
	uint32_t paths;
};

struct thread_state {
	struct run own, others;
	bool linked, has_path;
};

struct sweep {
	const struct wait_graph *graph;
	VEC(struct change) changes;
	struct forest *forest;
	struct thread_state *threads;
	void (*take)(void *context, const struct path_end *end);
	void *context;
};

static void add_link(struct sweep *sweep, thread_index waiter, thread_index awaited,
		     struct interval during)
{
	const struct thread *thread = &sweep->graph->recording->threads.items[awaited];

	/* Time of which the recording has nothing stays with the waiter. */
	if (thread->parent == NO_THREAD)
		during.from_ns = MAX(during.from_ns, thread->first_ns);
	during.to_ns = MIN(during.to_ns, thread->last_ns);
	if (during.from_ns >= during.to_ns)
		return;
	vec_push(&sweep->changes, (struct change){ .time_ns = during.from_ns,
						   .thread = waiter,
						   .awaited = awaited,
						   .kind = CHANGE_LINK });
	vec_push(&sweep->changes, (struct change){ .time_ns = during.to_ns,
						   .thread = waiter,
						   .awaited = awaited,
						   .kind = CHANGE_CUT });
}

static void add_links(struct sweep *sweep)
{
	const struct wait_graph *graph = sweep->graph;
	size_t threads = graph_thread_count(graph);
	/* A thread that wakes another between two parts of a wait was waiting for that timeout,
	 * so the last waker explains only what follows. By the last part's wait_number(). */
	AUTO_FREE uint64_t *woke_ns = xcalloc(graph->first_wait[threads] + 1, sizeof(*woke_ns));

	graph_for_each_edge(edge, graph) {
		const struct lane *lane = graph_lane(graph, edge->awaited);
		size_t next = graph_wait_at(graph, edge->awaited, edge->woken_ns);

		if (next < lane->waits.count && lane->waits.items[next].start_ns >= edge->woken_ns)
			woke_ns[wait_number(graph,
					    wait_last_part(graph, &lane->waits.items[next]))] =
				edge->woken_ns;
	}
	graph_for_each_edge(edge, graph) {
		if (edge->resumed)
			continue;

		uint64_t from_ns = MAX(wait_first_part(graph, edge->wait)->start_ns,
				       woke_ns[wait_number(graph, edge->wait)]);

		add_link(sweep, edge->wait->thread, edge->awaited,
			 (struct interval){ from_ns, edge->woken_ns });
	}
	for (thread_index i = 0; i < threads; i++) {
		const struct thread *thread = &graph->recording->threads.items[i];

		if (thread->parent != NO_THREAD)
			add_link(sweep, i, thread->parent,
				 (struct interval){ graph->recording->start_ns, thread->first_ns });
	}
}

static int compare_changes(const void *left, const void *right)
{
	const struct change *a = left, *b = right;

	return COMPARE(a->time_ns, b->time_ns) ?: COMPARE(a->kind, b->kind) ?:
	       COMPARE(a->thread, b->thread);
}

static void set_run(const struct sweep *sweep, thread_index thread, bool own, struct run next)
{
	struct run *run = own ? &sweep->threads[thread].own : &sweep->threads[thread].others;

	if (run->paths == next.paths)
		return;
	if (run->paths && run->since_ns < next.since_ns)
		sweep->take(sweep->context,
			    &(struct path_end){ .thread = thread,
						.interval = { run->since_ns, next.since_ns },
						.paths = run->paths,
						.own = own });
	*run = next;
}

static void recount(const struct sweep *sweep, thread_index thread, uint64_t now_ns)
{
	const struct thread_state *state = &sweep->threads[thread];
	uint32_t others = state->linked ? 0 : forest_weight_below(sweep->forest, thread);

	set_run(sweep, thread, true, (struct run){ now_ns, state->has_path && !state->linked });
	set_run(sweep, thread, false, (struct run){ now_ns, others });
}

static void apply(const struct sweep *sweep, const struct change *change)
{
	struct thread_state *state = &sweep->threads[change->thread];
	bool links = change->kind == CHANGE_LINK;
	thread_index root = forest_root(sweep->forest, links ? change->awaited : change->thread);

	if (links) {
		/* The thread that closes a cycle takes the time of all in it. */
		if (state->linked || root == change->thread)
			return;
		forest_link(sweep->forest, change->thread, change->awaited);
		state->linked = true;
	} else if (change->kind == CHANGE_CUT) {
		forest_cut(sweep->forest, change->thread);
		state->linked = false;
	} else {
		state->has_path = change->kind == CHANGE_PATH_STARTS;
		forest_set_weight(sweep->forest, change->thread, state->has_path);
	}
	recount(sweep, change->thread, change->time_ns);
	recount(sweep, root, change->time_ns);
}

void path_ends_each(const struct wait_graph *graph, const thread_intervals *starts,
		    void (*take)(void *context, const struct path_end *end), void *context)
{
	struct sweep sweep = {
		.graph = graph,
		.forest = forest_create(graph_thread_count(graph)),
		.threads = xcalloc(graph_thread_count(graph) + 1, sizeof(struct thread_state)),
		.take = take,
		.context = context,
	};

	add_links(&sweep);
	vec_for_each(start, starts) {
		if (start->interval.from_ns >= start->interval.to_ns)
			continue;
		vec_push(&sweep.changes, (struct change){ .time_ns = start->interval.from_ns,
							  .thread = start->thread,
							  .awaited = NO_THREAD,
							  .kind = CHANGE_PATH_STARTS });
		vec_push(&sweep.changes, (struct change){ .time_ns = start->interval.to_ns,
							  .thread = start->thread,
							  .awaited = NO_THREAD,
							  .kind = CHANGE_PATH_ENDS });
	}
	vec_sort(&sweep.changes, compare_changes);
	vec_for_each(change, &sweep.changes)
		apply(&sweep, change);
	vec_deinit(&sweep.changes);
	forest_destroy(sweep.forest);
	free(sweep.threads);
}
