#include "record/decode/intake.h"

#include "record/perf/news.h"

void intake_deinit(struct intake *intake)
{
	vec_for_each(happening, &intake->held)
		if (happening->header.kind == RAW_EXIT)
			free(happening->exit);
	vec_deinit(&intake->held);
	last_stacks_deinit(&intake->last_stacks);
}

static void pass_on(struct intake *intake, struct happening *happening)
{
	if (happening->header.time_ns >= intake->cut_ns)
		vec_push(&intake->held, *happening);
	else
		roster_enter(intake->roster, happening);
}

static void decode_sample(struct intake *intake, const struct raw_event *event,
			  const struct stack_bytes *stack, const struct group_values *group,
			  struct happening *happening)
{
	happening->sample.period = event->sample.period;
	happening->sample.stack = resolver_stack(intake->resolver, event, stack);
	happening->sample.has_group = group;
	for (size_t i = 0; group && i < 2 + intake->roster->counter_count; i++)
		happening->sample.group.values[i] =
			group->values[i] + event->sample.counter_offsets[i];
}

static void on_event(void *context, const struct raw_header *header,
		     const struct stack_bytes *stack, const struct group_values *group)
{
	struct intake *intake = context;
	const struct raw_event *event = (const void *)header;
	const struct raw_identity *task = &header->task;
	struct happening happening;

	happening.header = *header;
	processes_set_time(intake->processes, header->time_ns);
	switch (header->kind) {
	case RAW_WAIT:
	case RAW_SHORT_WAIT:
		event = last_stacks_complete(&intake->last_stacks, event);
		happening.wait.raw = event->wait;
		happening.wait.cause =
			resolver_cause(intake->resolver, event, stack,
				       event->wait.blocked_ns ? event->wait.kernel_state : 0);
		break;
	case RAW_WAKE:
		happening.wake.woken_serial = event->wake.woken_serial;
		happening.wake.waker = resolver_waker(intake->resolver, event, stack);
		break;
	case RAW_SAMPLE:
		decode_sample(intake, event, stack, group, &happening);
		break;
	case RAW_SPAN:
		happening.span = *(const struct raw_span *)header;
		break;
	case RAW_EXIT:
		happening.exit = xcalloc(1, sizeof(*happening.exit));
		*happening.exit = *(const struct raw_exit *)header;
		break;
	case RAW_EXEC:
		processes_of(intake->processes, task);
		span_notes_no_return(intake->roster->span_notes,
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
	pass_on(intake, &happening);
}

static void decode_rename(struct intake *intake, const struct news *news, uint64_t time_ns)
{
	struct happening happening = { .header = { .time_ns = time_ns, .kind = HAPPENING_RENAME } };

	happening.header.task.tid = news->tid;
	strncpy(happening.header.task.comm, news->name, sizeof(happening.header.task.comm) - 1);
	pass_on(intake, &happening);
}

static void decode_throttle(struct feed *feed, const struct news *news, int cpu)
{
	struct record record = { .type = RECORD_THROTTLE };

	record.throttle =
		(struct record_throttle){ news->number, cpu, news->kind == NEWS_THROTTLED };
	feed->lost[LOSS_THROTTLED] += record.throttle.throttled;
	feed_put(feed, &record);
}

static void on_news(void *context, const struct perf_event_header *record, uint64_t time_ns,
		    int cpu)
{
	struct intake *intake = context;
	struct feed *feed = intake->roster->feed;
	struct news news = news_parse(record);

	processes_set_time(intake->processes, time_ns);
	switch (news.kind) {
	case NEWS_MAPPING:
		processes_map(intake->processes, news.pid, &news.mapping);
		break;
	case NEWS_EXEC:
		processes_exec(intake->processes, news.pid);
		break;
	case NEWS_RENAME:
		decode_rename(intake, &news, time_ns);
		break;
	case NEWS_CODE_LOADED:
		kernel_symbols_add(intake->kernel, news.mapping.start, news.mapping.size,
				   news.name);
		break;
	case NEWS_CODE_UNLOADED:
		kernel_symbols_remove(intake->kernel, news.mapping.start);
		resolver_forget_kernel_code(intake->resolver, news.mapping.start,
					    news.mapping.size);
		break;
	case NEWS_THROTTLED:
	case NEWS_UNTHROTTLED:
		decode_throttle(feed, &news, cpu);
		break;
	case NEWS_LOST:
		feed->lost[LOSS_RING_FULL] += news.number;
		processes_read_again(intake->processes);
		break;
	case NEWS_OTHER:
		break;
	}
}

void intake_drain(struct intake *intake)
{
	channels_drain(intake->channels, &(struct channels_reader){ intake, on_event, on_news });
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
		on_event(intake, &late->header, NULL, NULL);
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
	vec_for_each(happening, &intake->held) {
		if (happening->header.kind == RAW_WAIT || happening->header.kind == RAW_SHORT_WAIT)
			migrate_cause(migration, &happening->wait.cause);
		else if (happening->header.kind == RAW_WAKE)
			migrate_waker(migration, &happening->wake.waker);
		else if (happening->header.kind == RAW_SAMPLE)
			migrate_stack(migration, &happening->sample.stack);
	}
}
