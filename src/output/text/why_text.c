#include "analysis/graph/deadlocks.h"
#include "analysis/scan/filter.h"
#include "output/text/report.h"
#include "output/text/why.h"
#include "output/words/path_wording.h"

enum {
	STEP_FRAMES = 8,
	SIBLINGS_MAX = 5,
	INDENTS_MAX = 8,
	/* A step under this share of the interval is left to the line of the rest. */
	NEGLIGIBLE_DIVISOR = 100,
};

struct printer {
	struct terminal terminal;
	const struct answer *answer;
	const struct view_options *options;
	const struct wait_graph *graph;
	struct path_tree tree;
	struct deadlocks deadlocks;
	uint64_t whole_ns;
};

static char *word_call(const struct recording *recording, const struct span *call)
{
	return xasprintf("The slowest call of %s%s%s, in",
			 catalog_string(recording->catalog, call->name),
			 call->start_ns < recording->start_ns ? ", begun before the recording" : "",
			 call->unfinished ? ", unfinished" : "");
}

static void print_question(const struct printer *printer)
{
	const struct recording *recording = printer->graph->recording;
	const struct question *question = &printer->answer->question;
	AUTO_FREE char *thread = word_thread(recording, question->thread, 0);
	AUTO_FREE char *range = word_range(recording, question->interval);
	AUTO_FREE char *what = question->kind == QUESTION_SPAN
				       ? word_call(recording, question->call)
			       : question->kind == QUESTION_WAIT ? xstrdup("The longest wait, of")
			       : question->kind == QUESTION_FINDING ? xstrdup("It shows best in")
			       : question->kind == QUESTION_RANGE
				       ? xstrdup("The time of")
				       : xstrdup("No wait to explain, so all the time of");

	terminal_paragraph(&printer->terminal, STYLE_PLAIN, "", "%s %s: %s from %s (--time %s)",
			   what, thread, format_duration(printer->whole_ns).text,
			   recording_clock_time(recording, question->interval.from_ns).text, range);
}

static void print_gist(const struct printer *printer)
{
	const struct path_node *first =
		path_tree_first_child(&printer->tree, path_tree_root(&printer->tree));
	AUTO_FREE char *chain = word_chain(&printer->tree, first);

	if (!printer->answer->finding)
		terminal_end_line(&printer->terminal);
	terminal_paragraph(&printer->terminal, STYLE_BOLD, "", "%s.", chain);
}

/* With ns 0 it goes on with the line above. */
static void print_line(const struct printer *printer, uint64_t ns, unsigned depth, enum style style,
		       const char *text)
{
	int indent = 2 * (int)MIN(depth, INDENTS_MAX);
	AUTO_FREE char *lead =
		xasprintf("%9s %6s  %*s", ns ? format_duration(ns).text : "",
			  ns ? format_share(ns, printer->whole_ns).text : "", indent, "");

	terminal_paragraph(&printer->terminal, style, lead, "%s", text);
}

static void print_stack(const struct printer *printer, uint64_t ns, unsigned depth,
			const char *lead, stack_id stack)
{
	AUTO_FREE char *frames = word_stack(
		printer->graph, stack, printer->options->whole_stacks ? WHOLE_STACK : STEP_FRAMES);
	AUTO_FREE char *text = xasprintf("%s %s", lead, frames);

	if (stack)
		print_line(printer, ns, depth, STYLE_DIM, text);
}

static void print_split(const struct printer *printer, const struct path_node *node, unsigned depth)
{
	const uint64_t *ns = node->spent.ns;
	AUTO_FREE char *text = NULL;

	if (ns[STATE_ON_CPU])
		text_append(&text, "%s on a CPU, ", format_duration(ns[STATE_ON_CPU]).text);
	text_append(&text, "%s runnable, %s blocked", format_duration(ns[STATE_RUNNABLE]).text,
		    format_duration(ns[STATE_BLOCKED]).text);
	print_line(printer, 0, depth, STYLE_DIM, text);
}

static void print_node(const struct printer *printer, const struct path_node *node, unsigned depth)
{
	if (node->kind == NODE_CPU_STACK) {
		print_stack(printer, node->ns, depth, "in", node->stack);
		return;
	}

	AUTO_FREE char *text = word_subject(&printer->tree, node);
	AUTO_FREE char *deed = word_deed(&printer->tree, node, 0);
	bool ends = node->kind == NODE_STEP && node->state != PATH_MIXED;

	text_append(&text, " %s%s", deed, node->convoy ? " after other waiters" : "");
	print_line(printer, node->ns, depth, ends ? state_style(node->state) : STYLE_PLAIN, text);
	if (node->state == PATH_MIXED)
		print_split(printer, node, depth + 1);
	if (node->state == PATH_BLOCKED || node->state == PATH_MIXED)
		print_stack(printer, 0, depth + 1, "at", node->stack);
	if (node->state == PATH_MIXED && node->sample)
		print_stack(printer, 0, depth + 1, "woken from", node->sample->waker_stack);
	if (node->kind == NODE_LINK && node->wait->waker->task.thread == node->awaited + 1)
		print_stack(printer, 0, depth + 1, "woken from", node->wait->waker->stack);
}

/* For a line that has `above` others of its list before it. */
static bool is_shown(const struct printer *printer, size_t above, uint64_t ns)
{
	return printer->options->all || !above ||
	       (above < SIBLINGS_MAX && ns >= printer->whole_ns / NEGLIGIBLE_DIVISOR);
}

static void print_rest(const struct printer *printer, size_t count, uint64_t ns, unsigned depth)
{
	AUTO_FREE char *text = xasprintf("and %s more", format_count(count).text);

	if (ns > printer->whole_ns / NEGLIGIBLE_DIVISOR)
		print_line(printer, ns, depth, STYLE_DIM, text);
}

static void print_children(const struct printer *printer, const struct path_node *parent,
			   unsigned depth)
{
	const struct path_tree *tree = &printer->tree;
	uint64_t rest_ns = 0;
	size_t shown = 0, rest = 0;

	for (const struct path_node *node = path_tree_first_child(tree, parent); node;
	     node = path_tree_next_sibling(tree, node)) {
		if (!is_shown(printer, shown, node->ns)) {
			rest++;
			rest_ns += node->ns;
			continue;
		}
		shown++;
		print_node(printer, node, depth);
		print_children(printer, node, depth + 1);
	}
	print_rest(printer, rest, rest_ns, depth);
}

static char *word_stop(const struct printer *printer, const struct path_node *node)
{
	static const char *const plain[STOP_COUNT] = {
		[STOP_INTERRUPT] = "an interrupt ended the wait: the cause lies in a device or on "
				   "another machine",
		[STOP_UNFINISHED] = "nothing had ended the wait when the recording did",
		[STOP_UNKNOWN_WAKER] =
			"the waker is not known: its record was lost, or the thread was "
			"blocked for less than the threshold",
		[STOP_NOT_RECORDED] = "the thread that it waited for was not being recorded then",
		[STOP_CYCLE] = "the threads wait for each other, though not certainly for ever",
		[STOP_TOO_DEEP] = "the chain of waiting threads is too long to follow",
	};

	if (node->stop == STOP_UNKNOWN_WAKER && printer->graph->recording->sample_only_ns)
		return xstrdup("the waker is not known: --sample-only records none");
	if (node->stop == STOP_CYCLE && deadlocks_contain(&printer->deadlocks, node->wait))
		return xstrdup("the threads wait for each other's locks: this is a deadlock");
	if (node->stop == STOP_TIMER)
		return xstrdup(node->reason == REASON_SLEEP
				       ? "the sleep ran its course: no other thread was involved"
				       : "a timeout ended the wait: it was a pause, or what it was "
					 "for did not come");
	if (node->stop != STOP_OUTSIDE)
		return xstrdup(plain[node->stop]);

	const struct task *task = &node->wait->waker->task;
	char *text = word_task(printer->graph->recording, task);

	text_append(&text, "%s ended the wait", node->several_awaited ? " and others" : "");
	if (task->pid)
		text_append(&text, "; to follow it, record its process too (-p %u)", task->pid);
	return text;
}

struct stop_line {
	uint64_t ns;
	char *text;
};

typedef VEC(struct stop_line) stop_lines;

static int compare_stop_lines(const void *left, const void *right)
{
	const struct stop_line *a = left, *b = right;

	return COMPARE(b->ns, a->ns) ?: strcmp(a->text, b->text);
}

/* The longest first. Steps that read the same share a line. Returns the time of all. */
static uint64_t gather_stop_lines(const struct printer *printer, enum path_stop stop,
				  stop_lines *lines)
{
	CLEANUP(key_index_deinit) struct key_index index = { 0 };
	uint64_t all_ns = 0;

	vec_for_each(node, &printer->tree.nodes) {
		if (node->stop != stop)
			continue;

		AUTO_FREE char *subject = word_subject(&printer->tree, node);
		AUTO_FREE char *reason = word_stop(printer, node);
		struct stop_line *line =
			keyed_item(lines, &index, hash_bytes(0, subject, strlen(subject)),
				   hash_bytes(0, reason, strlen(reason)));

		line->text = line->text ?: xasprintf("%s: %s", subject, reason);
		line->ns += node->ns;
		all_ns += node->ns;
	}
	vec_sort(lines, compare_stop_lines);
	return all_ns;
}

static void print_stop_lines(const struct printer *printer, const stop_lines *lines,
			     uint64_t rest_ns)
{
	size_t shown = 0;

	for (; shown < lines->count && is_shown(printer, shown, lines->items[shown].ns); shown++) {
		print_line(printer, lines->items[shown].ns, 0, STYLE_PLAIN,
			   lines->items[shown].text);
		rest_ns -= lines->items[shown].ns;
	}
	print_rest(printer, lines->count - shown, rest_ns, 0);
}

static void print_stops(const struct printer *printer)
{
	bool titled = false;

	for (enum path_stop stop = STOP_NONE + 1; stop < STOP_COUNT; stop++) {
		stop_lines lines = { 0 };
		uint64_t ns = gather_stop_lines(printer, stop, &lines);

		if (lines.count && ns >= printer->whole_ns / NEGLIGIBLE_DIVISOR) {
			if (!titled)
				terminal_heading(&printer->terminal, "Where the path stops", NULL);
			titled = true;
			print_stop_lines(printer, &lines, ns);
		}
		vec_for_each(line, &lines)
			free(line->text);
		vec_deinit(&lines);
	}
}

static void print_hint(const struct printer *printer, const char *text, const char *command)
{
	terminal_end_line(&printer->terminal);
	terminal_paragraph(&printer->terminal, STYLE_PLAIN, "", "%s", text);
	if (command) {
		terminal_print(&printer->terminal, STYLE_COMMAND, "  $ %s", command);
		terminal_end_line(&printer->terminal);
	}
}

static void print_threshold_hint(const struct printer *printer)
{
	const struct recording *recording = printer->graph->recording;
	uint64_t threshold_ns = recording_threshold_ns(recording), mixed_ns = 0;

	vec_for_each(node, &printer->tree.nodes)
		mixed_ns += node->state == PATH_MIXED ? node->ns : 0;
	if (!mixed_ns || mixed_ns < printer->whole_ns / NEGLIGIBLE_DIVISOR)
		return;
	if (recording->sample_only_ns) {
		print_hint(printer,
			   "Parts of the path are mixed: only samples show them. To follow each "
			   "wait, record without --sample-only.",
			   NULL);
		return;
	}
	threshold_ns = MAX(threshold_ns, recording->highest_threshold_ns);

	AUTO_FREE char *text = xasprintf(
		"%s of the path is mixed: mostly waits under %s, whose wakers are only sampled. To "
		"follow each, record with a lower --threshold; 0 keeps every wait.",
		format_share(mixed_ns, printer->whole_ns).text, format_duration(threshold_ns).text);

	print_hint(printer, text, NULL);
}

static void print_hints(const struct printer *printer)
{
	const struct question *question = &printer->answer->question;
	const struct input *input = printer->answer->input;
	AUTO_FREE char *command = word_filtered_command(input, printer->graph->recording, "why",
							"--longest --no-idle");

	if (!filter_has_state(&input->filter, STATE_BLOCKED))
		text_append(&command, " --state runnable");
	print_threshold_hint(printer);
	if (question->idle)
		print_hint(
			printer,
			"This wait looks idle: a thread without work. For the longest one that is "
			"not, add --no-idle or choose a thread:",
			command);
	if (question->kind == QUESTION_RANGE && question->rivals)
		print_hint(printer,
			   "Several threads match, and this was the least idle one. Choose another "
			   "with --tid or --comm.",
			   NULL);
}

void why_print_text(FILE *out, const struct answer *answer, const struct view_options *options)
{
	struct printer printer = {
		.terminal = terminal_of(out),
		.answer = answer,
		.options = options,
		.graph = answer->graph,
		.whole_ns = answer->question.interval.to_ns - answer->question.interval.from_ns,
	};

	path_tree_init(&printer.tree, answer->graph);
	path_tree_add(&printer.tree, &answer->path, 1);
	path_tree_finish(&printer.tree);
	deadlocks_init(&printer.deadlocks, answer->graph, true);
	if (answer->finding) {
		finding_print(&printer.terminal, answer->finding, "");
		terminal_end_line(&printer.terminal);
	}
	print_question(&printer);
	if (path_tree_root(&printer.tree)->first_child) {
		print_gist(&printer);
		terminal_heading(&printer.terminal, "Critical path",
				 "under each wait, what the other thread did meanwhile");
		print_children(&printer, path_tree_root(&printer.tree), 0);
		print_stops(&printer);
	}
	print_hints(&printer);
	deadlocks_deinit(&printer.deadlocks);
	path_tree_deinit(&printer.tree);
}
