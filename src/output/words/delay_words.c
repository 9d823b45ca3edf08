/* The words for each cause: its name, where it is and who is behind it, and what to try. */
#include "analysis/findings/request_index.h"
#include "output/words/writers.h"

enum {
	NAMES_MAX = 3,
	MANY_CALLS = 10,
};

static const struct wait_graph *graph_of(const struct explanation *explanation)
{
	return explanation->summary->graph;
}

static const char *text_of(const struct explanation *explanation, string_id id)
{
	return catalog_string(graph_of(explanation)->recording->catalog, id);
}

static void say(struct finding *finding, const struct explanation *explanation, const char *lead,
		const struct sites *sites)
{
	say_sites(finding, graph_of(explanation), lead, sites, explanation->delay->ns);
}

static bool are_alike(const struct sites *a, const struct sites *b)
{
	return !a->list.count || !b->list.count ||
	       (a->list.items[0].at.state == b->list.items[0].at.state &&
		a->list.items[0].at.cause.stack == b->list.items[0].at.cause.stack);
}

static void rename_cause(struct finding *finding, const char *headline)
{
	free(finding->title);
	finding->title = xstrdup(headline);
}

/* Whether the time goes in another thread than the one that it holds up. */
static bool ends_elsewhere(const struct explanation *explanation)
{
	const struct site *waiter = explanation->waiters.list.items;

	return !are_alike(&explanation->waiters, &explanation->ends) &&
	       waiter->at.state == STATE_BLOCKED &&
	       waiter->at.thread != explanation->ends.list.items[0].at.thread;
}

static void say_end(struct finding *finding, const struct explanation *explanation)
{
	say(finding, explanation, "Where", &explanation->ends);
	if (ends_elsewhere(explanation)) {
		AUTO_FREE char *waiter =
			word_site(graph_of(explanation), explanation->waiters.list.items);

		finding_say(finding, "Held up by it: %s.", waiter);
	}
}

static void describe_end(struct finding *finding, const struct explanation *explanation)
{
	append_place(&finding->title, graph_of(explanation), &explanation->ends);
	say_end(finding, explanation);
}

/* Where the fault is to wait at all, whatever the other thread takes its time for. */
static void describe_waiter(struct finding *finding, const struct explanation *explanation)
{
	if (!ends_elsewhere(explanation) ||
	    explanation->waiters.list.items[0].ns < explanation->delay->ns / 2) {
		describe_end(finding, explanation);
		return;
	}
	append_place(&finding->title, graph_of(explanation), &explanation->waiters);
	say(finding, explanation, "Where", &explanation->waiters);
	say(finding, explanation, "Behind that", &explanation->ends);
}

/* A mutex of tasks names no holder. One that blocks while it holds it waits alone somewhere. */
static void say_lone_tasks(struct finding *finding, const struct explanation *explanation,
			   const struct task_group *waiters)
{
	const struct wait_graph *graph = graph_of(explanation);
	AUTO_FREE char *text = NULL;
	unsigned named = 0;

	vec_for_each(group, &explanation->summary->tasks.groups) {
		struct cause cause = { .stack = group->waits.stack, .reason = group->waits.reason };

		if (group->idle || group->waits.pid != waiters->waits.pid || group == waiters ||
		    group->waits.reason == REASON_MUTEX ||
		    group->waits.ns > graph->recording->recorded_ns || named == NAMES_MAX)
			continue;

		AUTO_FREE char *deed = word_wait(graph, &cause, group->waits.ns);

		text_append(&text, "%s%s", named++ ? ", or one that " : "", deed);
	}
	if (text)
		finding_say(finding, "Holder: not known. It may be a goroutine that %s.", text);
}

static void say_unknown_holder(struct finding *finding, const struct explanation *explanation)
{
	uint64_t running_ns = explanation->ends.list.count ? explanation->ends.list.items->ns : 0;

	if (running_ns <= explanation->delay->ns / 2)
		say_lone_tasks(finding, explanation, explanation->waiters.list.items[0].at.tasks);
	if (running_ns > explanation->delay->ns / 4)
		say(finding, explanation, "Meanwhile", &explanation->ends);
}

static bool holder_awaits_client(const struct explanation *explanation)
{
	const struct site *holder = explanation->holders.list.items;

	return holder && holder->at.state == STATE_BLOCKED &&
	       catalog_object(graph_of(explanation)->recording->catalog, holder->at.cause.object)
			       ->origin == ORIGIN_ACCEPT;
}

static void describe_contention(struct finding *finding, const struct explanation *explanation)
{
	append_place(&finding->title, graph_of(explanation), &explanation->waiters);
	say(finding, explanation, "Where", &explanation->waiters);
	say(finding, explanation, "Holder", &explanation->holders);
	if (!explanation->holders.list.count && explanation->waiters.list.count &&
	    explanation->waiters.list.items[0].at.tasks)
		say_unknown_holder(finding, explanation);
	if (!are_alike(&explanation->holders, &explanation->ends) &&
	    explanation->holders.list.items[0].at.state == STATE_BLOCKED &&
	    explanation->ends.list.items[0].ns > explanation->delay->ns / 3)
		say(finding, explanation, "Behind that", &explanation->ends);
}

/* Where a thread happens to be stopped is no part of the cause. */
static void describe_stop(struct finding *finding, const struct explanation *explanation)
{
	say(finding, explanation, "Where", &explanation->ends);
}

static void describe_throttling(struct finding *finding, const struct explanation *explanation)
{
	vec_for_each(holder, &explanation->summary->waits.cpu_holders) {
		if (!holder->cgroup)
			continue;
		finding_say(finding, "Quota: cgroup %s.",
			    catalog_object_text(graph_of(explanation)->recording->catalog,
						holder->cgroup));
		break;
	}
	if (explanation->summary->cpu.stacks.count)
		finding_say(finding, "Where: the threads ran for %s, most of all in %s.",
			    format_duration(explanation->summary->cpu.all.ns).text,
			    own_function(graph_of(explanation),
					 explanation->summary->cpu.stacks.items[0].stack));
}

static void describe_pause(struct finding *finding, const struct explanation *explanation)
{
	const struct wait_graph *graph = graph_of(explanation);
	const struct pause *longest = explanation->pause;
	uint64_t count = 0, ns = 0;

	if (!longest) {
		say(finding, explanation, "Where", &explanation->ends);
		return;
	}
	vec_for_each(pause, &graph->recording->pauses) {
		if (pause->thread == longest->thread && pause->operation == longest->operation) {
			count++;
			ns += pause->duration_ns;
		}
	}
	if (!longest->collects_garbage)
		rename_cause(finding, "Stop-the-world pause");
	finding_say(finding, "Pauses: %s of %s%s%s%s, %s in all and up to %s.",
		    format_count(count).text, text_of(explanation, longest->operation),
		    longest->cause ? " (" : "", text_of(explanation, longest->cause),
		    longest->cause ? ")" : "", format_duration(ns).text,
		    format_duration(longest->duration_ns).text);

	struct activity requester = explanation_find_requester(explanation);

	if (requester.thread == NO_THREAD)
		return;

	AUTO_FREE char *who = word_thread(graph->recording, requester.thread, 0);

	finding_say(finding, "Set off by: %s in %s.", who,
		    own_function(graph, requester.cause.stack));
	say_stack(finding, graph, requester.cause.stack);
}

/* Its waits end at a timeout and name no holder. But whoever runs Python holds it. */
static void describe_gil(struct finding *finding, const struct explanation *explanation)
{
	CLEANUP(sites_deinit) struct sites rivals = { 0 };
	uint64_t running_ns = 0;

	explanation_find_rivals(explanation, &rivals);
	vec_for_each(site, &rivals.list)
		running_ns += site->ns;
	if (rivals.list.count)
		text_append(&finding->title, " from work");
	append_place(&finding->title, graph_of(explanation), &rivals);
	say_sites(finding, graph_of(explanation), "Holder", &rivals, running_ns);
}

static void describe_connections(struct finding *finding, const struct explanation *explanation)
{
	const struct request_stats *made = explanation->full_upstream;
	AUTO_FREE char *name =
		upstream_name(graph_of(explanation)->recording->catalog, made->endpoint);

	rename_cause(finding, "Connection pool exhausted");
	text_append(&finding->title, " for upstream %s", name);
	finding_say(finding,
		    "Pool: %u connection%s, nearly always in use, for %.1f requests in progress on "
		    "average. The upstream answers in %s (median).",
		    made->connections, plural(made->connections),
		    explanation->delay->subject->requests->mean_in_service,
		    format_duration(made->p50_ns).text);
	if (explanation->waiters.list.count && explanation->waiters.list.items[0].at.tasks)
		say(finding, explanation, "Where", &explanation->waiters);
}

static void describe_pool(struct finding *finding, const struct explanation *explanation)
{
	if (explanation->full_upstream) {
		describe_connections(finding, explanation);
		return;
	}
	/* A database builds its row locks from conditions, as a pool does. */
	if (holder_awaits_client(explanation))
		rename_cause(finding, "Lock or pool held for a client, as by an open transaction,");
	describe_contention(finding, explanation);
}

static void describe_serial(struct finding *finding, const struct explanation *explanation)
{
	const struct site *first = explanation->ends.list.items;

	text_append(&finding->title, " in %s",
		    text_of(explanation, activity_name(graph_of(explanation), &first->at)));
	say(finding, explanation, "Where", &explanation->ends);
}

/* The processes of one name that had a CPU. */
struct neighbour {
	const struct task *first;
	uint64_t ns;
	unsigned count;
};

static int compare_neighbours(const void *left, const void *right)
{
	const struct neighbour *a = left, *b = right;

	return COMPARE(b->ns, a->ns) ?: COMPARE(a->first, b->first);
}

static void describe_run_queue(struct finding *finding, const struct explanation *explanation)
{
	CLEANUP(key_index_deinit) struct key_index index = { 0 };
	VEC(struct neighbour) neighbours = { 0 };
	AUTO_FREE char *text = NULL;
	uint64_t all_ns = 0, outside_ns = 0;

	vec_for_each(holder, &explanation->summary->waits.cpu_holders) {
		const struct task *task = &holder->task;

		all_ns += holder->kind == HOLDER_THROTTLE ? 0 : holder->ns;
		if (holder->kind != HOLDER_TASK)
			continue;

		struct neighbour *neighbour =
			keyed_item(&neighbours, &index, task->label ?: task->comm, !task->thread);

		neighbour->first = neighbour->first ?: task;
		neighbour->ns += holder->ns;
		neighbour->count++;
		outside_ns += task->thread ? 0 : holder->ns;
	}
	vec_sort(&neighbours, compare_neighbours);
	for (size_t i = 0; i < MIN(neighbours.count, NAMES_MAX); i++) {
		const struct neighbour *neighbour = &neighbours.items[i];
		const struct task *task = neighbour->first;

		if (i && neighbour->ns < all_ns / 20)
			break;
		text_append(&text, "%s%s (pid %u", i ? ", " : "",
			    text_of(explanation, task->label ?: task->comm), task->pid);
		if (neighbour->count > 1)
			text_append(&text, " and %u more", neighbour->count - 1);
		text_append(&text, "%s) %s", task->thread ? "" : ", not recorded",
			    format_share(neighbour->ns, all_ns).text);
	}
	vec_deinit(&neighbours);
	if (outside_ns > all_ns / 2)
		text_append(&finding->title, " from a noisy neighbour");
	if (text)
		finding_say(finding, "Who had the CPU: %s.", text);
}

static void describe_queue(struct finding *finding, const struct explanation *explanation)
{
	const struct request_stats *stats = explanation->delay->subject->requests;
	const struct request_counts *counts = &stats->totals->counts;

	if (explanation->behind_jobs && counts->queue_ns < explanation->delay->ns / 2) {
		rename_cause(finding, "Thread pool exhausted by work");
		describe_end(finding, explanation);
		return;
	}

	char *text = xasprintf("Queue: %u worker%s", stats->workers, plural(stats->workers));

	if (counts->accept_queue_ns > counts->total_ns / 4)
		text_append(&text, "; connections wait in the accept queue");
	if (stats->listener && stats->listener->peak > 1)
		text_append(&text, " (a backlog of up to %u, of %u allowed)", stats->listener->peak,
			    stats->listener->limit);
	if (stats->listener && stats->listener->drops)
		text_append(&text, "; %u were dropped", stats->listener->drops);
	text_append(&text, ".");
	vec_push(&finding->evidence, text);
	describe_waiter(finding, explanation);
}

static void describe_upstream(struct finding *finding, const struct explanation *explanation)
{
	const struct catalog *catalog = graph_of(explanation)->recording->catalog;
	const struct delay *delay = explanation->delay;
	AUTO_FREE char *name = upstream_name(catalog, explanation->ends.list.items[0].at.upstream);

	vec_for_each(stats, &explanation->summary->requests.list) {
		AUTO_FREE char *other = upstream_name(catalog, stats->endpoint);

		if (stats->role != REQUEST_MADE || !stats->count || strcmp(name, other) != 0 ||
		    stats == delay->subject->requests)
			continue;
		finding_say(finding, "Upstream: %s request%s to it, median %s, slowest %s.",
			    format_count(stats->count).text, plural(stats->count),
			    format_duration(stats->p50_ns).text,
			    format_duration(stats->max_ns).text);
		/* No one answer explains the time. */
		if (delay->count && stats->p99_ns < delay->ns / delay->count / MANY_CALLS)
			rename_cause(finding, "Too many calls to upstream");
	}
	text_append(&finding->title, " %s", name);
	/* An event loop's stack is that of its poll, whichever request waits. */
	if (!explanation->ends.list.items[0].at.idle)
		say_end(finding, explanation);

	const struct wait *longest = explanation->ends.list.items[0].at.wait;

	if (longest && longest->began_before && longest->unfinished)
		finding_say(finding, "The wait began before the recording. A subscription without "
				     "news would look the same.");
}

static void describe_unseen(struct finding *finding, const struct explanation *explanation)
{
	(void)explanation;
	finding_say(finding,
		    "That is normal for a long poll, such as Redis's BLPOP. Any other request "
		    "waited for a timer, an async lock or pool, or a call over UDP or HTTP/2.");
}

const struct delay_words delay_words[DELAY_KIND_COUNT] = {
	[DELAY_STOPPED] = { .headline = "Process stopped",
			    .spent = "stopped, traced or frozen",
			    .advice = "find what stops it, such as a CPU limiter, a debugger or a "
				      "paused container",
			    .describe = describe_stop },
	[DELAY_THROTTLED] = { .headline = "CPU throttling",
			      .spent = "throttled by the cgroup's CPU quota",
			      .advice = "raise the quota (the container's CPU limit), or use less "
					"CPU time",
			      .describe = describe_throttling },
	[DELAY_PAUSE] = { .headline = "GC pause",
			  .spent = "stopped in stop-the-world pauses",
			  .advice = "remove what sets them off; else allocate less, or tune the "
				    "heap or the collector",
			  .describe = describe_pause },
	[DELAY_GIL] = { .headline = "GIL contention",
			.spent = "waiting for the GIL",
			.advice = "move the holder's work to another process, or into code that "
				  "releases the GIL",
			.describe = describe_gil },
	[DELAY_LOCK] = { .headline = "Lock contention",
			 .spent = "waiting for a lock",
			 .advice = "do less while holding the lock, or split it",
			 .describe = describe_contention },
	[DELAY_POOL] = { .headline = "Pool exhausted",
			 .spent = "waiting for their turn",
			 .advice = "make the pool larger, or give each item back sooner",
			 .describe = describe_pool },
	[DELAY_STALL] = { .headline = "Event loop blocked",
			  .spent = "with the loop kept from its poll",
			  .advice = "move that work off the event loop, make it asynchronous, or "
				    "split it up",
			  .describe = describe_waiter },
	[DELAY_SERIAL] = { .headline = "Serial step",
			   .spent = "with only one CPU at work",
			   .advice = "speed up or split that step, or let other work run beside it",
			   .describe = describe_serial },
	[DELAY_RUN_QUEUE] = { .headline = "CPU contention",
			      .spent = "on the run queue, waiting for a CPU",
			      .advice = "give it more CPUs or a higher priority, or run less "
					"beside it",
			      .describe = describe_run_queue },
	[DELAY_SATURATED] = { .headline = "All workers busy",
			      .spent = "queued behind other requests",
			      .advice = "add workers, or shorten what keeps them busy",
			      .describe = describe_queue },
	[DELAY_MEMORY] = { .headline = "Memory pressure",
			   .spent = "in page faults and memory reclaim",
			   .advice = "raise the memory limit, or shrink the working set",
			   .describe = describe_end },
	[DELAY_UPSTREAM] = { .headline = "Slow upstream",
			     .spent = "waiting for its answer",
			     .advice = "record that service next; here, cache its answers or ask "
				       "it less often",
			     .describe = describe_upstream },
	[DELAY_BACKPRESSURE] = { .headline = "Slow reader",
				 .spent = "waiting to write to a full pipe or socket",
				 .advice = "speed up the reader, or write less or from another "
					   "thread",
				 .describe = describe_waiter },
	[DELAY_SYNC] = { .headline = "Commit waits for the disk",
			 .spent = "waiting for data to be synced",
			 .advice = "sync less often or in batches, or use a faster disk",
			 .describe = describe_end },
	[DELAY_DISK] = { .headline = "Slow disk I/O",
			 .spent = "waiting for the disk",
			 .advice = "read or write less, cache more, or use a faster disk",
			 .describe = describe_end },
	[DELAY_SCAN] = { .headline = "Full table scan",
			 .spent = "going through all rows of a table",
			 .advice =
				 "find the query with EXPLAIN, and add an index for its condition",
			 .describe = describe_end },
	[DELAY_UNSEEN] = { .headline = "The recording cannot tell",
			   .spent = "put aside by the event loop",
			   .advice = "record the services that it calls too, or trace those "
				     "requests in the program",
			   .describe = describe_unseen },
	[DELAY_SLEEP] = { .headline = "Sleep",
			  .spent = "asleep until a timer ended",
			  .advice = "shorten the sleep or timeout, or wait for the event itself",
			  .describe = describe_end },
	[DELAY_CPU] = { .headline = "CPU work",
			.spent = "running on a CPU",
			.advice = "make that code faster, or run it less often",
			.describe = describe_end },
	[DELAY_WAIT] = { .headline = "Long wait",
			 .spent = "blocked",
			 .advice = "record what it waits for too, if that is another process",
			 .describe = describe_end },
};
