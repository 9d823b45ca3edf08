#include "record/intake.h"

#include "base/units.h"
#include "record/decode/object.h"
#include "record/perf/sideband.h"
#include "record/threads/thread_events.h"
#include "stacks/helper/helper.h"

void intake_deinit(struct intake *intake)
{
	vec_for_each(decoded, &intake->held)
		if (decoded->header.kind == RAW_EXIT)
			free(decoded->exit);
	vec_deinit(&intake->held);
	last_stacks_deinit(&intake->last_stacks);
	titles_deinit(&intake->titles);
	sampled_waits_clear(&intake->sampled_waits);
}

static void pass_on(struct intake *intake, struct decoded_event *decoded)
{
	if (decoded->header.time_ns >= intake->cut_ns) {
		vec_push(&intake->held, *decoded);
		return;
	}
	thread_events_enter(intake->threads, decoded);
	goroutine_table_enter(&intake->go_tracer->table, decoded);
}

void intake_end_sampled_wait(struct intake *intake, const struct raw_header *header,
			     const struct raw_wait_end *end)
{
	struct decoded_event events[2];
	size_t count = sampled_waits_end(&intake->sampled_waits, header, end, events);

	for (size_t i = 0; i < count; i++)
		pass_on(intake, &events[i]);
}

static void decode_wait(struct intake *intake, const struct raw_event *event,
			const struct stack_bytes *stack, struct decoded_event *decoded)
{
	const struct raw_wait *raw = &event->wait;
	struct cause *cause = &decoded->wait.cause;
	/* Finding it costs a read of /proc, so only where the wait for the CPU tells. */
	bool was_displaced = event->header.kind == RAW_WAIT &&
			     raw->runnable_ns > MIN(raw->blocked_ns, NS_PER_MS);

	decoded->wait.raw = *raw;
	decoded->wait.cpu_holder_label =
		was_displaced ? titles_script(&intake->titles, raw->holder_pid) : 0;
	*cause = resolver_cause(intake->resolver, event, stack,
				raw->blocked_ns ? raw->kernel_state : 0);
	if (cause->reason != REASON_FILE_LOCK || !cause->object)
		return;
	cause->timed = raw_object_of(event)->was_refused;
	cause->holder = titles_lock_holder(&intake->titles, raw_object_of(event)->lock_holder);
}

static void decode_sample(struct intake *intake, const struct raw_event *event,
			  const struct stack_bytes *stack, const struct group_values *group,
			  struct decoded_event *decoded)
{
	decoded->sample.period = event->sample.period;
	decoded->sample.burst_part = event->sample.burst_part;
	decoded->sample.stack = resolver_stack(intake->resolver, event, stack);
	decoded->sample.has_group = group;
	for (size_t i = 0; group && i < 2 + intake->counter_count; i++)
		decoded->sample.group.values[i] =
			group->values[i] + event->sample.counter_offsets[i];
}

static void decode(struct intake *intake, const struct raw_header *header,
		   const struct stack_bytes *stack, const struct group_values *group)
{
	const struct raw_event *event = (const void *)header;
	const struct raw_identity *task = &header->task;
	const struct raw_text *text = (const void *)header;
	struct decoded_event decoded;

	if (stack)
		priority_keep_up(&intake->governor->priority, intake->drain_began_ns);
	decoded.header = *header;
	decoded.is_from_pass = false;
	decoded.label = titles_label(&intake->titles, task);
	processes_set_time(intake->processes, header->time_ns);
	switch (header->kind) {
	case RAW_WAIT:
	case RAW_SHORT_WAIT:
		decode_wait(intake, last_stacks_complete(&intake->last_stacks, event), stack,
			    &decoded);
		break;
	case RAW_WAKE:
		decoded.wake.woken_serial = event->wake.woken_serial;
		decoded.wake.waker = resolver_waker(intake->resolver, event, stack);
		if (decoded.wake.waker.kind == WAKER_THREAD)
			decoded.wake.waker.task.label = decoded.label;
		break;
	case RAW_TITLE:
		titles_learn(&intake->titles, task,
			     (struct argument_bytes){ .bytes = text->text,
						      .size = text->size,
						      .arguments_size = text->arguments_size });
		return;
	case RAW_CGROUP:
		decoded.cgroup = object_add_cgroup(intake->feed->catalog, text);
		break;
	case RAW_SAMPLE:
		decode_sample(intake, event, stack, group, &decoded);
		break;
	case RAW_DESCRIPTION:
		resolver_learn(intake->resolver, (const struct raw_description *)header);
		return;
	case RAW_GOROUTINE:
		if (!go_tracer_decode(intake->go_tracer, processes_of(intake->processes, task),
				      (const struct raw_goroutine *)header, &decoded))
			return;
		break;
	case RAW_SPAN:
		decoded.span = *(const struct raw_span *)header;
		break;
	case RAW_EXIT:
		decoded.exit = xcalloc(1, sizeof(*decoded.exit));
		*decoded.exit = *(const struct raw_exit *)header;
		intake_end_sampled_wait(intake, header, &decoded.exit->wait_end);
		break;
	case RAW_EXEC:
		processes_of(intake->processes, task);
		span_notes_no_return(intake->span_notes,
				     ((const struct raw_birth *)header)->unreturned);
		break;
	case RAW_BIRTH:
		if (task->pid == task->tid) {
			processes_fork(intake->processes,
				       ((const struct raw_birth *)header)->parent_pid, task->pid);
			probes_follow_fork(intake->probes, task->pid);
		}
		break;
	default:
		processes_of(intake->processes, task);
		break;
	}
	pass_on(intake, &decoded);
}

static bool is_sampled(const struct raw_header *header)
{
	return header->kind == RAW_SAMPLE || header->kind == RAW_SHORT_WAIT ||
	       (header->kind == RAW_WAKE && ((const struct raw_event *)header)->wake.is_sample);
}

static void on_event(void *context, const struct raw_header *header,
		     const struct stack_bytes *stack, const struct group_values *group)
{
	struct intake *intake = context;
	bool is_in_budget = intake->governor->budget.share && is_sampled(header);
	uint64_t began_ns = is_in_budget ? cpu_with_helpers_ns() : 0;

	decode(intake, header, stack, group);
	if (is_in_budget)
		governor_count_decode(intake->governor, header->kind,
				      cpu_with_helpers_ns() - began_ns);
}

static void decode_rename(struct intake *intake, const struct sideband *sideband, uint64_t time_ns)
{
	struct decoded_event decoded = { .header = { .time_ns = time_ns,
						     .kind = DECODED_EVENT_RENAME } };

	decoded.header.task.tid = sideband->tid;
	strncpy(decoded.header.task.comm, sideband->name, sizeof(decoded.header.task.comm) - 1);
	pass_on(intake, &decoded);
}

static void decode_throttle(struct feed *feed, const struct sideband *sideband, int cpu)
{
	struct record record = { .type = RECORD_THROTTLE };

	record.throttle =
		(struct record_throttle){ .time_ns = sideband->number,
					  .cpu = cpu,
					  .throttled = sideband->kind == SIDEBAND_THROTTLED };
	feed->lost[LOSS_THROTTLED] += record.throttle.throttled;
	feed_put(feed, &record);
}

static void on_sideband(void *context, const struct perf_event_header *record, uint64_t time_ns,
			int cpu)
{
	struct intake *intake = context;
	struct feed *feed = intake->feed;
	struct sideband sideband = sideband_parse(record);

	processes_set_time(intake->processes, time_ns);
	switch (sideband.kind) {
	case SIDEBAND_MAPPING:
		processes_map(intake->processes, sideband.pid, &sideband.mapping);
		break;
	case SIDEBAND_EXEC:
		processes_exec(intake->processes, sideband.pid);
		break;
	case SIDEBAND_RENAME:
		decode_rename(intake, &sideband, time_ns);
		break;
	case SIDEBAND_CODE_LOADED:
		kernel_symbols_add(intake->kernel, sideband.mapping.start, sideband.mapping.size,
				   sideband.name);
		break;
	case SIDEBAND_CODE_UNLOADED:
		kernel_symbols_remove(intake->kernel, sideband.mapping.start);
		resolver_forget_kernel_code(intake->resolver, sideband.mapping.start,
					    sideband.mapping.size);
		break;
	case SIDEBAND_THROTTLED:
	case SIDEBAND_UNTHROTTLED:
		decode_throttle(feed, &sideband, cpu);
		break;
	case SIDEBAND_LOST:
		feed->lost[LOSS_RING_FULL] += sideband.number;
		processes_read_again(intake->processes);
		break;
	case SIDEBAND_OTHER:
		break;
	}
}

void intake_drain(struct intake *intake)
{
	intake->drain_began_ns = clock_ns(CLOCK_MONOTONIC);
	channels_drain(intake->channels, &(struct channels_reader){ .context = intake,
								    .event = on_event,
								    .sideband = on_sideband });
}

void intake_put_exit(struct intake *intake, const struct raw_exit *exit)
{
	decode(intake, &exit->header, NULL, NULL);
}

void intake_drain_all(struct intake *intake)
{
	VEC(struct raw_exit) exits = { 0 };
	struct raw_exit exit;

	/* Taken first and entered last, so that each comes after its thread's other records. */
	while (programs_next_late_exit(intake->programs, &exit))
		vec_push(&exits, exit);
	intake_drain(intake);
	vec_for_each(late, &exits)
		intake_put_exit(intake, late);
	vec_deinit(&exits);
}

void intake_move_cut(struct intake *intake, uint64_t cut_ns)
{
	size_t count = intake->held.count;

	intake->cut_ns = cut_ns;
	intake->held.count = 0;
	for (size_t i = 0; i < count; i++)
		pass_on(intake, &intake->held.items[i]);
	if (!intake->held.count)
		vec_deinit(&intake->held);
}

void intake_migrate(struct intake *intake, const struct migration *migration)
{
	titles_migrate(&intake->titles, migration);
	sampled_waits_migrate(&intake->sampled_waits, migration);
	vec_for_each(decoded, &intake->held) {
		migrate_string(migration, &decoded->label);
		if (decoded->header.kind == RAW_WAIT || decoded->header.kind == RAW_SHORT_WAIT) {
			migrate_cause(migration, &decoded->wait.cause);
			migrate_string(migration, &decoded->wait.cpu_holder_label);
		} else if (decoded->header.kind == RAW_CGROUP)
			migrate_object(migration, &decoded->cgroup);
		else if (decoded->header.kind == RAW_WAKE)
			migrate_waker(migration, &decoded->wake.waker);
		else if (decoded->header.kind == RAW_SAMPLE)
			migrate_stack(migration, &decoded->sample.stack);
		else if (decoded->header.kind == RAW_GOROUTINE)
			migrate_cause(migration, &decoded->goroutine.cause);
	}
}
