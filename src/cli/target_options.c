#include "cli/target_options.h"

#include "base/units.h"

enum {
	OPTION_NO_INHERIT = OPTION_TARGET_FIRST,
	OPTION_CHILDREN
};

const struct option_spec target_option_specs[] = {
	{ "pid", 'p', "PID[,PID]", "These processes, with their new threads and children" },
	{ "tid", 't', "TID[,TID]", "These threads, and those that they start" },
	{ "cgroup", 'G', "PATH", "A cgroup (v2) and its descendants" },
	{ "all-cpus", 'a', NULL, "Every thread of the machine" },
	{ "cpu", 'C', "CPUS", "Threads only while they are on these CPUs, as in 0-3,8" },
	{ "children", OPTION_CHILDREN, NULL, "With -p: also the descendants that exist already" },
	{ "no-inherit", OPTION_NO_INHERIT, NULL, "Follow new threads, but not new processes" },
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

struct error *target_take_option(struct target_options *target, int id, const char *value)
{
	switch (id) {
	case 'p':
	case 't':
		return add_ids(target, id == 't', value);
	case 'G':
		if (target->cgroup)
			return error_usage(
				"only one cgroup can be recorded; name their common parent");
		target->cgroup = value;
		return NULL;
	case 'a':
		target->everything = true;
		return NULL;
	case 'C':
		target->some_cpus = true;
		return cpus_parse(value, &target->cpus);
	case OPTION_CHILDREN:
		target->children = true;
		return NULL;
	default:
		target->no_inherit = true;
		return NULL;
	}
}
