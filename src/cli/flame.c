#include <strings.h>

#include "analysis/graph/critical_path.h"
#include "analysis/summary/profile.h"
#include "cli/input.h"
#include "cli/view.h"
#include "output/flame/folded.h"
#include "output/flame/svg.h"
#include "output/out_file.h"
#include "output/stack_volume.h"

enum {
	OPTION_COUNTER = OPTION_LONG_ONLY,
	OPTION_WAKERS,
	OPTION_CRITICAL_PATH,
	OPTION_LINES,
	OPTION_INVERTED,
	OPTION_TITLE,
	OPTION_DETAIL,
	OPTION_TASKS,
	OPTION_NO_TASKS,
};

static const struct option_spec options[] = {
	{ .name = "output",
	  .id = 'o',
	  .value = "FILE",
	  .help = "Write there: .svg, .html, or else folded stacks" },
	{ .name = "counter",
	  .id = OPTION_COUNTER,
	  .value = "EVENT",
	  .help = "Weigh by a counter of `record -e`, not by time" },
	{ .name = "wakers",
	  .id = OPTION_WAKERS,
	  .help = "Stack on each wait the code that ended it" },
	{ .name = "critical-path",
	  .id = OPTION_CRITICAL_PATH,
	  .help = "Replace each wait with what its waker was doing" },
	{ .name = "tasks",
	  .id = OPTION_TASKS,
	  .help = "Only the waits of goroutines and async tasks" },
	{ .name = "no-tasks",
	  .id = OPTION_NO_TASKS,
	  .help = "Only threads; the default for an SVG" },
	{ .name = "lines",
	  .id = OPTION_LINES,
	  .help = "Add file:line to frames that have debug info" },
	{ .name = "inverted",
	  .id = OPTION_INVERTED,
	  .help = "Merge stacks from their innermost frame" },
	{ .name = "title",
	  .id = OPTION_TITLE,
	  .value = "TEXT",
	  .help = "The heading of the SVG or HTML" },
	{ .name = "detail",
	  .id = OPTION_DETAIL,
	  .value = "N",
	  .help = "Most waits that the HTML keeps apart (default 250000)" },
	{ 0 },
};

struct request {
	struct input input;
	const char *output, *title;
	uint64_t detail; /* 0 unless given */
	struct profile_options profile;
	bool critical_path, lines, inverted, tasks, no_tasks;
};

static void request_deinit(struct request *request)
{
	input_deinit(&request->input);
}

static struct error *take_option(void *context, int id, const char *value)
{
	struct request *request = context;

	switch (id) {
	case 'o':
		request->output = value;
		return NULL;
	case OPTION_COUNTER:
		request->profile.counter = value;
		return NULL;
	case OPTION_WAKERS:
		request->profile.wakers = true;
		return NULL;
	case OPTION_CRITICAL_PATH:
		request->critical_path = true;
		return NULL;
	case OPTION_TASKS:
		request->tasks = true;
		return NULL;
	case OPTION_NO_TASKS:
		request->no_tasks = true;
		return NULL;
	case OPTION_LINES:
		request->lines = true;
		return NULL;
	case OPTION_INVERTED:
		request->inverted = true;
		return NULL;
	case OPTION_TITLE:
		request->title = value;
		return NULL;
	case OPTION_DETAIL:
		return parse_integer(value, 1, HTML_HIGHEST_MOST_WAITS, &request->detail);
	default:
		return input_take_option(&request->input, id, value);
	}
}

/* Folded text under such a name would be a surprise. */
static struct error *check_extension(const char *path)
{
	static const char *const others[] = { "png", "jpg",  "jpeg", "gif",
					      "pdf", "json", "data", "gz" };

	for (size_t i = 0; i < ARRAY_SIZE(others); i++)
		if (!strcasecmp(path_extension(path), others[i]))
			return error_usage("cannot write %s: choose .svg, .html or .folded, or see "
					   "`offcpu export` for other formats",
					   path);
	return NULL;
}

static bool wants_svg(const struct request *request)
{
	return !strcasecmp(path_extension(request->output), "svg");
}

static bool wants_html(const struct request *request)
{
	const char *extension = path_extension(request->output);

	return !strcasecmp(extension, "html") || !strcasecmp(extension, "htm");
}

static struct error *check_picture(const struct request *request)
{
	if (request->title && !wants_svg(request) && !wants_html(request))
		return error_usage("--title is for pictures; add `-o FILE.svg` or `-o FILE.html`");
	if (request->detail && !wants_html(request))
		return error_usage("--detail is for the timeline; add `-o FILE.html`");
	if (wants_html(request) && request->profile.counter)
		return error_usage("the HTML page shows time only; for --counter, write an .svg");
	if (wants_html(request) && request->profile.wakers)
		return error_usage("the HTML page shows the waker of any wait that you click; "
				   "leave out --wakers, or write an .svg");
	if (wants_html(request) && request->critical_path)
		return error_usage("the HTML page draws the critical path of any wait that you "
				   "click; leave out --critical-path, or write an .svg");
	return NULL;
}

static struct error *check_request(const struct request *request)
{
	TRY(check_picture(request));
	if (request->tasks && (request->no_tasks || request->profile.counter))
		return error_usage("--tasks cannot be combined with --no-tasks or --counter");
	if (request->profile.counter && request->profile.wakers)
		return error_usage("--counter weighs on-CPU samples, which have no waker; leave "
				   "out --wakers");
	if (request->critical_path && (request->profile.counter || request->profile.wakers))
		return error_usage("--critical-path cannot be combined with --counter or --wakers");
	TRY(input_check_output(&request->input, request->output));
	return check_extension(request->output);
}

static void mention_tasks(const struct request *request, const struct recording *recording)
{
	if (recording->task_waits.list.count && !request->tasks && !request->no_tasks)
		notice("note: this shows threads; `offcpu flame --tasks -o FILE.svg` draws the "
		       "waits of goroutines and async tasks");
}

static struct error *write_stacks(FILE *out, const struct request *request)
{
	CLEANUP(recording_deinit) struct recording recording = { 0 };
	CLEANUP(profile_deinit) struct profile profile = { 0 };
	CLEANUP(labels_deinit) struct labels labels = { .recording = &recording };

	if (request->critical_path)
		TRY(critical_path_profile_load(&profile, &recording, &request->input));
	else
		TRY(profile_load(&profile, &recording, &request->input, &request->profile));
	input_warn(&request->input, &recording);
	if (wants_svg(request))
		mention_tasks(request, &recording);
	TRY(check_profile_volume(&profile, &recording));
	labels.lines = request->lines;
	if (wants_svg(request))
		svg_write(out, &profile, &labels,
			  &(struct svg_options){ .title = request->title,
						 .counter = request->profile.counter,
						 .filter = &request->input.filter,
						 .critical_path = request->critical_path,
						 .tasks = request->tasks,
						 .inverted = request->inverted });
	else
		folded_write(out, &profile, &labels,
			     &(struct folded_options){ .inverted = request->inverted,
						       .is_count = request->profile.counter });
	return NULL;
}

/* A picture's shares are of one whole, and the two kinds of time make none. */
static enum whose whose_time(const struct request *request)
{
	if (request->tasks)
		return WHOSE_TASKS;
	return request->no_tasks || request->critical_path || wants_svg(request) ? WHOSE_THREADS
										 : WHOSE_BOTH;
}

static struct error *write_page(FILE *out, const struct request *request)
{
	return view_write_page(
		out, &request->input,
		&(struct html_options){ .title = request->title,
					.most_waits = request->detail ?: HTML_DEFAULT_MOST_WAITS,
					.inverted = request->inverted,
					.lines = request->lines,
					.tasks = request->tasks,
					.no_tasks = request->no_tasks });
}

extern const struct command flame_command;

static struct error *run(int argc, char **argv, int *exit_status)
{
	CLEANUP(request_deinit) struct request request = { 0 };
	CLEANUP(out_file_deinit) struct out_file out = { 0 };

	(void)exit_status;
	TRY(input_parse(&flame_command, argc, argv, take_option, &request, &request.input));
	TRY(check_request(&request));
	request.input.filter.whose = whose_time(&request);
	TRY(out_file_open(&out, request.output));
	TRY((wants_html(&request) ? write_page : write_stacks)(out.stream, &request));
	return out_file_commit(&out);
}

const struct command flame_command = {
	.name = "flame",
	.summary = "Make a flame graph of wall time: folded stacks, SVG or HTML",
	.usage = "[options] [FILE...]",
	.examples = "  offcpu flame -o flame.svg\n"
		    "  offcpu flame -o timeline.html\n"
		    "  offcpu flame --no-idle --state blocked --wakers\n"
		    "  offcpu flame --critical-path --comm request\n"
		    "  offcpu flame --counter page-faults\n",
	.options = { options, input_options, filter_options },
	.run = run,
};
