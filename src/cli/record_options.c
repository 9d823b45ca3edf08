#include "cli/record_options.h"

#include <ctype.h>
#include <sys/param.h>
#include <unistd.h>

#include "base/text.h"
#include "base/units.h"
#include "record/bpf/raw.h"
#include "record/perf/sampling.h"
#include "record/target/command_line.h"

enum {
	OPTION_THRESHOLD = OPTION_LONG_ONLY,
	OPTION_OFF_CPU_THRESH,
	OPTION_BUDGET,
	OPTION_SAMPLE_ONLY,
	OPTION_WAKEUP_EVENTS,
	OPTION_WATERMARK,
	OPTION_STACK_SIZE,
	OPTION_MAX_FRAMES,
	OPTION_NO_OVERHEAD,
	OPTION_IGNORE_KERNEL_BUGS,
	OPTION_COMMAND_LINES,
	OPTION_SPAN,
	OPTION_GOROUTINES,
	OPTION_FLIGHT,
	OPTION_TRIGGER,
	OPTION_TRIGGER_COMM,
	OPTION_TRIGGER_REASON,
	OPTION_KEEP_RUNNING,
	OPTION_ROTATE,
	OPTION_KEEP,
	OPTION_MAX_SIZE,
};

static const uint64_t default_max_bytes = 1ULL << 30;

const struct option_spec record_option_specs[] = {
	{ "duration", 'd', "TIME", "Stop after this long; a bare number is seconds" },
	{ "output", 'o', "FILE", "Where to write (default offcpu.data)" },
	{ "budget", OPTION_BUDGET, "PERCENT",
	  "The most of the target's CPU time that sampling may take (default 1%)" },
	{ "sample-only", OPTION_SAMPLE_ONLY, NULL,
	  "No hooks on switches: exact totals and sampled stacks, cheap enough to leave on" },
	{ "freq", 'F', "HZ", "Instead: so many samples a second, on and off the CPU, or max" },
	{ "count", 'c', "PERIOD", "Sample on the CPU each time the event counts this far" },
	{ "event", 'e', "EVENT",
	  "Sample on this, or on the first of '{A,B,...}' and read the rest" },
	{ "threshold", OPTION_THRESHOLD, "TIME",
	  "Waits this long go on the timeline (default 1ms)" },
	{ "off-cpu-thresh", OPTION_OFF_CPU_THRESH, "MS", "The same, as perf spells it" },
	{ "mmap-pages", 'm', "PAGES|SIZE", "Size of each CPU's ring (default up to 4M)" },
	{ "wakeup-events", OPTION_WAKEUP_EVENTS, "N",
	  "Wake the recorder every N events; 0 is half a ring" },
	{ "watermark", OPTION_WATERMARK, "SIZE", "Wake the recorder when a ring holds this much" },
	{ "stack-size", OPTION_STACK_SIZE, "SIZE", "The most of a stack to copy (default 1M)" },
	{ "max-frames", OPTION_MAX_FRAMES, "N", "The most user frames in a stack (default 2048)" },
	{ "no-overhead", OPTION_NO_OVERHEAD, NULL, "Do not measure the profiler's own cost" },
	{ "ignore-kernel-bugs", OPTION_IGNORE_KERNEL_BUGS, NULL,
	  "Run even where this kernel version may hang or crash" },
	{ "command-lines", OPTION_COMMAND_LINES, NULL,
	  "Store whole command lines, with any secrets in them" },
	{ "goroutines", OPTION_GOROUTINES, NULL,
	  "Probe for each wait of a goroutine and its waker, instead of sampling" },
	{ "span", OPTION_SPAN, "FUNCTION", "Time each call of this function; may be repeated" },
	{ "flight", OPTION_FLIGHT, "TIME",
	  "Keep only this much; write it at the end or on SIGUSR2" },
	{ "trigger", OPTION_TRIGGER, "TIME",
	  "Stop when a request, a stall or a wait that is not idle lasts this long" },
	{ "trigger-comm", OPTION_TRIGGER_COMM, "NAME[,NAME]",
	  "Only these threads trigger; * matches anything" },
	{ "trigger-reason", OPTION_TRIGGER_REASON, "REASON[,REASON]",
	  "Only waits for these reasons trigger; also: request, stall" },
	{ "keep-running", OPTION_KEEP_RUNNING, NULL,
	  "With --flight: write a numbered file at each trigger, and go on" },
	{ "rotate", OPTION_ROTATE, "TIME", "Write a series of files, each this long" },
	{ "keep", OPTION_KEEP, "N", "Keep only the last N numbered files, of earlier runs too" },
	{ "max-size", OPTION_MAX_SIZE, "SIZE", "The most disk to use (default 1G); 0 is no limit" },
	{ 0 },
};

static struct error *parse_least_duration(const char *text, uint64_t bare_unit_ns,
					  uint64_t least_ns, uint64_t *ns)
{
	TRY(parse_duration(text, bare_unit_ns, ns));
	if (*ns < least_ns)
		return error_usage("'%s' is too short; the least is %s", text,
				   format_duration(least_ns).text);
	return NULL;
}

static struct error *parse_bounded_size(const char *text, uint64_t bare_unit, uint64_t least,
					uint64_t most, uint64_t *bytes)
{
	TRY(parse_size(text, bare_unit, bytes));
	if (*bytes < least || *bytes > most)
		return error_usage("'%s' is not between %s and %s", text, format_size(least).text,
				   format_size(most).text);
	return NULL;
}

/* A forgotten unit would remove all of a series but its last file. */
static struct error *parse_max_size(const char *text, uint64_t *bytes)
{
	TRY(parse_size(text, 1, bytes));
	if (*bytes && *bytes < 16 << 10)
		return error_usage("'%s' is too small; the least is 16K", text);
	return NULL;
}

static struct error *parse_frequency(const char *text, uint64_t *hz)
{
	AUTO_FREE char *copy = xstrdup(text);

	if (strcasecmp(text_trim(copy), "max") != 0)
		return parse_integer(text, 1, NS_PER_S, hz);
	*hz = sampling_frequency_limit_hz();
	return NULL;
}

static struct error *parse_budget(const char *text, uint64_t *ppm)
{
	TRY(parse_percent(text, ppm));
	if (*ppm < 100 || *ppm > 1000000)
		return error_usage("'%s' is not between 0.01%% and 100%%", text);
	return NULL;
}

/* "disk" selects the three reasons that start with it, and "lock" those that are locks. */
static uint64_t reasons_named(char *word)
{
	uint64_t reasons = 0;

	for (char *letter = word; (letter = strpbrk(letter, "-_"));)
		*letter = ' ';
	if (!strcasecmp(word, "lock"))
		reasons = 1ULL << REASON_FUTEX;
	for (int reason = REASON_OTHER; word[0] && reason <= REASON_THROTTLED; reason++) {
		const char *name = reason_name(reason), *found = strcasestr(name, word);

		if (found && (found == name || found[-1] == ' ') && !isalpha(found[strlen(word)]))
			reasons |= 1ULL << reason;
	}
	return reasons;
}

static struct error *unknown_reason(const char *word)
{
	char list[512], *end = list;

	for (int reason = REASON_OTHER; reason <= REASON_THROTTLED; reason++)
		end = stpcpy(stpcpy(end, end == list ? "" : ", "), reason_name(reason));
	return error_usage("'%s' is not a reason; choose from: %s, request, stall", word, list);
}

/* A name that no thread can have would leave the recorder waiting for ever. */
static struct error *add_trigger_comm(struct trigger_options *trigger, const char *name)
{
	enum {
		COMM_LENGTH_MOST = 15
	};
	size_t literal_length = strcspn(name, "*?[\\");

	if (!name[0])
		return error_usage("a name is empty");
	/* The kernel keeps only the beginning of a long one. */
	vec_push(&trigger->comms,
		 xstrndup(name,
			  literal_length >= COMM_LENGTH_MOST ? COMM_LENGTH_MOST : strlen(name)));
	return NULL;
}

static struct error *add_trigger_filters(struct trigger_options *trigger, int id, const char *list)
{
	AUTO_FREE char *copy = xstrdup(list);

	for (char *rest = copy, *word; (word = strsep(&rest, ","));) {
		word = text_trim(word);
		if (id == OPTION_TRIGGER_COMM) {
			TRY(add_trigger_comm(trigger, word));
			continue;
		}
		if (!strcasecmp(word, "request")) {
			trigger->work |= 1U << TRIGGER_SERVED_REQUEST | 1U << TRIGGER_MADE_REQUEST;
			continue;
		}
		if (!strcasecmp(word, "stall")) {
			trigger->work |= 1U << TRIGGER_STALL;
			continue;
		}

		uint64_t reasons = reasons_named(word);

		if (!reasons)
			return unknown_reason(word);
		trigger->reasons |= reasons;
		/* Most futexes are no locks. */
		if (strcasecmp(word, "lock") != 0)
			trigger->even_idle |= reasons;
	}
	return NULL;
}

static struct error *set_wake(struct ring_options *rings, int id, const char *value)
{
	unsigned wake = id == OPTION_WATERMARK ? WAKE_BY_BYTES : WAKE_BY_EVENTS;

	if (rings->wake && rings->wake != wake)
		return error_usage("give --wakeup-events or --watermark, not both");
	rings->wake = wake;
	if (wake == WAKE_BY_BYTES)
		return parse_size(value, 1, &rings->wake_after);
	return parse_integer(value, 0, UINT32_MAX, &rings->wake_after);
}

static struct error *take_option(void *context, int id, const char *value)
{
	static const uint64_t shortest_window_ns = 100 * NS_PER_MS;
	struct record_request *request = context;
	struct recorder_options *options = &request->recorder;
	uint64_t number = 0;

	switch (id) {
	case 'd':
		return parse_least_duration(value, NS_PER_S, NS_PER_MS, &options->duration_ns);
	case 'o':
		request->sink.path = value;
		if (!strcmp(value, "-"))
			return error_usage("give a file's name, or /dev/stdout if that is a pipe");
		return value[0] ? NULL : error_usage("the name is empty");
	case OPTION_BUDGET:
		return parse_budget(value, &options->sampling.budget_ppm);
	case OPTION_SAMPLE_ONLY:
		options->sample_only = true;
		return NULL;
	case 'F':
		return parse_frequency(value, &options->sampling.frequency_hz);
	case 'c':
		return parse_integer(value, 1, INT64_MAX, &options->sampling.period);
	case 'e':
		vec_push(&options->sampling.events, value);
		return NULL;
	case 'm':
		return parse_bounded_size(value, sysconf(_SC_PAGESIZE), 4 << 10, 1 << 30,
					  &options->rings.size);
	case OPTION_THRESHOLD:
		return parse_duration(value, 0, &options->threshold_ns);
	case OPTION_OFF_CPU_THRESH:
		return parse_duration(value, NS_PER_MS, &options->threshold_ns);
	case OPTION_WAKEUP_EVENTS:
	case OPTION_WATERMARK:
		return set_wake(&options->rings, id, value);
	case OPTION_STACK_SIZE:
		TRY(parse_bounded_size(value, 1, 1 << 10, RAW_STACK_BYTES_MAX, &number));
		options->stack_bytes = number;
		return NULL;
	case OPTION_MAX_FRAMES:
		TRY(parse_integer(value, 1, STACK_DEPTH_LIMIT / 4, &number));
		options->max_frames = number;
		return NULL;
	case OPTION_IGNORE_KERNEL_BUGS:
		options->ignore_kernel_bugs = true;
		return NULL;
	case OPTION_NO_OVERHEAD:
		options->no_overhead = true;
		return NULL;
	case OPTION_COMMAND_LINES:
		options->target.command_lines = true;
		return NULL;
	case OPTION_GOROUTINES:
		options->goroutines = true;
		return NULL;
	case OPTION_SPAN:
		vec_push(&options->spans, value);
		return NULL;
	case OPTION_FLIGHT:
		return parse_least_duration(value, 0, shortest_window_ns, &request->sink.flight_ns);
	case OPTION_TRIGGER:
		return parse_least_duration(value, 0, NS_PER_US, &options->trigger.after_ns);
	case OPTION_TRIGGER_COMM:
	case OPTION_TRIGGER_REASON:
		return add_trigger_filters(&options->trigger, id, value);
	case OPTION_KEEP_RUNNING:
		request->keep_running = true;
		return NULL;
	case OPTION_ROTATE:
		return parse_least_duration(value, 0, shortest_window_ns, &request->sink.rotate_ns);
	case OPTION_KEEP:
		TRY(parse_integer(value, 1, UINT32_MAX, &number));
		request->sink.keep = number;
		return NULL;
	case OPTION_MAX_SIZE:
		request->has_max_size = true;
		return parse_max_size(value, &request->sink.max_bytes);
	default:
		return target_take_option(&request->target_choice, id, value);
	}
}

static struct error *check_modes(const struct record_request *request)
{
	const struct trigger_options *trigger = &request->recorder.trigger;
	const struct sampling_options *sampling = &request->recorder.sampling;

	if (sampling->budget_ppm && (sampling->frequency_hz || sampling->period))
		return error_usage("-F and -c fix the rate, which --budget adapts; give only one");
	if (request->sink.flight_ns && request->sink.rotate_ns)
		return error_usage("give --flight or --rotate, not both");
	if (request->sink.keep && !request->sink.rotate_ns && !request->sink.flight_ns)
		return error_usage("--keep needs --rotate or --flight");
	if (!trigger->after_ns && (trigger->comms.count || trigger->reasons || trigger->work))
		return error_usage("--trigger-comm and --trigger-reason need --trigger");
	if (request->keep_running && !(trigger->after_ns && request->sink.flight_ns))
		return error_usage("--keep-running needs --flight and --trigger");
	if ((trigger->reasons || trigger->work) && request->recorder.spans.count)
		return error_usage(
			"with --span the trigger is a call, so --trigger-reason does not apply");
	return NULL;
}

/* A wait that never ends is only seen by a checkpoint, and a flight buffer is cut at one. */
static void fit_to_modes(struct record_request *request)
{
	struct recorder_options *options = &request->recorder;
	uint64_t trigger_ns = options->trigger.after_ns, flight_ns = request->sink.flight_ns;

	options->rotate_ns = request->sink.rotate_ns;
	/* A wait that triggers after one file has lasted less than this by that file's end. */
	request->sink.overlap_ns = trigger_ns;
	if (!request->has_max_size && !request->sink.keep)
		request->sink.max_bytes = default_max_bytes;
	if (flight_ns)
		options->checkpoint_ns =
			MIN(options->checkpoint_ns, MAX(flight_ns / 4, 100 * NS_PER_MS));
	if (trigger_ns)
		options->checkpoint_ns =
			MIN(options->checkpoint_ns, MAX(trigger_ns, 200 * NS_PER_MS));
	/* The file then still holds what led up to the trigger. */
	if (trigger_ns && options->sample_only)
		options->escalation_ns = MIN(flight_ns / 2, 5 * NS_PER_S);
	if (trigger_ns && !options->spans.count)
		options->threshold_ns = MIN(options->threshold_ns, trigger_ns);
}

/* Our own options, and what may be told of the command. */
static char *stored_command_line(const struct target_options *target, char **argv, int own_count)
{
	AUTO_FREE char **own = xcalloc(own_count + 1, sizeof(*own));
	AUTO_FREE char *options = command_line_whole(memcpy(own, argv, own_count * sizeof(*own)));

	if (!target->command)
		return xasprintf("offcpu %s", options);

	AUTO_FREE char *command = target->command_lines
					  ? command_line_whole(target->command)
					  : command_line_without_arguments(target->command);

	return xasprintf("offcpu %s %s", options, command);
}

struct error *record_request_parse(struct record_request *request, const struct command *command,
				   int argc, char **argv)
{
	int first_operand = 0;

	*request = (struct record_request){ .recorder = recorder_options_default(),
					    .target_choice.target = &request->recorder.target,
					    .sink.path = "offcpu.data" };
	TRY(command_parse(command, argc, argv, take_option, request, &first_operand));
	TRY(target_complete(&request->target_choice, argv + first_operand));
	request->command_line = stored_command_line(&request->recorder.target, argv, first_operand);
	request->recorder.command_line = request->command_line;
	TRY(check_modes(request));
	fit_to_modes(request);
	return NULL;
}

void record_request_deinit(struct record_request *request)
{
	recorder_options_deinit(&request->recorder);
	free(request->command_line);
}
