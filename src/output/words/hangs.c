/* Findings about waits that do not end. */
#include "output/words/writers.h"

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
	point_at(writer, finding, deadlock->waits.items[0]->thread, deadlock->seen);
	text_append(&finding->command, " --stacks");
}

static void say_suspects(const struct writer *writer, struct finding *finding,
			 const struct explanation *explanation)
{
	CLEANUP(sites_deinit) struct sites suspects = { 0 };
	const struct sites *waiters = &explanation->waiters;
	const struct wait *rarest =
		waiters->list.items[MIN(waiters->list.count, SITES_MAX) - 1].at.wait;

	explanation_find_suspects(explanation, &suspects);
	say_each(finding, writer->graph, "Likely holder, as still as its waiters", "Or", &suspects);
	if (!suspects.list.count)
		finding_say(finding,
			    "The lock names no holder. If each of the waiters holds a lock "
			    "that another wants, this is a deadlock.");
	/* The one that is unlike the others is at the head of the queue. */
	if (rarest && waiters->list.count > 1)
		point_at(writer, finding, rarest->thread, wait_whole(writer->graph, rarest));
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
	point_at_worst(writer, finding, explanation);
	say_each(finding, writer->graph, "Where", "Also", &explanation->waiters);
	say_sites(finding, writer->graph, "Holder", &explanation->holders, delay->ns);
	if (on_lock && first && !explanation->holders.list.count && !first->at.cause.holder)
		say_suspects(writer, finding, explanation);
	finding_say(finding, "Try: %s.",
		    on_lock ? "end the holder or let it finish, and put a timeout on the lock"
			    : delay_words[delay->kind].advice);
}
