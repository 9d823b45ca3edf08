#include "runtime/python/threads.h"

#include <stdio.h>

#include "runtime/python/objects.h"

static bool try_known_thread(struct python *python, struct memory *memory, struct python_walk *walk)
{
	uint64_t block = walk->thread_pointer / RAW_THREAD_POINTER_REACH;

	return python_try_thread(memory, &python->layout, walk, map_get(&python->threads, block)) ||
	       python_try_thread(memory, &python->layout, walk,
				 map_get(&python->threads, block - 1));
}

/* It notes the threads on the way, or a checkpoint would go through the list for each. */
bool python_find_thread(struct python *python, struct memory *memory, struct python_walk *walk)
{
	const struct python_layout *layout = &python->layout;

	if (try_known_thread(python, memory, walk))
		return true;
	if (python->threads.count > 2UL * PYTHON_SEARCH_STEPS)
		map_deinit(&python->threads);
	python_begin_search(memory, layout, walk);
	for (int step = 0; step < PYTHON_SEARCH_STEPS; step++) {
		uint64_t thread = walk->candidate;

		if (!python_search_step(memory, layout, walk))
			break;
		if (thread)
			map_put(&python->threads,
				python_field(walk, layout->thread_id) / RAW_THREAD_POINTER_REACH,
				thread);
	}
	return walk->frame;
}

/* The first argument of the outermost function, if that is Thread._bootstrap. */
static uint64_t thread_object(const struct python_objects *objects, struct python_walk *walk)
{
	const struct python_layout *layout = objects->layout;
	char name[PYTHON_TEXT_SIZE(PYTHON_NAME_BYTES)];
	uint64_t outermost = 0, code = 0;

	for (int step = 0; step < PYTHON_WALK_STEPS && walk->frame; step++) {
		uint64_t frame = walk->frame;

		if (python_step(objects->memory, layout, walk) == PYTHON_FRAME)
			outermost = frame, code = walk->found.code;
	}
	if (!code ||
	    !python_read_string(objects, python_word(objects->memory, code + layout->code_name),
				name) ||
	    strcmp(name, layout->minor < 11 ? "_bootstrap" : "Thread._bootstrap") != 0)
		return 0;
	return python_word(objects->memory, outermost + layout->frame_locals) & -8ULL;
}

bool python_thread_name(void *state, struct memory *memory, struct thread_key thread,
			char name[THREAD_NAME_SIZE])
{
	struct python *python = state;
	struct python_objects objects = { .layout = &python->layout, .memory = memory };
	struct python_walk walk = { .thread_pointer = thread.thread_pointer };
	uint64_t object =
		python_find_thread(python, memory, &walk) ? thread_object(&objects, &walk) : 0;

	/* A thread that has ended leaves its thread pointer to the next. */
	if (!object ||
	    python_read_small_integer(&objects,
				      python_read_attribute(&objects, object, "_native_id")) !=
		    thread.inner_tid ||
	    !python_read_string(&objects, python_read_attribute(&objects, object, "_name"),
				python->name))
		return false;
	return snprintf(name, THREAD_NAME_SIZE, "%s", python->name) > 0;
}

struct raw_runtime_lock python_find_lock(void *state, struct memory *memory,
					 uint64_t thread_pointer, uint64_t futex)
{
	struct python *python = state;
	struct python_walk walk = { .thread_pointer = thread_pointer };

	/* Before 3.12 there is only one. */
	if (!python->layout.gil)
		python_find_thread(python, memory, &walk);
	return python_awaited_gil(memory, &python->layout, &walk, futex);
}
