#include "cli/target_options.h"

#include "base/cgroup_path.h"
#include "base/text.h"
#include "base/units.h"

enum {
	OPTION_NO_INHERIT = OPTION_TARGET_FIRST,
	OPTION_CHILDREN,
	OPTION_NO_CHILDREN,
	OPTION_UNTIL_EXIT,
	OPTION_CONTAINER,
};

const struct option_spec target_option_specs[] = {
	{ "pid", 'p', "PID[,PID]", "These processes, by id or by name, with their descendants" },
	{ "tid", 't', "TID[,TID]", "These threads, and those that they start" },
	{ "cgroup", 'G', "PATH", "A cgroup (v2) and its descendants" },
	{ "container", OPTION_CONTAINER, "ID", "A container, by the id that docker ps shows" },
	{ "all-cpus", 'a', NULL, "Every thread of the machine" },
	{ "cpu", 'C', "CPUS", "Threads only while they are on these CPUs, as in 0-3,8" },
	{ "no-children", OPTION_NO_CHILDREN, NULL,
	  "With -p: leave out the descendants that exist already" },
	{ "children", OPTION_CHILDREN, NULL, "With -p: take those in, even with --no-inherit" },
	{ "no-inherit", OPTION_NO_INHERIT, NULL, "Follow new threads, but no other processes" },
	{ "until-exit", OPTION_UNTIL_EXIT, NULL,
	  "Stop when the command exits, even if it leaves a daemon" },
	{ 0 },
};

/* Spaces and line breaks separate too, so that the output of pidof and pgrep will do. */
static struct error *add_ids(struct target_options *target, bool are_threads, const char *list)
{
	AUTO_FREE char *copy = xstrdup(list);
	char *rest = NULL, *word = strtok_r(copy, ", \t\r\n", &rest);

	if (!word)
		return error_usage("no id was given");
	for (; word; word = strtok_r(NULL, ", \t\r\n", &rest)) {
		uint64_t id;

		TRY(parse_integer(word, 1, INT32_MAX, &id));
		if (are_threads)
			vec_push(&target->tids, id);
		else
			vec_push(&target->pids, id);
	}
	return NULL;
}

/* Only commas separate names, which may hold spaces. */
static struct error *add_processes(struct target_options *target, const char *list)
{
	static const char of_ids[] = "0123456789, \t\r\n";
	AUTO_FREE char *copy = xstrdup(list);

	if (!list[strspn(list, of_ids)])
		return add_ids(target, false, list);
	if (list[0] == '-')
		return error_usage("'%s' is neither an id nor a name; did pgrep find nothing?",
				   list);
	for (char *rest = copy, *word; (word = strsep(&rest, ","));) {
		word = text_trim(word);
		if (word[strspn(word, of_ids)])
			vec_push(&target->names, xstrdup(word));
		else if (word[0])
			TRY(add_ids(target, false, word));
	}
	return NULL;
}

static struct error *take_cgroup(struct target_options *target, const char *name, bool is_container)
{
	AUTO_FREE char *id = NULL;

	if (target->cgroup)
		return error_usage("only one cgroup can be recorded; name their common parent");
	target->cgroup = name;
	target->is_container = is_container;
	return is_container ? container_id_parse(name, &id) : NULL;
}

struct error *target_take_option(struct target_choice *choice, int id, const char *value)
{
	struct target_options *target = choice->target;

	switch (id) {
	case 'p':
		return add_processes(target, value);
	case 't':
		return add_ids(target, true, value);
	case 'G':
	case OPTION_CONTAINER:
		return take_cgroup(target, value, id == OPTION_CONTAINER);
	case 'a':
		target->everything = true;
		return NULL;
	case 'C':
		target->some_cpus = true;
		return cpus_parse(value, &target->cpus);
	case OPTION_CHILDREN:
	case OPTION_NO_CHILDREN:
		choice->chose_children = true;
		target->children = id == OPTION_CHILDREN;
		return NULL;
	case OPTION_UNTIL_EXIT:
		target->until_exit = true;
		return NULL;
	default:
		target->no_inherit = true;
		return NULL;
	}
}

struct error *target_complete(struct target_choice *choice, char **operands)
{
	struct target_options *target = choice->target;
	bool has_processes = target_options_name_processes(target);

	target->command = operands[0] ? operands : NULL;
	if (choice->chose_children && !has_processes)
		return error_usage("--%schildren needs -p", target->children ? "" : "no-");
	if (target->until_exit && !target->command)
		return error_usage("--until-exit needs a command");
	if (!choice->chose_children)
		target->children = has_processes && !target->no_inherit;
	return NULL;
}
