#include "cli/input.h"

#include <ctype.h>
#include <sys/stat.h>
#include <unistd.h>

#include "analysis/classify/idle.h"
#include "analysis/scan/filter.h"
#include "base/budget.h"
#include "base/cgroup_path.h"
#include "base/text.h"
#include "cli/progress.h"
#include "cli/time_option.h"
#include "output/words/wording.h"

enum {
	OPTION_PID = OPTION_INPUT_FIRST,
	OPTION_TID,
	OPTION_COMM,
	OPTION_CONTAINER,
	OPTION_TIME,
	OPTION_STATE,
	OPTION_NO_IDLE,
	OPTION_INTERPRETER_FRAMES,
};

const struct option_spec input_options[] = {
	{ "input", 'i', "FILE",
	  "The recording (default offcpu.data), also without -i; several merge" },
	{ 0 },
};

const struct option_spec filter_options[] = {
	{ "pid", OPTION_PID, "PID[,PID]", "Only these processes" },
	{ "tid", OPTION_TID, "TID[,TID]", "Only these threads" },
	{ "comm", OPTION_COMM, "NAME[,NAME]",
	  "Only time under these thread names; * matches anything" },
	{ "container", OPTION_CONTAINER, "ID[,ID]",
	  "Only time inside these containers, by the ids that docker ps shows" },
	{ "time", OPTION_TIME, "FROM,TO", "Only this range: offsets (1.5,3) or clock times" },
	{ "state", OPTION_STATE, "STATE[,STATE]",
	  "Only on-cpu, runnable, blocked or off-cpu time" },
	{ "no-idle", OPTION_NO_IDLE, NULL, "Leave out the waits of threads that have no work" },
	{ "interpreter-frames", OPTION_INTERPRETER_FRAMES, NULL,
	  "Also show the interpreter's own frames in managed stacks" },
	{ 0 },
};

static struct error *take_state(struct filter *filter, const char *text)
{
	static const struct {
		const char *letters;
		unsigned states;
	} names[] = {
		{ "oncpu", 1U << STATE_ON_CPU },
		{ "running", 1U << STATE_ON_CPU },
		{ "runnable", 1U << STATE_RUNNABLE },
		{ "blocked", 1U << STATE_BLOCKED },
		{ "offcpu", 1U << STATE_RUNNABLE | 1U << STATE_BLOCKED },
	};
	AUTO_FREE char *letters = xcalloc(strlen(text) + 1, 1);
	size_t length = 0;

	for (const char *c = text; *c; c++)
		if (!strchr("-_ []", *c))
			letters[length++] = (char)tolower((unsigned char)*c);
	for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
		if (!strcmp(letters, names[i].letters)) {
			filter->states |= names[i].states;
			return NULL;
		}
	}
	return error_usage("'%s' is not a state; choose from on-cpu, runnable, blocked and off-cpu",
			   text);
}

static struct error *take_item(struct filter *filter, int id, const char *item)
{
	uint64_t number;

	if (id == OPTION_STATE)
		return take_state(filter, item);
	if (id == OPTION_CONTAINER)
		return container_id_parse(item, vec_add(&filter->containers));
	if (id == OPTION_COMM) {
		vec_push(&filter->comms, xstrdup(item));
		return NULL;
	}
	TRY(parse_integer(item, 0, INT32_MAX, &number));
	if (id == OPTION_PID)
		vec_push(&filter->pids, number);
	else
		vec_push(&filter->tids, number);
	return NULL;
}

static struct error *take_list(struct filter *filter, int id, const char *value)
{
	/* Ids often come from pidof, pgrep or docker ps. Names may hold spaces. */
	const char *separators = id == OPTION_COMM || id == OPTION_STATE ? "," : ", \t\n";
	AUTO_FREE char *copy = xstrdup(value);
	size_t count = 0;

	for (char *rest = copy, *item; (item = strsep(&rest, separators));) {
		item = text_trim(item);
		if (!*item)
			continue;
		TRY(take_item(filter, id, item));
		count++;
	}
	if (!count)
		return error_usage("needs a value");
	/* The commas and spaces may be part of one name. */
	if (id == OPTION_COMM && strcmp(value, filter->comms.items[filter->comms.count - 1]) != 0)
		vec_push(&filter->comms, xstrdup(value));
	return NULL;
}

struct error *input_take_option(struct input *input, int id, const char *value)
{
	switch (id) {
	case 'i':
		vec_push(&input->paths, value);
		return NULL;
	case OPTION_TIME:
		return parse_time_range(value, &input->filter.from, &input->filter.to);
	case OPTION_NO_IDLE:
		input->filter.no_idle = true;
		input->load_idle = idle_set_load;
		return NULL;
	case OPTION_INTERPRETER_FRAMES:
		input->filter.interpreter_frames = true;
		return NULL;
	case OPTION_PID:
	case OPTION_TID:
	case OPTION_COMM:
	case OPTION_CONTAINER:
	case OPTION_STATE:
		return take_list(&input->filter, id, value);
	default:
		return error_usage("is not an option of this command");
	}
}

struct error *input_complete(struct input *input)
{
	const char *terminal = getenv("TERM");

	if (!input->paths.count)
		vec_push(&input->paths, "offcpu.data");
	if (isatty(STDERR_FILENO) && terminal && strcmp(terminal, "dumb") != 0)
		input->progress = progress_show;
	return budget_start();
}

struct error *input_parse(const struct command *command, int argc, char **argv,
			  option_handler *handler, void *context, struct input *input)
{
	int first;

	TRY(command_parse(command, argc, argv, handler, context, &first));
	for (int i = first; i < argc; i++)
		vec_push(&input->paths, argv[i]);
	return input_complete(input);
}

void input_deinit(struct input *input)
{
	vec_for_each(comm, &input->filter.comms)
		free(*comm);
	vec_deinit(&input->filter.comms);
	vec_for_each(container, &input->filter.containers)
		free(*container);
	vec_deinit(&input->filter.containers);
	vec_deinit(&input->filter.pids);
	vec_deinit(&input->filter.tids);
	vec_deinit(&input->paths);
}

struct error *input_check_output(const struct input *input, const char *path)
{
	struct stat output, recording;

	if (!path || stat(path, &output))
		return NULL;
	vec_for_each(input_path, &input->paths) {
		if (!stat(*input_path, &recording) && recording.st_dev == output.st_dev &&
		    recording.st_ino == output.st_ino)
			return error_usage(
				"cannot write %s: it is the recording that is being read", path);
	}
	return NULL;
}

static void warn_of_losses(const struct recording *recording)
{
	AUTO_FREE char *causes = NULL;

	for (int loss = 0; loss < LOSS_COUNT; loss++) {
		/* A stack that was cut short says so itself, and its time is not lost. */
		if (!recording->lost[loss] || loss == LOSS_UNWIND_FAILED)
			continue;

		text_append(&causes, "%s%s %s", causes ? ", " : "", loss_name(loss),
			    format_count(recording->lost[loss]).text);
	}
	if (causes)
		notice("warning: events were lost (%s); time without a stack is marked so", causes);
}

static void warn_of_detail(const struct recording *recording)
{
	if (recording->highest_threshold_ns > recording_threshold_ns(recording))
		notice("warning: the recorder could not keep up, so at times waits under %s were "
		       "only sampled",
		       format_duration(recording->highest_threshold_ns).text);
}

static const char *nearest_comm(const struct filter *filter, const struct recording *recording)
{
	const char *nearest = NULL;
	size_t least = 3;

	vec_for_each(wanted, &filter->comms) {
		vec_for_each(thread, &recording->threads) {
			const char *comm = catalog_string(recording->catalog, thread->comm);
			size_t distance =
				strcasestr(comm, *wanted) ? 0 : text_distance(comm, *wanted);

			if (comm_matches(comm, *wanted))
				return NULL;
			if (distance < least) {
				least = distance;
				nearest = comm;
			}
		}
	}
	return nearest;
}

/* Returns whether the containers alone explain why nothing is selected. */
static bool warn_of_containers(const struct filter *filter, const struct recording *recording)
{
	enum {
		LISTED_LENGTH_MOST = 120
	};
	AUTO_FREE char *known = xstrdup("");

	vec_for_each(thread, &recording->threads) {
		const char *cgroup = catalog_string(recording->catalog, thread->cgroup);
		AUTO_FREE char *id = cgroup_path_container(cgroup);

		vec_for_each(wanted, &filter->containers)
			if (cgroup_path_is_in_container(cgroup, *wanted))
				return false;
		if (id)
			id[CONTAINER_SHORT_ID_LENGTH] = '\0';
		if (id && !strstr(known, id) && strlen(known) < LISTED_LENGTH_MOST)
			text_append(&known, " %s", id);
	}
	notice("warning: no thread is known to be in such a container; the recording has%s",
	       known[0] ? known : " none");
	return true;
}

static void warn_of_empty_selection(const struct filter *filter, const struct recording *recording)
{
	if (!filter_names_threads(filter))
		return;
	vec_for_each(thread, &recording->threads) {
		if (thread->selected)
			return;
	}

	if (filter->containers.count && warn_of_containers(filter, recording))
		return;

	const char *nearest = nearest_comm(filter, recording);

	if (nearest)
		notice("warning: no thread matches the filters; did you mean --comm '%s'?",
		       nearest);
	else
		notice("warning: no thread matches the filters; `offcpu report` lists the threads");
}

void input_warn(const struct input *input, const struct recording *recording)
{
	vec_for_each(note, &recording->notes)
		if (!note->warning)
			notice("note: %s", catalog_string(recording->catalog, note->text));
	input_warn_without_notes(input, recording);
}

void input_warn_without_notes(const struct input *input, const struct recording *recording)
{
	vec_for_each(note, &recording->notes)
		if (note->warning)
			notice("warning: %s", catalog_string(recording->catalog, note->text));
	warn_of_losses(recording);
	warn_of_detail(recording);
	warn_of_empty_selection(&input->filter, recording);
}
