#include "output/html/html_tables.h"

#include "analysis/graph/own_code.h"

enum {
	STACK_NUMBERS = 3,
	CAUSE_NUMBERS = 11,
	AGENT_NUMBERS = 6,
};

void html_tables_deinit(struct html_tables *tables)
{
	vec_deinit(&tables->texts);
	vec_deinit(&tables->causes);
	vec_deinit(&tables->agents);
	map_deinit(&tables->text_numbers);
	map_deinit(&tables->cause_numbers);
	map_deinit(&tables->agent_numbers);
}

uint32_t html_text_number(struct html_tables *tables, const char *text)
{
	if (!text[0])
		return 0;

	uint32_t number = map_get(&tables->text_numbers, (uintptr_t)text);

	if (!number) {
		vec_push(&tables->texts, text);
		number = tables->texts.count;
		map_put(&tables->text_numbers, (uintptr_t)text, number);
	}
	return number;
}

const char *html_thread_name(struct html_tables *tables, thread_index index, string_id comm)
{
	const struct recording *recording = tables->graph->recording;
	const struct thread *thread = &recording->threads.items[index];
	bool labelled = thread->pid == thread->tid && thread->label && comm == thread->comm;

	return labels_thread(tables->labels, recording_host_of(recording, index),
			     labelled ? thread->label : comm, thread->kernel_thread);
}

struct html_cause html_cause_of_wait(const struct wait_graph *graph, const struct wait *wait)
{
	const struct cause *cause = &wait->waiter->cause;

	return (struct html_cause){ .comm = wait->waiter->comm,
				    .label = wait->waiter->label,
				    .object = cause->object,
				    .stack = cause->stack,
				    .reason = cause->reason,
				    .queue_reason = cause->queue_reason,
				    .sleep_kind = cause->sleep_kind,
				    .lock = wait_is_for_lock(graph, wait) };
}

struct html_cause html_cause_of_time(const struct wait_graph *graph, enum state state,
				     stack_id stack, object_id object, enum reason reason)
{
	bool blocked = state == STATE_BLOCKED;

	return (struct html_cause){ .object = object,
				    .stack = stack,
				    .reason = blocked ? reason : REASON_NONE,
				    .queue_reason = state == STATE_RUNNABLE ? reason : REASON_NONE,
				    .lock = blocked && cause_is_lock(graph, stack, reason) };
}

static bool same_cause(const struct html_cause *a, const struct html_cause *b)
{
	return a->host == b->host && a->comm == b->comm && a->label == b->label &&
	       a->task_kind == b->task_kind && a->lock == b->lock && a->object == b->object &&
	       a->stack == b->stack && a->reason == b->reason &&
	       a->queue_reason == b->queue_reason && a->sleep_kind == b->sleep_kind &&
	       a->kernel_thread == b->kernel_thread && a->idle == b->idle;
}

uint32_t html_cause_number(struct html_tables *tables, thread_index thread, struct html_cause cause)
{
	const struct recording *recording = tables->graph->recording;
	uint64_t key = hash_mix((uint64_t)cause.comm << 32 | cause.stack, 0);
	uint32_t number;

	if (thread != NO_THREAD) {
		const struct thread *owner = &recording->threads.items[thread];

		cause.host = recording_host_of(recording, thread);
		cause.kernel_thread = owner->kernel_thread;
		cause.task_kind = owner->task_kind;
		cause.label = owner->pid == owner->tid ? cause.label : 0;
	}
	key = hash_mix(key, key_of_two(cause.object, cause.host ^ cause.label));
	/* Causes that share a key take the next ones. */
	for (; (number = map_get(&tables->cause_numbers, key)); key++)
		if (same_cause(&tables->causes.items[number - 1], &cause))
			return number;
	vec_push(&tables->causes, cause);
	map_put(&tables->cause_numbers, key, tables->causes.count);
	return tables->causes.count;
}

static bool same_agent(const struct waker *a, const struct waker *b)
{
	return a->kind == b->kind && a->stack == b->stack && a->source == b->source &&
	       !memcmp(&a->task, &b->task, sizeof(a->task));
}

uint32_t html_agent_number(struct html_tables *tables, const struct waker *agent)
{
	uint64_t key = hash_mix((uint64_t)agent->task.tid << 32 | agent->stack, 0);
	uint32_t number;

	if (agent->kind == WAKER_UNKNOWN)
		return 0;
	key = hash_mix(key, (uint64_t)agent->task.comm << 32 | agent->source);
	for (; (number = map_get(&tables->agent_numbers, key)); key++)
		if (same_agent(&tables->agents.items[number - 1], agent))
			return number;
	vec_push(&tables->agents, *agent);
	map_put(&tables->agent_numbers, key, tables->agents.count);
	return tables->agents.count;
}

/* Row 0 is all zeros. */
static void begin_table(html_pack *pack, size_t rows, size_t numbers_a_row)
{
	pack_number(pack, rows + 1);
	for (size_t i = 0; i < numbers_a_row; i++)
		pack_number(pack, 0);
}

/* Returns the page's number of each stack in use, by stack_id. Callers stay before callees. */
static uint32_t *pack_stacks(struct html_tables *tables, html_pack *pack)
{
	const struct catalog *catalog = tables->labels->recording->catalog;
	stack_id end = catalog_counts(catalog).stacks;
	uint32_t *numbers = xcalloc(end, sizeof(*numbers));
	uint32_t count = 0;

	vec_for_each(cause, &tables->causes)
		numbers[cause->stack] = 1;
	vec_for_each(agent, &tables->agents)
		numbers[agent->stack] = 1;
	for (stack_id id = end - 1; id; id--)
		if (numbers[id])
			numbers[catalog_stack(catalog, id).caller] = 1;
	numbers[0] = 0;
	for (stack_id id = 1; id < end; id++)
		if (numbers[id])
			numbers[id] = ++count;

	begin_table(pack, count, STACK_NUMBERS);
	for (stack_id id = 1; id < end; id++) {
		struct stack stack = catalog_stack(catalog, id);

		if (numbers[id])
			pack_numbers(
				pack, numbers[stack.caller],
				html_text_number(tables, labels_frame(tables->labels, stack.frame)),
				catalog_frame(catalog, stack.frame)->kind == FRAME_MANAGED);
	}
	return numbers;
}

static void pack_texts(struct html_tables *tables, html_pack *pack, const char *const *texts,
		       size_t count)
{
	for (size_t i = 0; i < count; i++)
		pack_number(pack, html_text_number(tables, texts[i]));
}

static void pack_cause(struct html_tables *tables, html_pack *pack, const struct html_cause *cause)
{
	const char *const texts[] = {
		labels_thread(tables->labels, cause->host, cause->comm, cause->kernel_thread),
		labels_root(tables->labels,
			    &(struct profile_key){ .host = cause->host,
						   .comm = cause->label ?: cause->comm,
						   .kernel_thread = cause->kernel_thread,
						   .task_kind = cause->task_kind }),
		labels_object(tables->labels, cause->object),
		own_function(tables->graph, cause->stack),
		reason_name(cause->reason),
		labels_state(tables->labels, STATE_BLOCKED, cause->reason),
		reason_name(cause->queue_reason),
		sleep_kind_name(cause->sleep_kind),
	};

	pack_texts(tables, pack, texts, ARRAY_SIZE(texts));
}

static void pack_agent(struct html_tables *tables, html_pack *pack, const struct waker *agent)
{
	const char *const texts[] = {
		waker_kind_name(agent->kind),
		agent->task.thread
			? html_thread_name(tables, agent->task.thread - 1, agent->task.comm)
			: labels_text(tables->labels, agent->task.label ?: agent->task.comm),
		labels_text(tables->labels, agent->source),
	};

	pack_texts(tables, pack, texts, ARRAY_SIZE(texts));
}

void html_tables_pack(struct html_tables *tables, html_pack *pack)
{
	AUTO_FREE uint32_t *stack_numbers = pack_stacks(tables, pack);

	begin_table(pack, tables->causes.count, CAUSE_NUMBERS);
	vec_for_each(cause, &tables->causes) {
		pack_numbers(pack, stack_numbers[cause->stack], cause->idle, cause->lock);
		pack_cause(tables, pack, cause);
	}
	begin_table(pack, tables->agents.count, AGENT_NUMBERS);
	vec_for_each(agent, &tables->agents) {
		pack_numbers(pack, stack_numbers[agent->stack], agent->task.thread,
			     agent->task.tid);
		pack_agent(tables, pack, agent);
	}
}
