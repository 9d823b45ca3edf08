/* What -e and -C take. Whatever is accepted must mean the same when written back and read again. */
#include <assert.h>
#include <stdint.h>
#include <string.h>

#include "base/memory.h"
#include "record/common/cpus.h"
#include "record/perf/event_syntax.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static bool accepted(struct error *error)
{
	bool succeeded = !error;

	assert(succeeded || error->usage);
	error_destroy(error);
	return succeeded;
}

static void check_events(const char *text)
{
	struct event_group group = { 0 }, again = { 0 };

	if (!accepted(event_group_parse(&group, text)))
		return;
	assert(group.count >= 1 && group.count <= COUNTERS_MAX);
	for (size_t i = 0; i < group.count; i++) {
		const struct event_spec *first = &group.events[i], *second = &again.events[i];
		bool read_back = accepted(event_group_parse(&again, first->label));

		assert(read_back && !strcmp(first->label, second->label));
		assert(first->event.type == second->event.type);
		assert(first->event.config == second->event.config);
	}
}

static void check_cpus(const char *text)
{
	struct cpus cpus, again;

	if (!accepted(cpus_parse(text, &cpus)))
		return;

	AUTO_FREE char *tidy = cpus_format(&cpus);
	bool read_back = accepted(cpus_parse(tidy, &again));

	assert(read_back && !memcmp(&cpus, &again, sizeof(cpus)));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	AUTO_FREE char *text = xcalloc(size + 1, 1);

	if (size)
		memcpy(text, data, size);
	check_events(text);
	check_cpus(text);
	return 0;
}
