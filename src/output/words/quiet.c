/* The verdict where no problem was found, with the figures that it rests on. */
#include "analysis/findings/standstill.h"
#include "output/words/writers.h"

enum {
	DELAYS_MAX = 2,
};

static char *word_figures(const char *what, uint64_t count, uint64_t p50_ns, uint64_t p99_ns)
{
	return xasprintf("Nothing is wrong: %s %s took %s (median), and 99%% at most %s.",
			 format_count(count).text, what, format_duration(p50_ns).text,
			 format_duration(p99_ns).text);
}

static uint64_t explained_ns(const delay_vec *delays, const struct subject *subject)
{
	uint64_t ns = 0;

	vec_for_each(delay, delays)
		ns += delay->subject == subject ? delay->ns : 0;
	return ns;
}

/* NULL if the threads only waited for work, or a command stands still. */
static char *word_verdict(const struct writer *writer, const struct subject **judged,
			  const delay_vec *delays)
{
	const struct summary *summary = writer->summary;

	vec_for_each(delay, delays) {
		const struct subject *subject = *judged = delay->subject;

		if (subject->kind == SUBJECT_COMMAND)
			return xasprintf(explained_ns(delays, subject) < subject->p50_ns / 2
						 ? "The recording cannot tell: the command took "
						   "%s, mostly waiting for input or work."
						 : "Nothing is wrong: the command took %s, and no "
						   "wait holds it up.",
					 format_duration(subject->p50_ns).text);
		if (subject->p50_ns) {
			AUTO_FREE char *what = word_instances(writer, subject);

			if (delay->is_evenly_slow)
				return xasprintf(
					"The recording cannot tell if %s (median) is too slow for "
					"%s: it has no quick ones to compare with.",
					format_duration(subject->p50_ns).text, what);
			return word_figures(what, subject->count, subject->p50_ns, subject->p99_ns);
		}
	}
	*judged = NULL;
	vec_for_each(stats, &summary->requests.list) {
		if (stats->count && !filter_names_threads(summary->selection.filter)) {
			AUTO_FREE char *what = word_instances(
				writer, &(struct subject){ .kind = stats->role == REQUEST_SERVED
									   ? SUBJECT_SERVED
									   : SUBJECT_MADE,
							   .requests = stats });

			return word_figures(what, stats->count, stats->p50_ns, stats->p99_ns);
		}
	}
	if (!threads_did_work(summary) || command_still_since_ns(summary))
		return NULL;
	return xasprintf(
		"Nothing is wrong that threads can show: they were busy for %s, and %s idle.",
		format_duration(summary_active_ns(summary)).text,
		format_share(summary->all_idle_ns, totals_sum(&summary->totals)).text);
}

static void say_delay(const struct writer *writer, struct finding *finding,
		      const struct delay *delay, bool with_stack)
{
	CLEANUP(explanation_deinit) struct explanation explanation = { 0 };

	explanation_init(&explanation, writer->diagnosis->stepper, writer->summary, delay);

	const struct sites *sites = explanation.ends.list.count && !explanation.holders.list.count
					    ? &explanation.ends
					    : &explanation.waiters;

	if (!sites->list.count)
		return;

	AUTO_FREE char *deed = word_site(writer->graph, sites->list.items);

	finding_say(finding, "%s of the %s is spent %s; most of all, %s.",
		    format_share(delay->ns, delay->whole_ns).text,
		    delay->subject->kind == SUBJECT_THREADS ? "busy time" : "time",
		    delay->kind == DELAY_UPSTREAM ? "upstream" : delay_words[delay->kind].spent,
		    deed);
	if (with_stack)
		say_stack(finding, writer->graph, sites->list.items[0].at.cause.stack);
	if (finding->thread == NO_THREAD)
		point_at_worst(writer, finding, &explanation);
}

/* The greatest delay of the subject, and its greatest that is not about a CPU. */
static void say_delays(const struct writer *writer, struct finding *finding,
		       const delay_vec *delays, const struct subject *subject)
{
	uint64_t rest_ns = explained_ns(delays, subject);
	size_t said = 0;

	vec_for_each(delay, delays) {
		if (delay->subject != subject || said == DELAYS_MAX ||
		    (said && (delay_kinds[delay->kind].is_about_cpu || delay->ns < rest_ns / 20)))
			continue;
		/* A crowded machine must not hide what the program itself waits for. */
		rest_ns -= delay->kind == DELAY_RUN_QUEUE ? delay->ns : 0;
		say_delay(writer, finding, delay, !said++);
		if (delay->is_evenly_slow)
			finding_say(finding,
				    "If they used to be quicker, that is the cause. Try: %s.",
				    delay_words[delay->kind].advice);
	}
}

static void say_doubts(const struct writer *writer, struct finding *finding)
{
	if (writer->recording->sample_only_ns)
		finding_say(finding, "Samples can miss rare delays and slow requests. To see them, "
				     "record without --sample-only.");
	vec_for_each(stats, &writer->summary->requests.list) {
		if (stats->has_turns || stats->role != REQUEST_SERVED)
			continue;
		finding_say(finding,
			    "Requests on %s cannot be timed, since they overlap on a connection as "
			    "in HTTP/2. To time them, record with --span FUNCTION.",
			    catalog_object_text(writer->recording->catalog, stats->endpoint));
		return;
	}
}

static char *word_rest(const struct writer *writer)
{
	uint64_t since_ns = command_still_since_ns(writer->summary);

	if (!since_ns)
		return xstrdup("The recording cannot tell: the threads only waited for work.");
	return xasprintf(
		"The recording cannot tell: the command had not ended, and had stood still for %s.",
		format_duration(writer->recording->end_ns - since_ns).text);
}

static void say_rest(const struct writer *writer, struct finding *finding)
{
	finding_say(finding, "If the program should have been busy, no work reached it, or it is "
			     "stuck in one of the idle waits.");
	say_still(writer, finding, 0);
	if (!command_still_since_ns(writer->summary))
		finding_say(finding, "Try: record while it is slow, and add its clients with -p. A "
				     "request that it read before the recording is not seen.");
}

void write_quiet(const struct writer *writer)
{
	const delay_vec *delays = &writer->diagnosis->delays;
	const struct subject *judged = NULL;
	char *verdict = word_verdict(writer, &judged, delays);
	struct finding *finding = writer_add(writer, "quiet", verdict ?: word_rest(writer));

	if (!verdict) {
		say_rest(writer, finding);
	} else if (judged && judged->p50_ns >= 2 * writer->summary->threshold_ns) {
		say_delays(writer, finding, delays, judged);
	} else {
		/* What is shorter than the threshold shows only in the sum of many. */
		CLEANUP(subject_deinit)
		struct subject threads = subject_of_threads(writer->summary);
		CLEANUP(delays_deinit) delay_vec busy = { 0 };

		delays_measure(&busy, writer->diagnosis->stepper, writer->summary, &threads);
		say_delays(writer, finding, &busy, &threads);
	}
	if (judged && judged->kind == SUBJECT_COMMAND)
		say_launch(writer, finding);
	say_doubts(writer, finding);
}
