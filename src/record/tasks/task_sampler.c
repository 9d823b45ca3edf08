#include "record/tasks/task_sampler.h"

#include "base/units.h"
#include "record/target/task_status.h"
#include "stacks/helper/helper.h"
#include "stacks/process/space_private.h"

#define SHORTEST_PERIOD_NS (8 * NS_PER_MS)
#define LONGEST_PERIOD_NS NS_PER_S
/* CPU time that may be spent at the quickest pace. A short recording would otherwise have few
 * rounds, since the first ones also name all the stacks. */
#define ALLOWANCE_NS (60 * NS_PER_MS)
#define PREPARING_NS (300 * NS_PER_MS)

enum {
	/* A period is this many times the cost of a round. That is 1.2% of a CPU, which leaves room
	 * under 2% for waking the recorder and for the checkpoints. */
	PERIOD_PER_COST = 85,
	COST_MEMORY_ROUNDS = 8,
};

extern const struct task_source goroutine_probe_source, goroutine_source, asyncio_source;

static const struct task_source *const sources[] = { &goroutine_source, &asyncio_source };

struct task_process {
	uint32_t pid;
	uint64_t serial; /* of its space, which an exec changes */
	const struct task_source *source;
	void *state;
	struct task_status status;
	struct task_tally tally;
	uint64_t from_ns, sampled_ns;
};

static void put_note(void *feed, const char *text)
{
	feed_note(feed, text);
}

void task_sampler_init(struct task_sampler *sampler, struct processes *processes, unsigned kinds,
		       size_t max_frames)
{
	*sampler = (struct task_sampler){ .processes = processes,
					  .frames.feed = processes->feed,
					  .notes = { .give = put_note, .context = processes->feed },
					  .max_frames = max_frames,
					  .kinds = kinds,
					  .due_ns = UINT64_MAX };
}

static void destroy_process(struct task_process *sampled)
{
	if (sampled->state)
		sampled->source->destroy(sampled->state);
	task_tally_deinit(&sampled->tally);
	free(sampled);
}

void task_sampler_deinit(struct task_sampler *sampler)
{
	vec_for_each(sampled, &sampler->sampled)
		destroy_process(*sampled);
	vec_deinit(&sampler->sampled);
	map_deinit(&sampler->versions);
	map_deinit(&sampler->notes.given);
	frames_forget(&sampler->frames);
}

static struct task_round round_of(struct task_sampler *sampler, struct task_process *sampled,
				  uint64_t now_ns)
{
	struct process *process = map_get_pointer(&sampler->processes->by_pid, sampled->pid);

	return (struct task_round){
		.processes = sampler->processes,
		.process =
			process && process->space->proc.serial == sampled->serial ? process : NULL,
		.frames = &sampler->frames,
		.tally = &sampled->tally,
		.notes = &sampler->notes,
		.max_frames = sampler->max_frames,
		.go_tracer = sampler->go_tracer,
		.from_ns = sampled->from_ns,
		.now_ns = MAX(now_ns, sampled->from_ns),
		.previous_ns = MAX(sampled->sampled_ns, sampled->from_ns),
	};
}

static const struct region *code_of(const struct space *space, enum runtime runtime)
{
	if (space->layout)
		vec_for_each(region, &space->layout->regions)
			if (region->module && region->module->runtime == runtime)
				return region;
	return NULL;
}

static void consider(struct task_sampler *sampler, const struct process *process,
		     const struct task_source *source)
{
	const struct region *code = code_of(process->space, source->runtime);

	if (!code)
		return;
	if (source == &goroutine_source && sampler->go_tracer)
		source = &goroutine_probe_source;
	vec_for_each(known, &sampler->sampled)
		if ((*known)->serial == process->space->proc.serial && (*known)->source == source)
			return;

	struct task_process *sampled = xcalloc(1, sizeof(*sampled));
	uint64_t now_ns = clock_ns(CLOCK_MONOTONIC);

	*sampled = (struct task_process){ .pid = process->pid,
					  .serial = process->space->proc.serial,
					  .source = source,
					  .from_ns = now_ns };

	struct task_round round = round_of(sampler, sampled, now_ns);

	if (task_status_read(process->pid, &sampled->status))
		sampled->state = source->create(&round, code);
	if (!sampled->state) {
		destroy_process(sampled);
		return;
	}
	vec_push(&sampler->sampled, sampled);
	if (sampler->due_ns == UINT64_MAX)
		sampler->due_ns = now_ns;
}

void task_sampler_discover(struct task_sampler *sampler)
{
	map_for_each(entry, &sampler->processes->by_pid) {
		const struct process *process = entry->pointer;
		const struct space *space = process->space;
		uint64_t version = hash_mix(space->proc.serial, space_version(space)) | 1;

		if (map_get(&sampler->versions, process->pid) == version)
			continue;
		map_put(&sampler->versions, process->pid, version);
		for (size_t i = 0; i < ARRAY_SIZE(sources); i++)
			if (sampler->kinds & 1U << sources[i]->kind)
				consider(sampler, process, sources[i]);
	}
}

static void flush(struct task_sampler *sampler, struct task_process *sampled, uint64_t until_ns)
{
	struct task_round round = round_of(sampler, sampled, until_ns);
	struct feed *feed = sampler->frames.feed;

	if (sampled->source->settle)
		sampled->source->settle(sampled->state, &round);
	if (sampler->checkpoint_ns && round.now_ns > round.from_ns)
		task_tally_flush(&sampled->tally, feed, round.process,
				 &(struct record_task_waits){
					 .pid = sampled->pid,
					 .comm = feed_string(feed, sampled->status.name),
					 .task_kind = sampled->source->kind,
					 .start_ns = round.from_ns,
					 .duration_ns = round.now_ns - round.from_ns,
				 });
	task_tally_deinit(&sampled->tally);
	sampled->from_ns = round.now_ns;
}

/* Returns whether it met new tasks. */
static bool sample_all(struct task_sampler *sampler, uint64_t cut_ns)
{
	size_t kept = 0;
	bool met = false;

	vec_for_each(slot, &sampler->sampled) {
		struct task_process *sampled = *slot;
		struct task_round round =
			round_of(sampler, sampled, MIN(clock_ns(CLOCK_MONOTONIC), cut_ns));
		enum task_outcome outcome =
			round.process ? sampled->source->sample(sampled->state, &round)
				      : TASKS_NONE;

		if (outcome == TASKS_NONE) {
			flush(sampler, sampled, sampled->sampled_ns);
			destroy_process(sampled);
			continue;
		}
		met |= outcome == TASKS_MET;
		sampled->sampled_ns = round.now_ns;
		sampler->sampled.items[kept++] = sampled;
	}
	sampler->sampled.count = kept;
	return met;
}

void task_sampler_prepare(struct task_sampler *sampler)
{
	uint64_t deadline_ns = clock_ns(CLOCK_MONOTONIC) + PREPARING_NS;

	task_sampler_discover(sampler);
	while (sample_all(sampler, UINT64_MAX) && clock_ns(CLOCK_MONOTONIC) < deadline_ns)
		;
}

void task_sampler_step(struct task_sampler *sampler, uint64_t cut_ns)
{
	uint64_t now_ns = clock_ns(CLOCK_MONOTONIC);

	if (now_ns < sampler->due_ns)
		return;

	uint64_t before_ns = cpu_with_helpers_ns();

	if (!sample_all(sampler, cut_ns)) {
		uint64_t cost_ns = cpu_with_helpers_ns() - before_ns;

		sampler->spent_ns += cost_ns;
		sampler->round_cost_ns =
			(sampler->round_cost_ns * (COST_MEMORY_ROUNDS - 1) + cost_ns) /
			COST_MEMORY_ROUNDS;
	}

	uint64_t paid_ns =
		sampler->spent_ns < ALLOWANCE_NS ? 0 : sampler->round_cost_ns * PERIOD_PER_COST;
	uint64_t period_ns = MIN(MAX(paid_ns, SHORTEST_PERIOD_NS), LONGEST_PERIOD_NS);

	/* Uneven, so that it does not fall in step with a program's timers. */
	sampler->due_ns = sampler->sampled.count ? now_ns + period_ns * 3 / 4 +
							   hash_mix(0, now_ns) % (period_ns / 2)
						 : UINT64_MAX;
}

void task_sampler_checkpoint(struct task_sampler *sampler, uint64_t cut_ns)
{
	vec_for_each(sampled, &sampler->sampled)
		flush(sampler, *sampled, cut_ns);
	sampler->checkpoint_ns = cut_ns;
	map_sweep(sweep, &sampler->versions)
		if (!map_get(&sampler->processes->by_pid, sweep.entry.key))
			map_remove(&sampler->versions, sweep.entry.key);
}

void task_sampler_migrate(struct task_sampler *sampler, const struct migration *migration)
{
	frames_forget(&sampler->frames);
	vec_for_each(sampled, &sampler->sampled)
		if ((*sampled)->source->migrate)
			(*sampled)->source->migrate((*sampled)->state, migration);
}
