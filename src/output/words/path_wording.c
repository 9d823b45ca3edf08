#include "output/words/path_wording.h"

enum {
	CHAIN_LINKS_MAX = 6,
};

static const char *const ending_verbs[] = {
	[ENDING_WAKE] = "woken by",
	[ENDING_WRITE] = "written by",
	[ENDING_RELEASE] = "released by",
	[ENDING_SIGNAL] = "ended by a signal from",
	[ENDING_EXIT] = "ended by the exit of",
	[ENDING_STILL_HELD] = "held by",
};

static char *word_waker(const struct wait_graph *graph, const struct path_node *node)
{
	const struct recording *recording = graph->recording;
	const struct wait *wait = node->wait;
	const char *source = catalog_string(recording->catalog, wait->waker->source);
	AUTO_FREE char *who = NULL;

	if (node->ending == ENDING_STILL_HELD)
		who = word_thread(recording, wait->waiter->lock_owner, 0);
	else if (wait->waker->kind == WAKER_THREAD)
		who = word_task(recording, &wait->waker->task);
	if (who)
		return xasprintf("%s %s", ending_verbs[node->ending], who);
	if (wait->waker->kind == WAKER_TIMER)
		return xstrdup(cause_purpose(graph, &wait->waiter->cause) == REASON_SLEEP
				       ? ""
				       : "ended by its timeout");
	if (wait->waker->kind != WAKER_UNKNOWN)
		return xasprintf("ended by an interrupt%s%s%s", source[0] ? " (" : "", source,
				 source[0] ? ")" : "");
	return xstrdup(wait->unfinished ? "with no end in the recording" : "");
}

static char *word_queueing(const struct path_tree *tree, const struct path_node *node, uint64_t ns)
{
	struct cause cause = { .reason = node->reason ?: REASON_RUN_QUEUE };
	char *text = word_wait(tree->graph, &cause, ns);
	const struct task *holder =
		node->wait ? &timeline_wait_cpu(tree->graph->timeline, node->wait)->holder : NULL;

	if (holder && holder->comm && node->reason != REASON_THROTTLED) {
		AUTO_FREE char *who = word_task(tree->graph->recording, holder);

		text_append(&text, ", %sbehind %s", node->ns > node->longest_ns ? "longest " : "",
			    who);
	}
	return text;
}

static char *word_work(const struct path_tree *tree, const struct path_node *node, uint64_t ns)
{
	const struct path_node *heaviest = path_tree_first_child(tree, node);
	char *text = xstrdup("ran");

	append_time(&text, ns);
	text_append(&text, " on a CPU");
	if (!heaviest)
		return text;

	const char *function = own_function(tree->graph, heaviest->stack);
	uint64_t function_ns = 0;

	for (const struct path_node *stack = heaviest; stack;
	     stack = path_tree_next_sibling(tree, stack))
		function_ns += own_function(tree->graph, stack->stack) == function ? stack->ns : 0;
	if (function[0] && function_ns > node->ns / 2)
		text_append(&text, "%s in %s", function_ns < node->ns / 10 * 9 ? ", mostly" : "",
			    function);
	return text;
}

char *word_ending(const struct path_tree *tree, const struct path_node *node)
{
	if (!node->several_awaited)
		return word_waker(tree->graph, node);

	AUTO_FREE char *family =
		family_name(tree->graph->recording, path_tree_awaited_comm(tree, node),
			    node->several_awaited_names);

	return xasprintf("%s one of the %s threads%s", ending_verbs[node->ending], family,
			 node->stop == STOP_OUTSIDE ? ", which are not recorded" : "");
}

static char *word_blocked(const struct path_tree *tree, const struct path_node *node, uint64_t ns)
{
	struct cause cause = { .stack = node->stack,
			       .object = node->several_objects ? 0 : node->object,
			       .reason = node->reason };
	char *text = word_wait(tree->graph, &cause, ns);
	AUTO_FREE char *ending = word_ending(tree, node);

	if (ending[0])
		text_append(&text, ", %s", ending);
	return text;
}

char *word_deed(const struct path_tree *tree, const struct path_node *node, uint64_t ns)
{
	const struct recording *recording = tree->graph->recording;
	char *text = NULL;

	if (node->kind == NODE_BIRTH) {
		AUTO_FREE char *parent = word_thread(recording, node->awaited, 0);

		return xasprintf("was yet to be started by %s", parent);
	}
	if (node->state == PATH_ON_CPU)
		return word_work(tree, node, ns);
	if (node->state == PATH_RUNNABLE)
		return word_queueing(tree, node, ns);
	if (node->state == PATH_BLOCKED)
		return node->wait ? word_blocked(tree, node, ns)
				  : xstrdup("was not being recorded");
	text_append(&text, "spent%s", ns ? "" : " the time");
	append_time(&text, ns);
	text_append(&text, " in short waits");
	if (node->reason)
		text_append(&text, " (%s%s%s)", reason_name(node->reason), node->object ? ", " : "",
			    catalog_object_text(recording->catalog, node->object));
	append_function(&text, tree->graph, node->stack);
	if (node->sample) {
		AUTO_FREE char *waker = word_thread(recording, node->sample->waker - 1, 0);

		text_append(&text, ", typically ended by %s", waker);
		append_function(&text, tree->graph, node->sample->waker_stack);
	}
	return text;
}

char *word_subject(const struct path_tree *tree, const struct path_node *node)
{
	const struct recording *recording = tree->graph->recording;

	if (!node->several_threads)
		return word_thread(recording, node->thread, node->comm);

	AUTO_FREE char *family = family_name(recording, node->comm, node->several_names);

	return xasprintf("%s threads", family);
}

static void append_causes(char **text, const struct path_tree *tree, const struct path_node *node,
			  uint64_t whole_ns)
{
	const struct path_node *start = node;

	for (unsigned links = 1; node->kind != NODE_STEP && node->first_child; links++) {
		const struct path_node *next = path_tree_first_child(tree, node);
		bool skips = links >= CHAIN_LINKS_MAX && next->kind != NODE_STEP;

		while (skips && next->kind != NODE_STEP && next->first_child)
			next = path_tree_first_child(tree, next);

		AUTO_FREE char *subject = word_subject(tree, next);
		AUTO_FREE char *deed = word_deed(tree, next, 0);

		if (skips)
			text_append(text, ", and so on, until %s %s", subject, deed);
		else if (node->convoy)
			text_append(text, " after other waiters; ahead in that queue, %s %s",
				    subject, deed);
		else
			text_append(text, ", which %s", deed);
		node = next;
	}
	if (node != start || node->ns < whole_ns - whole_ns / 10)
		text_append(text, " (%s of the time)", format_share(node->ns, whole_ns).text);

	const struct path_node *second = path_tree_next_sibling(tree, node);

	if (second && second->ns >= whole_ns / 5 && second->comm == node->comm) {
		AUTO_FREE char *deed = word_deed(tree, second, 0);

		text_append(text, ", and %s (%s)", deed, format_share(second->ns, whole_ns).text);
	}
}

char *word_chain(const struct path_tree *tree, const struct path_node *node)
{
	AUTO_FREE char *deed = word_deed(tree, node, node->ns);
	char *text = word_subject(tree, node);

	text_append(&text, " %s", deed);
	append_causes(&text, tree, node, path_tree_root(tree)->ns);
	return text;
}
