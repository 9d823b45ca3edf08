#include "record/perf/event_names.h"

#include <ctype.h>
#include <linux/perf_event.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "base/text.h"

#define HARDWARE(name, id)                                                                         \
	{                                                                                          \
		name, PERF_TYPE_HARDWARE, PERF_COUNT_HW_##id                                       \
	}
#define SOFTWARE(name, id)                                                                         \
	{                                                                                          \
		name, PERF_TYPE_SOFTWARE, PERF_COUNT_SW_##id                                       \
	}

static const struct named_event plain_events[] = {
	HARDWARE("cycles", CPU_CYCLES),
	HARDWARE("cpu-cycles", CPU_CYCLES),
	HARDWARE("instructions", INSTRUCTIONS),
	HARDWARE("cache-references", CACHE_REFERENCES),
	HARDWARE("cache-misses", CACHE_MISSES),
	HARDWARE("branches", BRANCH_INSTRUCTIONS),
	HARDWARE("branch-instructions", BRANCH_INSTRUCTIONS),
	HARDWARE("branch-misses", BRANCH_MISSES),
	HARDWARE("bus-cycles", BUS_CYCLES),
	HARDWARE("stalled-cycles-frontend", STALLED_CYCLES_FRONTEND),
	HARDWARE("idle-cycles-frontend", STALLED_CYCLES_FRONTEND),
	HARDWARE("stalled-cycles-backend", STALLED_CYCLES_BACKEND),
	HARDWARE("idle-cycles-backend", STALLED_CYCLES_BACKEND),
	HARDWARE("ref-cycles", REF_CPU_CYCLES),
	SOFTWARE("cpu-clock", CPU_CLOCK),
	SOFTWARE("task-clock", TASK_CLOCK),
	SOFTWARE("page-faults", PAGE_FAULTS),
	SOFTWARE("faults", PAGE_FAULTS),
	SOFTWARE("minor-faults", PAGE_FAULTS_MIN),
	SOFTWARE("major-faults", PAGE_FAULTS_MAJ),
	SOFTWARE("context-switches", CONTEXT_SWITCHES),
	SOFTWARE("cs", CONTEXT_SWITCHES),
	SOFTWARE("cpu-migrations", CPU_MIGRATIONS),
	SOFTWARE("migrations", CPU_MIGRATIONS),
	SOFTWARE("alignment-faults", ALIGNMENT_FAULTS),
	SOFTWARE("emulation-faults", EMULATION_FAULTS),
	SOFTWARE("cgroup-switches", CGROUP_SWITCHES),
};

/* A cache event reads CACHE[-OPERATION][-RESULT]. Each row holds the spellings of one value. */
enum {
	SPELLINGS_MAX = 5
};
typedef const char *const spellings[SPELLINGS_MAX];

static spellings caches[PERF_COUNT_HW_CACHE_MAX] = {
	[PERF_COUNT_HW_CACHE_L1D] = { "L1-dcache", "l1-d", "l1d", "l1-data" },
	[PERF_COUNT_HW_CACHE_L1I] = { "L1-icache", "l1-i", "l1i", "l1-instruction" },
	[PERF_COUNT_HW_CACHE_LL] = { "LLC" },
	[PERF_COUNT_HW_CACHE_DTLB] = { "dTLB", "d-tlb", "data-tlb" },
	[PERF_COUNT_HW_CACHE_ITLB] = { "iTLB", "i-tlb", "instruction-tlb" },
	[PERF_COUNT_HW_CACHE_BPU] = { "branch", "bpu", "btb", "bpc" },
	[PERF_COUNT_HW_CACHE_NODE] = { "node" },
};

/* The singular, the plural, then the rest. */
static spellings operations[PERF_COUNT_HW_CACHE_OP_MAX] = {
	[PERF_COUNT_HW_CACHE_OP_READ] = { "load", "loads", "read" },
	[PERF_COUNT_HW_CACHE_OP_WRITE] = { "store", "stores", "write" },
	[PERF_COUNT_HW_CACHE_OP_PREFETCH] = { "prefetch", "prefetches" },
};

static spellings results[PERF_COUNT_HW_CACHE_RESULT_MAX] = {
	[PERF_COUNT_HW_CACHE_RESULT_ACCESS] = { "refs", "reference", "ops", "access" },
	[PERF_COUNT_HW_CACHE_RESULT_MISS] = { "misses", "miss" },
};

static struct named_event cache_event(unsigned cache, unsigned operation, unsigned result)
{
	struct named_event event = {
		.type = PERF_TYPE_HW_CACHE,
		.config = cache | operation << 8 | result << 16,
	};
	bool misses = result == PERF_COUNT_HW_CACHE_RESULT_MISS;

	snprintf(event.name, sizeof(event.name), "%s-%s%s", caches[cache][0],
		 operations[operation][!misses], misses ? "-misses" : "");
	return event;
}

/* If the text goes on with one of the rows' words, steps over it and sets *row. */
static bool take_word(const char **text, spellings *rows, unsigned row_count, unsigned *row)
{
	for (unsigned i = 0; i < row_count; i++) {
		for (size_t j = 0; j < SPELLINGS_MAX && rows[i][j]; j++) {
			size_t length = strlen(rows[i][j]);

			if (strncasecmp(*text, rows[i][j], length) != 0)
				continue;

			const char *rest = *text + length;

			if (*rest && (*rest != '-' || !rest[1]))
				continue;
			*text = rest + (*rest == '-');
			*row = i;
			return true;
		}
	}
	return false;
}

static bool find_cache(const char *name, struct named_event *event)
{
	unsigned cache, operation = PERF_COUNT_HW_CACHE_OP_READ;
	unsigned result = PERF_COUNT_HW_CACHE_RESULT_ACCESS;

	if (!take_word(&name, caches, ARRAY_SIZE(caches), &cache))
		return false;
	take_word(&name, operations, ARRAY_SIZE(operations), &operation);
	take_word(&name, results, ARRAY_SIZE(results), &result);
	*event = cache_event(cache, operation, result);
	return !*name;
}

static bool find_plain(const char *name, struct named_event *event)
{
	for (size_t i = 0; i < ARRAY_SIZE(plain_events); i++) {
		if (!strcmp(name, plain_events[i].name)) {
			*event = plain_events[i];
			return true;
		}
	}
	return false;
}

static bool find_raw(const char *name, struct named_event *event)
{
	if (name[0] != 'r')
		return false;

	const char *digits = name + (strncmp(name, "r0x", 3) ? 1 : 3);
	size_t count = strspn(digits, "0123456789abcdef");

	if (!count || count > 2 * sizeof(event->config) || digits[count])
		return false;
	event->type = PERF_TYPE_RAW;
	event->config = strtoull(digits, NULL, 16);
	snprintf(event->name, sizeof(event->name), "r%s", digits);
	return true;
}

struct suggestion {
	struct named_event event;
	size_t distance;
};

static void consider(struct suggestion *best, const char *name, struct named_event candidate)
{
	size_t distance = text_distance(name, candidate.name);

	if (distance < best->distance)
		*best = (struct suggestion){ candidate, distance };
}

static struct error *unknown_event(const char *typed, const char *name)
{
	struct suggestion best = { .distance = SIZE_MAX };

	for (size_t i = 0; i < ARRAY_SIZE(plain_events); i++)
		consider(&best, name, plain_events[i]);
	for (unsigned cache = 0; cache < ARRAY_SIZE(caches); cache++)
		for (unsigned operation = 0; operation < ARRAY_SIZE(operations); operation++)
			for (unsigned result = 0; result < ARRAY_SIZE(results); result++)
				consider(&best, name, cache_event(cache, operation, result));
	if (best.distance <= 1 + strlen(name) / 3)
		return error_usage("unknown event '%s'; did you mean %s?", typed, best.event.name);
	return error_usage("unknown event '%s'; the nearest name is %s. Use one from `perf list hw "
			   "cache sw`, such as cycles or cpu-clock, or a raw code such as r1a8",
			   typed, best.event.name);
}

struct error *event_lookup(const char *typed, struct named_event *event)
{
	AUTO_FREE char *name = xstrdup(typed);

	for (char *letter = name; *letter; letter++)
		*letter = (char)(*letter == '_' ? '-' : tolower((unsigned char)*letter));
	if (find_plain(name, event) || find_cache(name, event) || find_raw(name, event))
		return NULL;
	return unknown_event(typed, name);
}

bool event_needs_pmu(const struct named_event *event)
{
	return event->type != PERF_TYPE_SOFTWARE;
}

bool event_is_clock(const struct named_event *event)
{
	return event->type == PERF_TYPE_SOFTWARE && (event->config == PERF_COUNT_SW_CPU_CLOCK ||
						     event->config == PERF_COUNT_SW_TASK_CLOCK);
}
