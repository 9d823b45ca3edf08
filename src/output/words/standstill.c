/* Findings about a program that is stuck, and has no path to follow. */
#include "analysis/findings/standstill.h"
#include "analysis/findings/task_steps.h"
#include "output/words/writers.h"

void say_still(const struct writer *writer, struct finding *finding, uint32_t pid)
{
	CLEANUP(sites_deinit) struct sites still = { 0 };

	sites_of_standstill(&still, writer->summary, pid);
	say_each(finding, writer->graph, "Standing still", "Also", &still);
	if (still.list.count && still.list.items[0].at.wait)
		point_at(writer, finding, still.list.items[0].at.thread,
			 wait_whole(writer->graph, still.list.items[0].at.wait));
}

static bool write_stuck_tasks(const struct writer *writer)
{
	const struct task_group *stuck = tasks_stuck_on_mutex(writer->summary);

	if (!stuck)
		return false;

	uint64_t recorded_ns = writer->recording->recorded_ns;
	uint64_t count = rounded(stuck->waits.last_dormant);
	struct finding *finding = writer_add(
		writer, "hang",
		xasprintf("Hang: %s goroutine%s been waiting for a lock for %s and more, since "
			  "before the recording.",
			  format_count(count).text, count == 1 ? " has" : "s have",
			  format_duration(recorded_ns).text));
	AUTO_FREE char *where =
		word_site(writer->graph, &(struct site){ .at = activity_of_tasks(stuck) });

	finding->alarming = true;
	finding_say(finding, "Where: %s.", where);
	say_stack(finding, writer->graph, stuck->waits.stack);
	if (stuck->holder) {
		AUTO_FREE char *holder = word_site(
			writer->graph, &(struct site){ .at = activity_of_tasks(stuck->holder) });

		finding_say(finding, "Likely holder: %s.", holder);
	}
	finding_say(finding, "Try: look for a path that does not unlock it, and for a holder that "
			     "is stuck itself.");
	return true;
}

static void write_unread(const struct writer *writer)
{
	struct unread_requests unread = requests_left_unread(writer->summary);

	/* A program that works on may have no use for that data. */
	if (!unread.count || threads_did_work(writer->summary))
		return;

	struct finding *finding = writer_add(
		writer, "hang",
		xasprintf("Hang: %s request%s on %s %s lain unread, the oldest for %s and more.",
			  format_count(unread.count).text, plural(unread.count),
			  catalog_object_text(writer->recording->catalog, unread.oldest->endpoint),
			  unread.count == 1 ? "has" : "have",
			  format_duration(unread.oldest->duration_ns).text));

	finding->alarming = true;
	say_still(writer, finding, unread.oldest->pid);
	finding_say(finding, "Try: end what holds up the threads that should read them, and put a "
			     "timeout on it.");
}

void write_standstill(const struct writer *writer)
{
	if (!write_stuck_tasks(writer))
		write_unread(writer);
}
