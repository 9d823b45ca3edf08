/* The causes that findings name. To add one, add a row to the table at the end, with a function
 * that says which steps are its. */
#include "analysis/findings/site_wording.h"
#include "analysis/findings/wording.h"

enum {
	NAMES_MAX = 3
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

static void say_end(struct finding *finding, const struct explanation *explanation)
{
	const struct sites *waiters = &explanation->waiters;

	say(finding, explanation, "Where", &explanation->ends);
	if (!are_alike(waiters, &explanation->ends) &&
	    waiters->list.items[0].at.state == STATE_BLOCKED &&
	    waiters->list.items[0].at.thread != explanation->ends.list.items[0].at.thread) {
		AUTO_FREE char *waiter = word_site(graph_of(explanation), waiters->list.items);

		finding_say(finding, "Held up by it: %s.", waiter);
	}
}

static void describe_end(struct finding *finding, const struct explanation *explanation,
			 char **headline)
{
	append_place(headline, graph_of(explanation), &explanation->ends);
	say_end(finding, explanation);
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

		if (group->idle || group->waits.pid != waiters->waits.pid ||
		    group->waits.reason == REASON_MUTEX ||
		    group->waits.ns > graph->recording->recorded_ns || named == NAMES_MAX)
			continue;

		AUTO_FREE char *deed = word_wait(graph, &cause, group->waits.ns);

		text_append(&text, "%s%s", named++ ? ", or one that " : "", deed);
	}
	if (text)
		finding_say(finding, "Holder: not known. It may be a goroutine that %s.", text);
}

static bool holder_awaits_client(const struct explanation *explanation)
{
	const struct site *holder = explanation->holders.list.items;

	return holder && holder->at.state == STATE_BLOCKED &&
	       catalog_object(graph_of(explanation)->recording->catalog, holder->at.cause.object)
			       ->origin == ORIGIN_ACCEPT;
}

static void describe_contention(struct finding *finding, const struct explanation *explanation,
				char **headline)
{
	append_place(headline, graph_of(explanation), &explanation->waiters);
	say(finding, explanation, "Where", &explanation->waiters);
	say(finding, explanation, "Holder", &explanation->holders);
	if (!explanation->holders.list.count && explanation->waiters.list.count &&
	    explanation->waiters.list.items[0].at.tasks)
		say_lone_tasks(finding, explanation, explanation->waiters.list.items[0].at.tasks);
	if (!are_alike(&explanation->holders, &explanation->ends) &&
	    explanation->holders.list.items[0].at.state == STATE_BLOCKED &&
	    explanation->ends.list.items[0].ns > explanation->delay->ns / 3)
		say(finding, explanation, "Behind that", &explanation->ends);
}

static bool blocks_for(const struct step *step, enum reason reason)
{
	return step->end.state == STATE_BLOCKED && step->end.cause.reason == reason;
}

static bool is_throttled(const struct step *step)
{
	return step->end.state == STATE_RUNNABLE && step->end.cause.reason == REASON_THROTTLED;
}

static void describe_throttling(struct finding *finding, const struct explanation *explanation,
				char **headline)
{
	(void)headline;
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
			    word_function(graph_of(explanation),
					  explanation->summary->cpu.stacks.items[0].stack));
}

static bool is_paused(const struct step *step)
{
	return step->paused;
}

static void describe_pause(struct finding *finding, const struct explanation *explanation,
			   char **headline)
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
	if (!longest->collects_garbage) {
		free(*headline);
		*headline = xstrdup("Stop-the-world pause");
	}
	finding_say(finding, "Pauses: %s of %s%s%s%s, %s in all and up to %s.",
		    format_count(count).text, text_of(explanation, longest->operation),
		    longest->cause ? " (" : "", text_of(explanation, longest->cause),
		    longest->cause ? ")" : "", format_duration(ns).text,
		    format_duration(longest->duration_ns).text);
	if (longest->requester == NO_THREAD || !longest->stack)
		return;

	AUTO_FREE char *who = word_thread(graph->recording, longest->requester, 0);

	finding_say(finding, "Set off by: %s in %s.", who, word_function(graph, longest->stack));
	say_stack(finding, graph, longest->stack);
}

static bool waits_for_gil(const struct step *step)
{
	return step->contention == CONTENTION_GIL;
}

/* Its waits end at a timeout and name no holder. But whoever runs Python holds it. */
static void describe_gil(struct finding *finding, const struct explanation *explanation,
			 char **headline)
{
	CLEANUP(sites_deinit) struct sites rivals = { 0 };
	uint64_t running_ns = 0;

	explanation_find_rivals(explanation, &rivals);
	vec_for_each(site, &rivals.list)
		running_ns += site->ns;
	if (rivals.list.count)
		text_append(headline, " from work");
	append_place(headline, graph_of(explanation), &rivals);
	say_sites(finding, graph_of(explanation), "Holder", &rivals, running_ns);
}

static bool waits_for_lock(const struct step *step)
{
	return step->contention == CONTENTION_LOCK;
}

static bool waits_for_pool(const struct step *step)
{
	return step->contention == CONTENTION_POOL;
}

/* A database builds its row locks from conditions, as a pool does. */
static void describe_pool(struct finding *finding, const struct explanation *explanation,
			  char **headline)
{
	if (holder_awaits_client(explanation)) {
		free(*headline);
		*headline = xstrdup("Lock or pool held for a client, as by an open transaction,");
	}
	describe_contention(finding, explanation, headline);
}

static bool is_stalled(const struct step *step)
{
	return step->stalled;
}

static bool is_serial(const struct step *step)
{
	return step->serial && step->end.state != STATE_BLOCKED;
}

static void describe_serial(struct finding *finding, const struct explanation *explanation,
			    char **headline)
{
	const struct site *first = explanation->ends.list.items;

	text_append(headline, " in %s",
		    text_of(explanation, activity_name(graph_of(explanation), &first->at)));
	say(finding, explanation, "Where", &explanation->ends);
}

static bool is_runnable(const struct step *step)
{
	return step->end.state == STATE_RUNNABLE;
}

static void describe_run_queue(struct finding *finding, const struct explanation *explanation,
			       char **headline)
{
	const struct wait_tables *tables = &explanation->summary->waits;
	AUTO_FREE char *text = NULL;
	uint64_t all_ns = 0, outside_ns = 0;
	unsigned named = 0;

	vec_for_each(holder, &tables->cpu_holders) {
		all_ns += holder->kind == HOLDER_THROTTLE ? 0 : holder->ns;
		outside_ns += holder->kind == HOLDER_TASK && !holder->task.thread ? holder->ns : 0;
	}
	vec_for_each(holder, &tables->cpu_holders) {
		if (holder->kind != HOLDER_TASK || (named && holder->ns < all_ns / 20) ||
		    named == NAMES_MAX)
			continue;
		text_append(&text, "%s%s (pid %u%s) %s", named++ ? ", " : "",
			    text_of(explanation, holder->task.label ?: holder->task.comm),
			    holder->task.pid, holder->task.thread ? "" : ", not recorded",
			    format_share(holder->ns, all_ns).text);
	}
	if (outside_ns > all_ns / 2)
		text_append(headline, " from a noisy neighbour");
	if (text)
		finding_say(finding, "Who had the CPU: %s.", text);
}

static bool is_queued(const struct step *step)
{
	return step->queued;
}

static void describe_queue(struct finding *finding, const struct explanation *explanation,
			   char **headline)
{
	const struct request_stats *stats = explanation->delay->subject->requests;
	const struct request_counts *counts = &stats->totals->counts;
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
	describe_end(finding, explanation, headline);
}

static bool awaits_upstream(const struct step *step)
{
	return step->end.upstream;
}

static void describe_upstream(struct finding *finding, const struct explanation *explanation,
			      char **headline)
{
	const struct catalog *catalog = graph_of(explanation)->recording->catalog;
	AUTO_FREE char *name = word_upstream(catalog, explanation->ends.list.items[0].at.upstream);

	text_append(headline, " %s", name);
	vec_for_each(stats, &explanation->summary->requests.list) {
		AUTO_FREE char *other = word_upstream(catalog, stats->endpoint);

		if (stats->role == REQUEST_MADE && stats->count && !strcmp(name, other) &&
		    stats != explanation->delay->subject->requests)
			finding_say(finding, "Upstream: %s request%s to it, median %s, slowest %s.",
				    format_count(stats->count).text, plural(stats->count),
				    format_duration(stats->p50_ns).text,
				    format_duration(stats->max_ns).text);
	}
	/* An event loop's stack is that of its poll, whichever request waits. */
	if (!explanation->ends.list.items[0].at.idle)
		say_end(finding, explanation);
}

static bool lacks_memory(const struct step *step)
{
	return step->reclaiming || blocks_for(step, REASON_PAGE_FAULT);
}

static bool cannot_send(const struct step *step)
{
	return step->end.state == STATE_BLOCKED &&
	       step->summary->graph->traits[step->end.cause.stack].kernel_activity & KERNEL_SENDS;
}

static bool syncs(const struct step *step)
{
	return blocks_for(step, REASON_DISK_SYNC);
}

static bool uses_disk(const struct step *step)
{
	return blocks_for(step, REASON_DISK_READ) || blocks_for(step, REASON_DISK_WRITE);
}

static bool sleeps(const struct step *step)
{
	const struct wait *wait = step->end.wait;

	if (step->end.state != STATE_BLOCKED ||
	    (step->end.idle && step->subject->kind == SUBJECT_THREADS))
		return false;
	return cause_purpose(step->summary->graph, &step->end.cause) == REASON_SLEEP ||
	       (wait && wait->waker.kind == WAKER_TIMER && step->end.cause.reason == REASON_POLL);
}

static bool computes(const struct step *step)
{
	return step->end.state == STATE_ON_CPU;
}

/* A request or a call is being waited for, so there even a wait that looks idle counts. */
static bool waits_otherwise(const struct step *step)
{
	return !step->end.idle || step->subject->kind == SUBJECT_SERVED ||
	       step->subject->kind == SUBJECT_SPAN;
}

static void describe_other(struct finding *finding, const struct explanation *explanation,
			   char **headline)
{
	describe_end(finding, explanation, headline);
	if (explanation->ends.list.items[0].at.idle)
		finding_say(finding,
			    "The thread had nothing to do meanwhile, so the wait is inside the "
			    "program: an async lock, pool or queue, or a long poll.");
}

/* A cause comes before those that it leads to: a throttled thread holds its lock for longer, and a
 * lock keeps all workers busy. */
const struct delay_kind delay_kinds[] = {
	{ "throttled", is_throttled, "CPU throttling", "throttled by the cgroup's CPU quota",
	  "raise the quota (the container's CPU limit), or use less CPU time", 2, 20,
	  describe_throttling },
	{ "pause", is_paused, "GC pause", "stopped in stop-the-world pauses",
	  "remove what sets them off; else allocate less, or tune the heap or the collector", 2, 50,
	  describe_pause },
	{ "gil", waits_for_gil, "GIL contention", "waiting for the GIL",
	  "move the holder's work to another process, or into code that releases the GIL", 2, 10,
	  describe_gil },
	{ "lock", waits_for_lock, "Lock contention", "waiting for a lock",
	  "do less while holding the lock, or split it", 2, 10, describe_contention },
	{ "pool", waits_for_pool, "Pool exhausted", "waiting for their turn",
	  "make the pool larger, or give each item back sooner", 2, 10, describe_pool },
	{ "stall", is_stalled, "Event loop blocked", "with the loop kept from its poll",
	  "move that work off the event loop, make it asynchronous, or split it up", 50, 40,
	  describe_end },
	{ "serial", is_serial, "Serial step", "with only one CPU at work",
	  "speed up or split that step, or let other work run beside it", 300, 300,
	  describe_serial },
	{ "run-queue", is_runnable, "CPU contention", "on the run queue, waiting for a CPU",
	  "give it more CPUs or a higher priority, or run less beside it", 5, 100,
	  describe_run_queue },
	{ "saturated", is_queued, "All workers busy", "queued behind other requests",
	  "add workers, or shorten what keeps them busy", 5, 50, describe_queue },
	{ "memory", lacks_memory, "Memory pressure", "in page faults and memory reclaim",
	  "raise the memory limit, or shrink the working set", 5, 50, describe_end },
	{ "upstream", awaits_upstream, "Slow upstream", "waiting for its answer",
	  "record that service next; here, cache its answers or ask it less often", 100, 50,
	  describe_upstream },
	{ "backpressure", cannot_send, "Slow reader", "waiting to write to a full pipe or socket",
	  "speed up the reader, or write less or from another thread", 5, 50, describe_end },
	{ "sync", syncs, "Commit waits for the disk", "waiting for data to be synced",
	  "sync less often or in batches, or use a faster disk", 10, 50, describe_end },
	{ "disk", uses_disk, "Slow disk I/O", "waiting for the disk",
	  "read or write less, cache more, or use a faster disk", 10, 50, describe_end },
	{ "sleep", sleeps, "Sleep", "asleep until a timer ended",
	  "shorten the sleep or timeout, or wait for the event itself", 100, 50, describe_end },
	{ "cpu", computes, "CPU work", "running on a CPU",
	  "make that code faster, or run it less often", 100, 50, describe_end },
	{ "wait", waits_otherwise, "Long wait", "blocked",
	  "record what it waits for too, if that is another process", 100, 50, describe_other },
};

const size_t delay_kind_count = ARRAY_SIZE(delay_kinds);

const struct delay_kind *delay_kind_of(const struct step *step)
{
	for (size_t i = 0; i < delay_kind_count; i++)
		if (delay_kinds[i].claims(step))
			return &delay_kinds[i];
	return NULL;
}
