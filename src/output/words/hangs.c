/* Findings about waits that do not end. */
#include "output/words/writers.h"

enum {
	SUSPECTS_MAX = 3
};

static void append_since(char **title, const struct writer *writer, uint64_t time_ns)
{
	if (time_ns <= writer->recording->start_ns)
		text_append(title, ", since before the recording.");
	else
		text_append(title, ", since %s.",
			    recording_clock_time(writer->recording, time_ns).text);
}

void write_deadlock(const struct writer *writer, const struct deadlock *deadlock)
{
	size_t count = deadlock->waits.count;
	struct finding *finding = writer_add(
		writer, "deadlock",
		count == 1 ? xstrdup("Deadlock: a thread waits for a lock that it holds itself")
			   : xasprintf("Deadlock: %zu threads wait for each other's locks", count));

	append_since(&finding->title, writer, deadlock->began_before ? 0 : deadlock->seen.from_ns);
	finding->alarming = true;
	vec_for_each(member, &deadlock->waits) {
		const struct wait *wait = *member;
		AUTO_FREE char *waiter = word_thread(writer->recording, wait->thread, 0);
		AUTO_FREE char *owner = word_thread(writer->recording, wait->waiter->lock_owner, 0);
		AUTO_FREE char *lock =
			word_object(writer->recording->catalog, wait->waiter->cause.object);

		finding_say(finding, "%s waits for %s, held by %s.", waiter, lock ?: "a lock",
			    owner);
		say_stack(finding, writer->graph, wait->waiter->cause.stack);
	}
	finding_say(finding, "Try: %s.",
		    count == 1 ? "release the lock before taking it again"
			       : "take the locks in the same order everywhere");
	finding->thread = deadlock->waits.items[0]->thread;
	finding->interval = deadlock->seen;
	finding->command =
		word_why_command(writer->input, writer->recording, finding->thread, deadlock->seen);
	text_append(&finding->command, " --stacks");
}

/* How many frames two stacks share, from the outermost in. */
static unsigned shared_depth(const struct wait_graph *graph, stack_id a, stack_id b)
{
	const struct catalog *catalog = graph->recording->catalog;

	while (a && b && graph->traits[a].by_name != graph->traits[b].by_name) {
		if (graph->traits[a].depth >= graph->traits[b].depth)
			a = catalog_stack(catalog, a).caller;
		else
			b = catalog_stack(catalog, b).caller;
	}
	return a && b ? graph->traits[a].depth : 0;
}

/* The wait that the thread was in for all of the time, unless it is one for a lock. */
static const struct wait *standstill(const struct wait_graph *graph, thread_index thread,
				     struct interval during)
{
	const struct lane *lane = graph_lane(graph, thread);
	const struct wait *last =
		lane->waits.count ? &lane->waits.items[lane->waits.count - 1] : NULL;

	if (!last || !last->unfinished || wait_is_for_lock(graph, last) ||
	    wait_first_part(graph, last)->start_ns > during.from_ns)
		return NULL;
	return last;
}

/* A lock that names no owner is held by a thread that does the same kind of work as its waiters,
 * and that has not moved either. A database says in a session's title if a transaction is open. */
static void say_suspects(const struct writer *writer, struct finding *finding,
			 const struct instance *waiter, stack_id waiting_at)
{
	const struct wait *suspects[SUSPECTS_MAX];
	unsigned best = 1, count = 0;
	AUTO_FREE char *text = NULL;

	for (thread_index i = 0; i < graph_thread_count(writer->graph); i++) {
		const struct wait *wait = standstill(writer->graph, i, waiter->interval);

		if (!wait || writer->graph->traits[wait->waiter->cause.stack].keeps_house ||
		    writer->graph->traits[wait->waiter->cause.stack].primitive == PRIMITIVE_JOIN)
			continue;

		unsigned likeness =
			strstr(catalog_string(writer->recording->catalog, wait->waiter->label),
			       "transaction")
				? UINT16_MAX
				: shared_depth(writer->graph, wait->waiter->cause.stack,
					       waiting_at);

		count = likeness > best ? 0 : count;
		best = MAX(best, likeness);
		if (likeness == best && count < SUSPECTS_MAX)
			suspects[count++] = wait;
	}
	for (unsigned i = 0; i < count; i++) {
		struct site site = { .at = { suspects[i]->thread, suspects[i]->waiter->comm,
					     STATE_BLOCKED, suspects[i]->waiter->cause, suspects[i],
					     .idle = true } };
		AUTO_FREE char *deed = word_site(writer->graph, &site);

		text_append(&text, "%s%s", i ? "; " : "", deed);
	}
	if (text)
		finding_say(finding, "Likely holder, as still as its waiters: %s.", text);
	else
		finding_say(finding,
			    "The lock names no holder. If each of the waiters holds a lock "
			    "that another wants, this is a deadlock.");
}

static void say_waiters(const struct writer *writer, struct finding *finding,
			const struct explanation *explanation)
{
	const struct sites *waiters = &explanation->waiters;
	AUTO_FREE char *text = NULL;

	/* The few at the head of a queue matter as much as the many behind them. */
	for (size_t i = 0; i < MIN(waiters->list.count, SUSPECTS_MAX); i++) {
		AUTO_FREE char *deed = word_site(writer->graph, &waiters->list.items[i]);

		text_append(&text, "%s%s", i ? "; " : "", deed);
	}
	if (!text)
		return;
	finding_say(finding, "Where: %s.", text);
	say_stack(finding, writer->graph, waiters->list.items[0].at.cause.stack);
}

void write_hang(const struct writer *writer, const struct explanation *explanation)
{
	const struct delay *delay = explanation->delay;
	double threads = 0;

	for (size_t i = 0; i < delay->subject->instances.count; i++)
		if (delay->instance_ns[i] > delay->subject->instances.items[i].ns / 2)
			threads += delay->subject->instances.items[i].weight;

	uint64_t count = MAX(rounded(threads), 1);
	struct finding *finding = writer_add(
		writer, "hang",
		xasprintf("Hang: %s thread%s been %s for %s and more", format_count(count).text,
			  count == 1 ? " has" : "s have", delay_words[delay->kind].spent,
			  format_duration(explanation->worst->ns).text));
	const struct site *first = explanation->waiters.list.items;
	bool on_lock = delay->kind == DELAY_LOCK;

	append_since(&finding->title, writer, explanation->worst->interval.from_ns);
	finding->alarming = true;
	if (!explanation->worst->unfinished)
		finding_say(
			finding, "It ended at %s.",
			recording_clock_time(writer->recording, explanation->worst->interval.to_ns)
				.text);
	say_waiters(writer, finding, explanation);
	say_sites(finding, writer->graph, "Holder", &explanation->holders, delay->ns);
	if (on_lock && first && !explanation->holders.list.count && !first->at.cause.holder)
		say_suspects(writer, finding, explanation->worst, first->at.cause.stack);
	finding_say(finding, "Try: %s.",
		    on_lock ? "end the holder or let it finish, and put a timeout on the lock"
			    : delay_words[delay->kind].advice);
	point_at_worst(writer, finding, explanation);
}
