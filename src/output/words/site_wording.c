/* Lines of evidence about the sites of an explanation. */
#include "analysis/findings/request_index.h"
#include "output/words/writers.h"

enum {
	EVIDENCE_FRAMES = 6,
	/* The share that the first site needs, and that the others do. */
	FIRST_DIVISOR = 100,
	MINOR_DIVISOR = 8,
};

static char *word_who(const struct wait_graph *graph, const struct site *site)
{
	const struct activity *at = &site->at;
	string_id name = activity_name(graph, at);

	if (at->tasks)
		return xstrdup(at->tasks->waits.task_kind == TASK_GOROUTINE ? "goroutines"
									    : "tasks");
	if (!site->several_threads)
		return word_thread(graph->recording, at->thread, name);

	AUTO_FREE char *family = family_name(graph->recording, name, site->several_names);

	return xasprintf("%s threads", family);
}

/* Whoever had what it waited for, where the path cannot follow. */
static void append_outsider(char **text, const struct wait_graph *graph, const struct activity *at)
{
	const struct task *waker = at->wait ? &at->wait->waker->task : NULL;

	if (at->cause.holder) {
		text_append(text, ", held by %s",
			    catalog_object_text(graph->recording->catalog, at->cause.holder));
	} else if (waker && at->wait->waker->kind == WAKER_THREAD && !waker->thread && !at->idle &&
		   !reason_is_disk(at->cause.reason)) {
		AUTO_FREE char *who = word_task(graph->recording, waker);

		text_append(text, ", %s by %s",
			    wait_is_for_lock(graph, at->wait) ? "released" : "ended", who);
	}
}

char *word_site(const struct wait_graph *graph, const struct site *site)
{
	const struct activity *at = &site->at;
	char *text = word_who(graph, site);
	struct cause cause = at->cause;

	if (at->upstream && at->state == STATE_BLOCKED) {
		AUTO_FREE char *upstream = upstream_name(graph->recording->catalog, at->upstream);

		text_append(&text, " waited for an answer from %s", upstream);
		append_function(&text, graph, cause.stack);
	} else if (at->state == STATE_ON_CPU) {
		text_append(&text, at->released ? " released it" : " ran on a CPU");
		append_function(&text, graph, cause.stack);
	} else {
		if (at->state == STATE_RUNNABLE && !cause.reason)
			cause.reason = REASON_RUN_QUEUE;
		cause.object =
			site->several_objects && !reason_is_disk(cause.reason) ? 0 : cause.object;

		AUTO_FREE char *deed = word_wait(graph, &cause, 0);

		text_append(&text, " %s%s", deed,
			    cause.object && site->several_objects ? ", among other files" : "");
		if (at->state == STATE_BLOCKED)
			append_outsider(&text, graph, at);
	}
	return text;
}

void say_stack(struct finding *finding, const struct wait_graph *graph, stack_id stack)
{
	static const char arrow[] = " <- ";
	AUTO_FREE char *frames = word_stack(graph, stack, 3 * EVIDENCE_FRAMES);
	AUTO_FREE char *text = NULL;
	unsigned shown = 0;

	for (char *frame = frames, *next; frame && shown <= EVIDENCE_FRAMES; frame = next) {
		if ((next = strstr(frame, arrow))) {
			*next = '\0';
			next += strlen(arrow);
		}
		/* An address in a stripped file tells the reader nothing. */
		if (strstr(frame, "+0x"))
			continue;
		text_append(&text, "%s%s", shown ? arrow : "",
			    shown < EVIDENCE_FRAMES ? frame : "...");
		shown++;
	}
	if (shown > 1)
		finding_say(finding, "Stack: %s", text);
}

void say_sites(struct finding *finding, const struct wait_graph *graph, const char *lead,
	       const struct sites *sites, uint64_t whole_ns)
{
	AUTO_FREE char *text = NULL;

	for (size_t i = 0; i < MIN(sites->list.count, SITES_MAX); i++) {
		const struct site *site = &sites->list.items[i];

		if (site->ns < whole_ns / (i ? MINOR_DIVISOR : FIRST_DIVISOR))
			break;

		AUTO_FREE char *deed = word_site(graph, site);

		text_append(&text, "%s%s", i ? "; " : "", deed);
		if (site->ns < whole_ns - whole_ns / 10 && !site->at.released)
			text_append(&text, " (%s)", format_share(site->ns, whole_ns).text);
	}
	if (!text)
		return;
	finding_say(finding, "%s: %s.", lead, text);
	say_stack(finding, graph, sites->list.items[0].at.cause.stack);
}

void say_each(struct finding *finding, const struct wait_graph *graph, const char *first_lead,
	      const char *other_lead, const struct sites *sites)
{
	for (size_t i = 0; i < MIN(sites->list.count, SITES_MAX); i++) {
		AUTO_FREE char *deed = word_site(graph, &sites->list.items[i]);

		finding_say(finding, "%s: %s.", i ? other_lead : first_lead, deed);
		if (!i)
			say_stack(finding, graph, sites->list.items[i].at.cause.stack);
	}
}

void append_place(char **headline, const struct wait_graph *graph, const struct sites *sites)
{
	if (sites->list.count)
		append_function(headline, graph, sites->list.items[0].at.cause.stack);
}
