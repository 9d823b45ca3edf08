#include "cli/view.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/text.h"
#include "cli/input.h"
#include "output/out_file.h"

enum {
	OPTION_NO_OPEN = OPTION_LONG_ONLY,
	OPTION_LINES,
	OPTION_TITLE,
	OPTION_DETAIL,
};

static const struct option_spec options[] = {
	{ .name = "output",
	  .id = 'o',
	  .value = "FILE",
	  .help = "Write there (default NAME.html in this folder, for NAME.data)" },
	{ .name = "no-open", .id = OPTION_NO_OPEN, .help = "Only print where the page is" },
	{ .name = "lines",
	  .id = OPTION_LINES,
	  .help = "Add file:line to frames that have debug info" },
	{ .name = "title", .id = OPTION_TITLE, .value = "TEXT", .help = "The page's heading" },
	{ .name = "detail",
	  .id = OPTION_DETAIL,
	  .value = "N",
	  .help = "Most waits that the page keeps apart (default 250000)" },
	{ 0 },
};

struct request {
	struct input input;
	struct html_options page;
	const char *output;
	bool no_open;
};

static void request_deinit(struct request *request)
{
	input_deinit(&request->input);
}

static struct error *take_option(void *context, int id, const char *value)
{
	struct request *request = context;
	uint64_t detail;

	switch (id) {
	case 'o':
		request->output = value;
		return NULL;
	case OPTION_NO_OPEN:
		request->no_open = true;
		return NULL;
	case OPTION_LINES:
		request->page.lines = true;
		return NULL;
	case OPTION_TITLE:
		request->page.title = value;
		return NULL;
	case OPTION_DETAIL:
		TRY(parse_integer(value, 1, HTML_HIGHEST_MOST_WAITS, &detail));
		request->page.most_waits = detail;
		return NULL;
	default:
		return input_take_option(&request->input, id, value);
	}
}

struct error *view_write_page(FILE *out, const struct input *input, const struct html_options *page)
{
	CLEANUP(timeline_deinit) struct timeline timeline = { 0 };

	TRY(html_load(&timeline, input, page));
	input_warn(input, &timeline.recording);
	return html_write(out, &timeline, input, page);
}

/* Without the ".data", so that a pattern for the files of a series does not match it. */
static char *name_of_page(const char *recording)
{
	const char *name = strcmp(recording, "-") ? basename(recording) : "offcpu";
	const char *data = strstr(name, ".data");
	const char *rest = data ? data + strlen(".data") : "";

	if (!data || data == name || (rest[0] && rest[0] != '.'))
		return xasprintf("%s.html", name);
	return xasprintf("%.*s%s.html", (int)(data - name), name, rest);
}

/* The user did not choose the name, so it may replace only an earlier page. */
static struct error *check_replaceable(const char *path)
{
	char start[512] = "";
	struct stat status;

	if (lstat(path, &status))
		return NULL;

	AUTO_CLOSE int fd = S_ISREG(status.st_mode)
				    ? open(path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC)
				    : -1;

	if (fd >= 0 && read(fd, start, sizeof(start) - 1) > 0 && html_is_page(start))
		return NULL;
	return error_new("cannot write %s: it exists, and is not a page of offcpu's. Name another "
			 "file with -o",
			 path);
}

static bool is_set(const char *variable)
{
	const char *value = getenv(variable);

	return value && value[0];
}

/* Without a desktop, xdg-open would start a text browser. Root's desktop is usually another user's,
 * reached through su, sudo or the like, and a browser must not run as root. */
static bool can_open(void)
{
	return getuid() && geteuid() &&
	       (is_set("DISPLAY") || is_set("WAYLAND_DISPLAY") || is_set("BROWSER"));
}

/* Apart from our terminal and our pipes, and not waited for: it may last as long as the browser. */
static void open_in_browser(char *path)
{
	char *argv[] = { "xdg-open", path, NULL };
	posix_spawn_file_actions_t files;
	posix_spawnattr_t attributes;
	pid_t child;

	posix_spawn_file_actions_init(&files);
	for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
		posix_spawn_file_actions_addopen(&files, fd, "/dev/null", O_RDWR, 0);
	posix_spawnattr_init(&attributes);
	posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID);

	int errnum = posix_spawnp(&child, argv[0], &files, &attributes, argv, environ);

	if (errnum)
		notice("note: cannot run xdg-open: %s. Open the page in a browser",
		       strerror(errnum));
	posix_spawnattr_destroy(&attributes);
	posix_spawn_file_actions_destroy(&files);
}

static void show_page(const struct request *request, const char *name)
{
	AUTO_FREE char *path = realpath(name, NULL);
	AUTO_FREE char *printable = text_printable(path ?: name);

	puts(printable);
	fflush(stdout);
	if (request->no_open || !path)
		return;
	if (can_open())
		open_in_browser(path);
	else
		notice("open that file in a browser, here or on any other machine");
}

extern const struct command view_command;

static struct error *run(int argc, char **argv, int *exit_status)
{
	CLEANUP(request_deinit)
	struct request request = { .page.most_waits = HTML_DEFAULT_MOST_WAITS };
	CLEANUP(out_file_deinit) struct out_file out = { 0 };

	(void)exit_status;
	TRY(input_parse(&view_command, argc, argv, take_option, &request, &request.input));

	AUTO_FREE char *name = request.output ? xstrdup(request.output)
					      : name_of_page(request.input.paths.items[0]);

	TRY(input_check_output(&request.input, name));
	if (!request.output)
		TRY(check_replaceable(name));
	TRY(out_file_open(&out, name));

	bool is_file = out.hidden_name;

	TRY(view_write_page(out.stream, &request.input, &request.page));
	TRY(out_file_commit(&out));
	if (is_file)
		show_page(&request, name);
	return NULL;
}

const struct command view_command = {
	.name = "view",
	.summary = "Open the findings, requests, timeline and flame graph in a browser",
	.usage = "[options] [FILE...]",
	.examples = "  offcpu view\n"
		    "  offcpu view --time 03:12:00,03:13:00 offcpu.data.[0-9]*\n"
		    "  offcpu view --no-open -o incident.html web1.data\n",
	.options = { options, input_options, filter_options },
	.run = run,
};
