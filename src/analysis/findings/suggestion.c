#include "analysis/findings/suggestion.h"

#include <inttypes.h>

#include "analysis/findings/wording.h"
#include "analysis/scan/filter.h"

char *word_range(const struct recording *recording, struct interval interval)
{
	uint64_t from_us = (interval.from_ns - recording->window_start_ns) / NS_PER_US;
	uint64_t to_us = (interval.to_ns - recording->window_start_ns + NS_PER_US - 1) / NS_PER_US;
	uint64_t us_per_s = NS_PER_S / NS_PER_US;

	return xasprintf("%" PRIu64 ".%06" PRIu64 ",%" PRIu64 ".%06" PRIu64, from_us / us_per_s,
			 from_us % us_per_s, to_us / us_per_s, to_us % us_per_s);
}

char *word_command(const struct input *input, const char *name, const char *arguments)
{
	char *text = xasprintf("offcpu %s", name);

	vec_for_each(path, &input->paths) {
		AUTO_FREE char *quoted = word_quoted(*path);

		if (input->paths.count > 1 || strcmp(*path, "offcpu.data") != 0)
			text_append(&text, " -i %s", quoted);
	}
	if (arguments[0])
		text_append(&text, " %s", arguments);
	return text;
}

static void append_ids(char **text, const char *option, const uint32_t *ids, size_t count)
{
	for (size_t i = 0; i < count; i++)
		text_append(text, "%s%u", i ? "," : option, ids[i]);
}

char *word_filtered_command(const struct input *input, const struct recording *recording,
			    const char *name, const char *arguments)
{
	const struct filter *filter = &input->filter;
	char *text = word_command(input, name, "");

	append_ids(&text, " --pid ", filter->pids.items, filter->pids.count);
	append_ids(&text, " --tid ", filter->tids.items, filter->tids.count);
	vec_for_each(comm, &filter->comms) {
		AUTO_FREE char *quoted = word_quoted(*comm);

		text_append(&text, " --comm %s", quoted);
	}
	if (filter_has_range(filter)) {
		AUTO_FREE char *range = word_range(
			recording, (struct interval){ recording->start_ns, recording->end_ns });

		text_append(&text, " --time %s", range);
	}
	text_append(&text, " %s", arguments);
	return text;
}

char *word_why_command(const struct input *input, const struct recording *recording,
		       thread_index thread, struct interval interval)
{
	AUTO_FREE char *range = word_range(recording, interval);
	char *text = word_command(input, "why", "");

	text_append(&text, " --tid %u --time %s", recording->threads.items[thread].tid, range);
	return text;
}
