#include <signal.h>
#include <strings.h>
#include <sys/param.h>
#include <unistd.h>

#include "analysis/summary/live.h"
#include "base/stop_signals.h"
#include "base/text.h"
#include "base/units.h"
#include "cli/target_options.h"
#include "output/text/top/top_lines.h"
#include "output/text/top/top_screen.h"
#include "record/recorder.h"

extern const struct command top_command;

enum {
	OPTION_INTERVAL = OPTION_LONG_ONLY,
	OPTION_THRESHOLD,
	OPTION_SAMPLE_ONLY,
	OPTION_SORT,
	OPTION_FILTER,
	OPTION_PLAIN,
	OPTION_STACKS,
	OPTION_INTERPRETER_FRAMES,
	OPTION_IGNORE_KERNEL_BUGS,
};

static const struct option_spec top_option_specs[] = {
	{ "interval", OPTION_INTERVAL, "TIME", "What each view covers (default 1s)" },
	{ "duration", 'd', "TIME", "Stop after this long; a bare number is seconds" },
	{ "iterations", 'n', "N", "Stop after this many views" },
	{ "sort", OPTION_SORT, "ORDER",
	  "demand (default), on-cpu, runnable, blocked, switches, name or tid" },
	{ "filter", OPTION_FILTER, "TEXT", "Only threads with this in their name, id or top wait" },
	{ "threshold", OPTION_THRESHOLD, "TIME", "Waits this long get their wakers (default 1ms)" },
	{ "sample-only", OPTION_SAMPLE_ONLY, NULL,
	  "No hooks on switches: cheaper, but without wakers" },
	{ "plain", OPTION_PLAIN, NULL, "Print snapshots, even on a terminal" },
	{ "stacks", OPTION_STACKS, NULL, "Print snapshots with each thread's stacks and wakers" },
	{ "interpreter-frames", OPTION_INTERPRETER_FRAMES, NULL,
	  "Also show the interpreter's own frames in managed stacks" },
	{ "ignore-kernel-bugs", OPTION_IGNORE_KERNEL_BUGS, NULL,
	  "Run even where this kernel version may hang or crash" },
	{ 0 },
};

struct top {
	struct recorder_options options;
	struct target_choice target_choice;
	uint64_t interval_ns, views_wanted, views_shown;
	struct live_selection selection;
	bool plain, stacks, interpreter_frames;
	struct recorder *recorder;
	struct live *live;
	struct top_screen *screen; /* NULL for plain snapshots */
	bool done;                 /* no more views are wanted */
};

static void top_deinit(struct top *top)
{
	top_screen_close(top->screen);
	live_destroy(top->live);
	recorder_destroy(top->recorder);
	recorder_options_deinit(&top->options);
}

static struct error *parse_order(const char *typed, enum live_order *order)
{
	AUTO_FREE char *copy = xstrdup(typed);
	const char *text = text_trim(copy);

	if (!strcasecmp(text, "cpu") || !strcasecmp(text, "oncpu") || !strcasecmp(text, "on_cpu"))
		text = live_order_name(LIVE_BY_ON_CPU);
	for (*order = 0; *order < LIVE_ORDER_COUNT; (*order)++) {
		if (!strcasecmp(text, live_order_name(*order)))
			return NULL;
	}
	return error_usage("'%s' is not an order; choose from demand, on-cpu, runnable, blocked, "
			   "switches, name and tid",
			   text);
}

static struct error *take_option(void *context, int id, const char *value)
{
	struct top *top = context;

	switch (id) {
	case OPTION_INTERVAL:
		TRY(parse_duration(value, 0, &top->interval_ns));
		if (top->interval_ns < 100 * NS_PER_MS || top->interval_ns > 600 * NS_PER_S)
			return error_usage("'%s' is not between 100ms and 10m", value);
		return NULL;
	case 'd':
		TRY(parse_duration(value, NS_PER_S, &top->options.duration_ns));
		return top->options.duration_ns ? NULL : error_usage("'%s' is too short", value);
	case 'n':
		return parse_integer(value, 1, UINT32_MAX, &top->views_wanted);
	case OPTION_SORT:
		return parse_order(value, &top->selection.order);
	case OPTION_FILTER:
		top->selection.text = value;
		return NULL;
	case OPTION_THRESHOLD:
		return parse_duration(value, 0, &top->options.threshold_ns);
	case OPTION_IGNORE_KERNEL_BUGS:
		top->options.ignore_kernel_bugs = true;
		return NULL;
	case OPTION_INTERPRETER_FRAMES:
		top->interpreter_frames = true;
		return NULL;
	case OPTION_SAMPLE_ONLY:
		top->options.sample_only = true;
		return NULL;
	case OPTION_STACKS:
	case OPTION_PLAIN:
		top->stacks |= id == OPTION_STACKS;
		top->plain = true;
		return NULL;
	default:
		return target_take_option(&top->target_choice, id, value);
	}
}

static struct error *parse(struct top *top, int argc, char **argv)
{
	struct target_options *target = &top->options.target;
	int first_operand = 0;

	top->target_choice.target = target;
	TRY(command_parse(&top_command, argc, argv, take_option, top, &first_operand));
	TRY(target_complete(&top->target_choice, argv + first_operand));
	if (!target_options_name_processes(target) && !target->tids.count && !target->cgroup &&
	    !target->some_cpus && !target->command)
		target->everything = true;
	top->options.rotate_ns = top->interval_ns;
	top->options.no_overhead = true;
	top->options.no_tasks = true;
	return NULL;
}

static void show(struct top *top, struct live_view *view)
{
	if (top->screen) {
		top_screen_show(top->screen, view);
	} else {
		struct terminal terminal = terminal_of(stdout);

		top_print_snapshot(&terminal, view, &top->selection, top->stacks);
		live_view_destroy(view);
	}
	/* main() reports a failed write. */
	top->done = fflush(stdout) || ferror(stdout) || ++top->views_shown == top->views_wanted;
}

static struct error *put_record(void *context, const struct record *record)
{
	struct top *top = context;
	struct live_view *view = live_put(top->live, record);

	if (record->type == RECORD_NOTE)
		notice("%s", catalog_string(recorder_catalog(top->recorder), record->note.text));
	if (view)
		show(top, view);
	return NULL;
}

static struct error *switch_catalog(void *context, struct catalog *catalog)
{
	const struct top *top = context;

	live_switch_catalog(top->live, catalog);
	return NULL;
}

static struct error *watch(struct top *top)
{
	bool over = false;

	if (!top->plain)
		top->screen = top_screen_open(&top->selection);
	if (top->screen)
		TRY(recorder_watch(top->recorder, STDIN_FILENO));
	while (!over && !stop_was_asked()) {
		TRY(recorder_step(top->recorder, &over));
		if (top->done || (top->screen && !top_screen_poll(top->screen)))
			return NULL;
	}
	if (!top->screen)
		return recorder_finish(top->recorder);
	top_screen_close(TAKE(top->screen));
	if (over && !top->options.duration_ns)
		notice("the target has ended");
	return NULL;
}

static struct error *run_top(int argc, char **argv, int *exit_status)
{
	AUTO_CLOSE int signal_fd = -1;
	CLEANUP(top_deinit)
	struct top top = { .options = recorder_options_default(), .interval_ns = NS_PER_S };

	TRY(parse(&top, argc, argv));
	TRY(recorder_create(&top.options, &top.recorder));
	/* Any of them would otherwise leave the terminal in the screen's modes. */
	TRY(stop_signals_catch(SIGQUIT, &signal_fd));
	top.live = live_create(recorder_catalog(top.recorder), top.interval_ns,
			       top.interpreter_frames);
	TRY(recorder_start(top.recorder, &(struct consumer){ .context = &top,
							     .put = put_record,
							     .switch_catalog = switch_catalog }));
	TRY(watch(&top));
	top_screen_close(TAKE(top.screen));
	*exit_status = recorder_end_command(top.recorder, false);
	return NULL;
}

const struct command top_command = {
	.name = "top",
	.summary = "Watch each thread's time and waits, live",
	.usage = "[target] [options] [-- COMMAND...]",
	.examples = "  offcpu top -p 4242\n"
		    "  offcpu top --sort runnable\n"
		    "  offcpu top -p 4242 --stacks -n 1 > now.txt\n",
	.options = { target_option_specs, top_option_specs },
	.operands_end_options = true,
	.id_options = "pt",
	.run = run_top,
};
