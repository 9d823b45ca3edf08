#include "runtime/python/tasks.h"

/* From 3.14's headers. */
enum {
	GENERATOR_STATE = 67,
	GENERATOR_FRAME = 72,
	STEP_GENERATOR = 16, /* of what `async for` awaits */
	FRAME_STACK_TOP = 64,
	STATE_YIELDED = -2,
	STATE_AWAITING = -1,
};

/* The list is a ring through its head. It changes while it is read, so it may lead astray. */
static void list_ring(const struct asyncio_layout *asyncio, struct memory *memory, uint64_t head,
		      asyncio_task_vec *tasks)
{
	CLEANUP(map_deinit) struct map seen = { 0 };

	for (uint64_t node = python_word(memory, head);
	     node && node != head && !map_get(&seen, node) && tasks->count < ASYNCIO_TASKS_MOST;
	     node = python_word(memory, node)) {
		map_put(&seen, node, true);
		vec_push(tasks, node - asyncio->task_node);
	}
}

void asyncio_list_tasks(const struct python *python, const struct asyncio_layout *asyncio,
			struct memory *memory, asyncio_task_vec *tasks)
{
	struct python_walk walk = { .thread_pointer = UINT64_MAX };

	python_begin_search(memory, &python->layout, &walk);
	for (int step = 0; step < PYTHON_SEARCH_STEPS; step++) {
		if (walk.candidate)
			list_ring(asyncio, memory, walk.candidate + asyncio->thread_tasks, tasks);
		if (!python_search_step(memory, &python->layout, &walk))
			break;
	}
}

/* The coroutine or generator that awaiting the object runs, or 0. */
static uint64_t generator_of(const struct python *python, struct memory *memory, uint64_t object)
{
	uint64_t type = python_word(memory, object + PYTHON_OBJECT_TYPE);

	if (type && type == python->generator_step_type)
		return python_word(memory, object + STEP_GENERATOR);
	return type && (type == python->coroutine_type || type == python->generator_type) ? object
											  : 0;
}

void asyncio_read_awaits(const struct python *python, const struct asyncio_layout *asyncio,
			 struct memory *memory, uint64_t task, struct asyncio_awaits *awaits)
{
	const struct python_layout *layout = &python->layout;
	uint64_t awaited = python_word(memory, task + asyncio->task_coroutine);

	awaits->count = 0;
	/* The future that it waits for lies right before its coroutine. */
	if (!python_word(memory, task + asyncio->task_coroutine - 8))
		return;
	for (uint64_t generator; awaits->count < ASYNCIO_AWAITS_MOST &&
				 (generator = generator_of(python, memory, awaited));) {
		int8_t state = (int8_t)python_word(memory, generator + GENERATOR_STATE);
		uint64_t frame = generator + GENERATOR_FRAME;
		uint64_t code = python_word(memory, frame + layout->frame_code) & -8ULL;

		if (state != STATE_AWAITING && state != STATE_YIELDED) {
			awaits->count = 0;
			return;
		}
		awaits->frames[awaits->count++] = (struct raw_managed_frame){
			.code = code,
			.position = python_word(memory, frame + layout->frame_instruction) - code -
				    layout->code_instructions
		};
		if (awaits->count == ASYNCIO_AWAITS_MOST)
			awaits->frames[awaits->count - 1] = (struct raw_managed_frame){ 0 };
		if (state == STATE_YIELDED)
			return;
		awaited = python_word(memory, python_word(memory, frame + FRAME_STACK_TOP) - 8) &
			  -8ULL;
	}
}

bool asyncio_add_checks(const struct python *python, struct memory *memory,
			struct asyncio_awaits *awaits)
{
	struct python_walk walk = { 0 };

	for (size_t i = 0; i < MIN(awaits->count, ASYNCIO_AWAITS_MOST - 1); i++) {
		if (!python_load_code(memory, &python->layout, &walk, awaits->frames[i].code))
			return false;
		awaits->frames[i].check = python_check(memory, &python->layout, &walk);
	}
	return true;
}
