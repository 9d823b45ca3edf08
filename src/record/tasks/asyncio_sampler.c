/* Samples the suspended asyncio tasks of CPython 3.14, which keeps lists of them. */
#include <fnmatch.h>

#include "base/units.h"
#include "record/decode/managed_frames.h"
#include "record/tasks/task_source.h"
#include "runtime/python/tasks.h"
#include "stacks/helper/helper.h"
#include "stacks/process/space_private.h"

enum {
	/* Tasks that share the pages read for them. With more, the pages would differ more in age.
	 */
	BATCH_TASKS = 32,
	/* However long a round takes, they take no more than this part of the time. */
	PERIOD_PER_COST = 60,
};

/* The tasks that the last round found at one place. */
struct place {
	struct task_wait wait;
	uint64_t count;
};

struct sampler {
	struct asyncio_layout layout;
	struct managed_frames frames;
	VEC(struct place) places;
	uint64_t sampled_ns, tallied_ns, due_ns;
	struct asyncio_awaits batch[BATCH_TASKS];
};

static const struct {
	const char *file, *function;
	enum reason reason;
} reasons[] = {
	{ "*/asyncio/tasks.py", "sleep", REASON_SLEEP },
	{ "*/asyncio/locks.py", "Lock.acquire", REASON_MUTEX },
	{ "*/asyncio/locks.py", "Semaphore.acquire", REASON_SEMAPHORE },
	{ "*/asyncio/locks.py", "*", REASON_CONDITION },
	{ "*/asyncio/queues.py", "*", REASON_CHANNEL },
	{ "*/asyncio/streams.py", "*", REASON_NETWORK },
	{ "*/asyncio/selector_events.py", "*", REASON_NETWORK },
	{ "*/asyncio/base_events.py", "Server.serve_forever", REASON_NETWORK },
	{ "*/asyncio/taskgroups.py", "*", REASON_WAIT_GROUP },
	{ "*/asyncio/base_subprocess.py", "*", REASON_CHILD },
};

static enum reason reason_of_await(const struct catalog *catalog, stack_id stack)
{
	const struct frame *frame = catalog_frame(catalog, catalog_stack(catalog, stack).frame);

	for (size_t i = 0; i < ARRAY_SIZE(reasons); i++)
		if (!fnmatch(reasons[i].file, catalog_string(catalog, frame->file), 0) &&
		    !fnmatch(reasons[i].function, catalog_string(catalog, frame->name), 0))
			return reasons[i].reason;
	return REASON_OTHER;
}

/* The module is a file of its own, or a part of the interpreter's. */
static bool find_layout(const struct space *space, struct asyncio_layout *layout)
{
	vec_for_each(region, &space->layout->regions) {
		struct binary *file = region->module;

		if (!file ||
		    (file->runtime != RUNTIME_PYTHON && fnmatch("_asyncio.*", file->name, 0)))
			continue;

		struct binary_extent section = binary_section(file, ".AsyncioDebug");

		if (section.size < sizeof(*layout))
			continue;

		struct bytes bytes = binary_bytes(file, section.address, sizeof(*layout));

		return bytes.size == sizeof(*layout) && memcpy(layout, bytes.data, sizeof(*layout));
	}
	return false;
}

static void *create(const struct task_round *round, const struct region *code)
{
	const struct managed *managed = space_managed(round->process->space);
	struct asyncio_layout layout;

	(void)code;
	if (!managed || managed->runtime != RUNTIME_PYTHON ||
	    ((const struct python *)managed->state)->layout.minor != 14 ||
	    !find_layout(round->process->space, &layout))
		return NULL;

	struct sampler *sampler = xcalloc(1, sizeof(*sampler));

	sampler->layout = layout;
	sampler->frames.processes = round->processes;
	return sampler;
}

static void destroy(void *state)
{
	struct sampler *sampler = state;

	managed_frames_deinit(&sampler->frames);
	vec_deinit(&sampler->places);
	free(sampler);
}

static void tally_until(struct sampler *sampler, const struct task_round *round, uint64_t until_ns)
{
	uint64_t from_ns = MAX(sampler->tallied_ns, round->from_ns);

	vec_for_each(place, &sampler->places)
		if (until_ns > from_ns)
			task_tally_add(round->tally, &place->wait,
				       place->count * (until_ns - from_ns));
	sampler->tallied_ns = MAX(from_ns, until_ns);
}

static void settle(void *state, const struct task_round *round)
{
	tally_until(state, round, round->now_ns);
}

static bool are_alike(const struct asyncio_awaits *a, const struct asyncio_awaits *b)
{
	return a->count == b->count && !memcmp(a->frames, b->frames, a->count * sizeof(*a->frames));
}

/* The program runs on meanwhile, so a chain counts only if it reads the same twice. */
static void read_batch(struct sampler *sampler, struct space *space, const uint64_t *tasks,
		       size_t count)
{
	const struct python *python = space->managed->state;
	struct asyncio_awaits again;
	struct space_memory memory;

	space_memory_init(&memory, space);
	for (size_t i = 0; i < count; i++)
		asyncio_read_awaits(python, &sampler->layout, &memory.memory, tasks[i],
				    &sampler->batch[i]);
	space_memory_deinit(&memory);
	for (size_t i = 0; i < count; i++) {
		if (!sampler->batch[i].count)
			continue;
		asyncio_read_awaits(python, &sampler->layout, &memory.memory, tasks[i], &again);
		if (!are_alike(&again, &sampler->batch[i]))
			sampler->batch[i].count = 0;
	}
	space_memory_deinit(&memory);
}

static void count_task(struct sampler *sampler, const struct task_round *round,
		       struct asyncio_awaits *awaits, struct map *places)
{
	struct process *process = round->process;
	struct raw_header header = { .time_ns = round->now_ns, .task.family = process->family };
	stack_id stack = 0;

	if (!awaits->count ||
	    !asyncio_add_checks(process->space->managed->state,
				managed_frames_memory(&sampler->frames, process, &header), awaits))
		return;
	for (size_t i = 0; i < awaits->count; i++)
		stack = managed_frames_push(&sampler->frames, stack, process, &header,
					    &awaits->frames[i]);
	if (!map_get(places, stack)) {
		enum reason reason = reason_of_await(round->frames->feed->catalog, stack);

		vec_push(&sampler->places,
			 (struct place){ .wait = { .stack = stack, .reason = reason } });
		map_put(places, stack, sampler->places.count);
	}
	sampler->places.items[map_get(places, stack) - 1].count++;
}

static enum task_outcome sample(void *state, const struct task_round *round)
{
	struct sampler *sampler = state;
	struct space *space = round->process->space;
	uint64_t began_ns = cpu_with_helpers_ns();
	CLEANUP(map_deinit) struct map places = { 0 };
	asyncio_task_vec tasks = { 0 };
	struct space_memory memory;

	if (round->now_ns < sampler->due_ns)
		return TASKS_SAMPLED;
	/* What has changed since the last round did so halfway, on average. */
	tally_until(sampler, round, ((sampler->sampled_ns ?: round->now_ns) + round->now_ns) / 2);
	sampler->sampled_ns = round->now_ns;
	sampler->places.count = 0;
	space_memory_init(&memory, space);
	asyncio_list_tasks(space->managed->state, &sampler->layout, &memory.memory, &tasks);
	space_memory_deinit(&memory);
	for (size_t done = 0; done < tasks.count; done += BATCH_TASKS) {
		size_t count = MIN(tasks.count - done, BATCH_TASKS);

		read_batch(sampler, space, tasks.items + done, count);
		for (size_t i = 0; i < count; i++)
			count_task(sampler, round, &sampler->batch[i], &places);
	}
	vec_deinit(&tasks);

	uint64_t period_ns = (cpu_with_helpers_ns() - began_ns) * PERIOD_PER_COST;

	sampler->due_ns = period_ns > NS_PER_S ? round->now_ns + period_ns : 0;
	return TASKS_SAMPLED;
}

static void migrate(void *state, const struct migration *migration)
{
	struct sampler *sampler = state;

	managed_frames_forget(&sampler->frames);
	vec_for_each(place, &sampler->places)
		migrate_stack(migration, &place->wait.stack);
}

const struct task_source asyncio_source = {
	.kind = TASK_ASYNC,
	.runtime = RUNTIME_PYTHON,
	.create = create,
	.destroy = destroy,
	.sample = sample,
	.settle = settle,
	.migrate = migrate,
};
