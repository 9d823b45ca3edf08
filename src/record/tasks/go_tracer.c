#include "record/tasks/go_tracer.h"

#include <errno.h>

#include "base/text.h"
#include "base/units.h"
#include "record/target/task_status.h"
#include "record/tasks/go_list.h"
#include "stacks/process/space_private.h"
#include "stacks/symbolize.h"

enum {
	FOUND_PER_ROUND = 2048,
	OWNERS_MOST = 1 << 16,
	OWNER_PROGRAM = 1,
	OWNER_RUNTIME,
};

struct traced {
	struct go_tracer *tracer;
	uint32_t pid;
	uint64_t serial;         /* of its space */
	struct task_round round; /* for what lasts: not its process, tally and times */
	struct go_process go;
	uint64_t probed_ns;
	struct map owners; /* by the function that a goroutine starts in */
	struct go_list list;
	size_t read_count; /* of its slots */
	bool has_all;
};

static const struct {
	const char *name, *older_name;
	enum raw_go_action action;
} sites[] = {
	/* The ends of waits first, so that none is seen to begin and never to end. */
	{ "runtime.goexit0", NULL, RAW_GO_EXIT },
	{ "runtime.execute", NULL, RAW_GO_RUN },
	{ "runtime.ready", NULL, RAW_GO_READY },
	{ "runtime.goschedImpl", NULL, RAW_GO_YIELD },
	{ "runtime.preemptPark", NULL, RAW_GO_YIELD },
	{ "runtime.exitsyscallNoP", "runtime.exitsyscall0", RAW_GO_YIELD },
	{ "runtime.gopark", NULL, RAW_GO_PARK },
};

void go_tracer_init(struct go_tracer *tracer, struct feed *feed, const struct bpf_program *hook)
{
	*tracer = (struct go_tracer){ .hook = hook, .table.feed = feed };
	feed->observe = goroutine_table_observe;
	feed->observer = &tracer->table;
}

void go_tracer_deinit(struct go_tracer *tracer)
{
	probes_deinit(&tracer->probes);
	goroutine_table_deinit(&tracer->table);
	map_deinit(&tracer->traced);
}

static void *create(const struct task_round *round, const struct region *code)
{
	struct traced *traced = xcalloc(1, sizeof(*traced));

	*traced = (struct traced){ .tracer = round->go_tracer,
				   .pid = round->process->pid,
				   .serial = round->process->space->proc.serial,
				   .round = *round };
	go_process_init(&traced->go, code);
	return traced;
}

static void destroy(void *state)
{
	struct traced *traced = state;

	if (map_get_pointer(&traced->tracer->traced, traced->pid) == traced) {
		map_remove(&traced->tracer->traced, traced->pid);
		probes_tidy(&traced->tracer->probes, &traced->tracer->traced);
	}
	go_process_deinit(&traced->go);
	map_deinit(&traced->owners);
	vec_deinit(&traced->list.slots);
	free(traced);
}

/* The branch after the comparison of sp with the goroutine's guard. The kernel emulates a branch,
 * which costs a tenth of stepping through the comparison. 0 if the function begins otherwise. */
static uint64_t stack_check_of(const struct go_process *go, const char *name)
{
	uint64_t entry = name ? go_process_function(go, name) : 0;
	struct bytes code = binary_bytes(go->binary, entry - go->bias, 6);

	return entry && BYTES_MATCH(code, 0, "\x49\x3b\x66") &&
			       (BYTES_MATCH(code, 4, "\x76") || BYTES_MATCH(code, 4, "\x0f\x86"))
		       ? entry + 4
		       : 0;
}

static struct error *place_probes(struct traced *traced, const struct space *space)
{
	const struct go_process *go = &traced->go;
	union raw_go_probe probe = { .number = go->layout.number,
				     .start_pc = go->layout.start_pc,
				     .saved_fp = go->layout.saved_fp,
				     .current_g = go->layout.current_g };
	const struct region *code = space_region(space, go->code_address);
	uint64_t addresses[ARRAY_SIZE(sites)];

	for (size_t i = 0; i < ARRAY_SIZE(sites); i++) {
		addresses[i] = stack_check_of(go, sites[i].name)
				       ?: stack_check_of(go, sites[i].older_name);
		if (addresses[i] < code->start || addresses[i] >= code->end)
			return error_new("%s is not as in the versions of Go that are supported",
					 sites[i].name);
	}
	for (size_t i = 0; i < ARRAY_SIZE(sites); i++) {
		probe.action = sites[i].action;
		TRY(probes_add(&traced->tracer->probes, traced->tracer->hook, traced->pid,
			       go->binary->fd, addresses[i] - code->file_base, probe.cookie));
	}
	return NULL;
}

static bool start_tracing(struct traced *traced, const struct task_round *round)
{
	struct go_tracer *tracer = traced->tracer;
	struct task_status status;

	/* Drops the probes of a program that the process ran before. */
	map_remove(&tracer->traced, traced->pid);
	probes_tidy(&tracer->probes, &tracer->traced);
	if (!task_status_read(traced->pid, &status))
		return false;
	map_put_pointer(&tracer->traced, traced->pid, traced);
	goroutine_table_add_process(&tracer->table, traced->pid, status.name);

	struct error *error = place_probes(traced, round->process->space);

	traced->probed_ns = clock_ns(CLOCK_MONOTONIC);
	if (!error)
		return true;

	AUTO_FREE char *text = xasprintf("the goroutines of %s are missing: %s",
					 traced->go.binary->path, error->message);

	if (error->errnum != ESRCH)
		notes_give(round->notes, text);
	error_destroy(error);
	return false;
}

static struct cause cause_of(const struct task_wait *wait, const struct task_round *round)
{
	return (struct cause){ .stack = wait->stack,
			       .object = task_wait_object(wait, round->frames->feed, round->process,
							  round->process->pid),
			       .reason = wait->reason };
}

static void find_parked(struct traced *traced, const struct task_round *round)
{
	struct go_list *list = &traced->list;
	go_slot_vec chosen = { 0 };
	/* Any that has parked since then has sent an event. */
	uint64_t since_ns = MAX(traced->probed_ns, traced->tracer->start_ns - 1);

	if (!list->count)
		go_list_visit(list, &traced->go, round, &chosen);
	if (go_list_extend(list, &traced->go, round)) {
		traced->read_count = 0;
		notes_give(round->notes,
			   "a process has had more than 65,536 goroutines, so some of "
			   "the waits that began before the recording are missing");
	}
	while (chosen.count < FOUND_PER_ROUND && traced->read_count < list->slots.count)
		vec_push(&chosen, &list->slots.items[traced->read_count++]);
	traced->has_all = list->listed >= list->count && traced->read_count == list->slots.count;
	go_list_visit(list, &traced->go, round, &chosen);

	uint64_t seen_ns = clock_ns(CLOCK_MONOTONIC);

	vec_for_each(slot, &chosen) {
		const struct task_wait *wait = &(*slot)->wait;

		if (!wait->number)
			continue;

		struct cause cause = cause_of(wait, round);

		goroutine_table_find(&traced->tracer->table, traced->pid, wait->number, &cause,
				     since_ns, seen_ns);
	}
	vec_deinit(&chosen);
}

static enum task_outcome sample(void *state, const struct task_round *round)
{
	struct traced *traced = state;
	enum go_readiness readiness = go_process_prepare(&traced->go, round);

	if (readiness != GO_READY)
		return readiness == GO_STARTING ? TASKS_SAMPLED : TASKS_NONE;
	if (!traced->probed_ns && !start_tracing(traced, round))
		return TASKS_NONE;
	if (!traced->tracer->start_ns || traced->has_all)
		return TASKS_SAMPLED;
	find_parked(traced, round);
	return TASKS_MET;
}

static void migrate(void *state, const struct migration *migration)
{
	struct traced *traced = state;

	go_process_forget_stacks(&traced->go);
	vec_for_each(slot, &traced->list.slots)
		migrate_stack(migration, &slot->wait.stack);
}

const struct task_source goroutine_probe_source = {
	.kind = TASK_GOROUTINE,
	.runtime = RUNTIME_GO,
	.create = create,
	.destroy = destroy,
	.sample = sample,
	.migrate = migrate,
};

/* 0 for one of the runtime's own. */
static uint64_t number_of(struct traced *traced, struct space *space, struct raw_go_task task)
{
	uint64_t owner = map_get(&traced->owners, task.start_pc);

	if (!owner && task.number && traced->owners.count < OWNERS_MOST) {
		struct location function;

		space_locate(space, task.start_pc, &function, 1);
		owner = go_is_runtimes_own(function.name) &&
					strcmp(function.name, "runtime.main") != 0
				? OWNER_RUNTIME
				: OWNER_PROGRAM;
		map_put(&traced->owners, task.start_pc, owner);
	}
	return owner == OWNER_PROGRAM ? task.number : 0;
}

static struct cause decode_stack(struct traced *traced, const struct task_round *round,
				 const struct raw_goroutine *raw)
{
	const uint64_t *frames = (const uint64_t *)raw->frames;
	const struct region *code = space_region(round->process->space, traced->go.code_address);
	size_t count = 0;

	/* Frame pointers lead on into C, where they cannot be trusted. */
	while (code && count < MIN(raw->frame_count, round->max_frames) &&
	       frames[count] >= code->start && frames[count] < code->end)
		count++;

	struct go_site site = go_process_site(&traced->go, round, frames, count,
					      raw->is_whole && count == raw->frame_count);

	if (raw->action != RAW_GO_PARK)
		return (struct cause){ .stack = site.stack };

	uint64_t argument =
		site.object_frame < RAW_GO_ARGUMENTS ? raw->arguments[site.object_frame] : 0;

	return cause_of(&(struct task_wait){ .address = go_site_object(site, argument),
					     .stack = site.stack,
					     .reason = site.reason },
			round);
}

bool go_tracer_decode(struct go_tracer *tracer, struct process *process,
		      const struct raw_goroutine *raw, struct decoded_event *decoded)
{
	struct traced *traced = map_get_pointer(&tracer->traced, process->pid);

	if (!traced || traced->serial != process->space->proc.serial || !tracer->start_ns ||
	    raw->header.time_ns < tracer->start_ns)
		return false;
	traced->round.process = process;
	decoded->goroutine.action = raw->action;
	decoded->goroutine.number = number_of(traced, process->space, raw->subject);
	if (!decoded->goroutine.number)
		return false;
	decoded->goroutine.waker = number_of(traced, process->space, raw->waker);
	decoded->goroutine.cause =
		raw->frame_count ? decode_stack(traced, &traced->round, raw) : (struct cause){ 0 };
	return true;
}
