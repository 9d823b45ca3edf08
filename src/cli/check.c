#include <sys/utsname.h>
#include <unistd.h>

#include "cli/command.h"
#include "output/json.h"
#include "record/checkup.h"

enum {
	OPTION_JSON = OPTION_LONG_ONLY,
	OPTION_IGNORE_KERNEL_BUGS,
	NAME_WIDTH = 18,
	VERDICT_WIDTH = 9,
	DETAIL_WIDTH = 100 - NAME_WIDTH - VERDICT_WIDTH - 2,
};

static const char *const verdict_names[VERDICT_COUNT] = {
	[VERDICT_OK] = "ok",
	[VERDICT_LIMITED] = "limited",
	[VERDICT_FAILED] = "failed",
	[VERDICT_UNTESTED] = "untested",
};

static size_t count_verdicts(const check_vec *checks, enum verdict verdict)
{
	size_t count = 0;

	vec_for_each(check, checks)
		count += check->verdict == verdict;
	return count;
}

/* Only for a terminal: elsewhere a check stays one line, for grep. */
static void print_wrapped(const char *text)
{
	const char *space;

	while (isatty(STDOUT_FILENO) && strlen(text) > DETAIL_WIDTH &&
	       (space = memrchr(text, ' ', DETAIL_WIDTH + 1))) {
		printf("%.*s\n%*s", (int)(space - text), text, NAME_WIDTH + VERDICT_WIDTH + 2, "");
		text = space + 1;
	}
	puts(text);
}

static void print_text(const check_vec *checks, const struct utsname *system)
{
	printf("Linux %s on %s, as user %u\n\n", system->release, system->machine, geteuid());
	vec_for_each(check, checks) {
		printf("%-*s %-*s ", NAME_WIDTH, check->name, VERDICT_WIDTH,
		       verdict_names[check->verdict]);
		print_wrapped(check->detail);
	}
	if (count_verdicts(checks, VERDICT_FAILED))
		puts("\nRecording cannot work until what failed is fixed. Reading needs none of "
		     "it.");
	else if (count_verdicts(checks, VERDICT_LIMITED))
		puts("\nRecording works, with the limits above.");
	else
		puts("\nRecording works.");
}

static void print_json(const check_vec *checks, const struct utsname *system)
{
	struct json json = { .out = stdout };

	json_begin_object(&json, NULL);
	json_string(&json, "kernel", system->release);
	json_string(&json, "architecture", system->machine);
	json_bool(&json, "can_record", !count_verdicts(checks, VERDICT_FAILED));
	json_begin_array(&json, "checks");
	vec_for_each(check, checks) {
		json_begin_object(&json, NULL);
		json_string(&json, "name", check->name);
		json_string(&json, "verdict", verdict_names[check->verdict]);
		json_string(&json, "detail", check->detail);
		json_end_object(&json);
	}
	json_end_array(&json);
	json_end_object(&json);
}

struct request {
	bool wants_json, ignore_kernel_bugs;
};

static struct error *handle_option(void *context, int id, const char *value __attribute__((unused)))
{
	struct request *request = context;

	request->wants_json |= id == OPTION_JSON;
	request->ignore_kernel_bugs |= id == OPTION_IGNORE_KERNEL_BUGS;
	return NULL;
}

extern const struct command check_command;

static struct error *run(int argc, char **argv, int *exit_status)
{
	CLEANUP(checkup_deinit) check_vec checks = { 0 };
	struct utsname system = { 0 };
	struct request request = { 0 };

	TRY(command_parse(&check_command, argc, argv, handle_option, &request, NULL));
	uname(&system);
	checkup_run(&checks, request.ignore_kernel_bugs);
	if (request.wants_json)
		print_json(&checks, &system);
	else
		print_text(&checks, &system);
	*exit_status = count_verdicts(&checks, VERDICT_FAILED) ? 1 : 0;
	return NULL;
}

static const struct option_spec options[] = {
	{ "json", OPTION_JSON, NULL, "Print one JSON object" },
	{ "ignore-kernel-bugs", OPTION_IGNORE_KERNEL_BUGS, NULL,
	  "Try a recording even where this kernel version may hang or crash" },
	{ 0 },
};

const struct command check_command = {
	.name = "check",
	.summary = "Show what this kernel and user allow, and how to fix what is missing",
	.usage = "[--json] [--ignore-kernel-bugs]",
	.examples = "  sudo offcpu check\n",
	.options = { options },
	.run = run,
};
