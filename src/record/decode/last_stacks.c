#include "record/decode/last_stacks.h"

struct last_stack {
	uint64_t digest, round;
	uint16_t kernel_words, user_words, managed_count;
	uint64_t words[];
};

void last_stacks_deinit(struct last_stacks *stacks)
{
	map_for_each(slot, &stacks->by_serial)
		free(slot->pointer);
	map_deinit(&stacks->by_serial);
	vec_deinit(&stacks->completed);
}

static void remember(struct last_stacks *stacks, const struct raw_event *wait)
{
	uint32_t serial = wait->header.task.serial;
	size_t size = raw_stack_words(wait) * sizeof(uint64_t);
	struct last_stack *last =
		xreallocarray(map_get_pointer(&stacks->by_serial, serial), 1, sizeof(*last) + size);

	*last = (struct last_stack){ .digest = wait->digest,
				     .round = stacks->round,
				     .kernel_words = wait->kernel_words,
				     .user_words = wait->user_words,
				     .managed_count = wait->managed_count };
	memcpy(last->words, raw_kernel_frames(wait), size);
	map_put_pointer(&stacks->by_serial, serial, last);
}

static const struct raw_event *recall(struct last_stacks *stacks, const struct raw_event *wait)
{
	struct last_stack *last = map_get_pointer(&stacks->by_serial, wait->header.task.serial);
	/* The ring of a CPU that goes offline takes its events with it. */
	bool is_known = last && last->digest == wait->digest;
	struct raw_event head = *wait;

	head.user_stack = is_known ? RAW_USER_FRAMES : RAW_USER_LOST;
	head.digest = is_known ? wait->digest : 0;
	head.kernel_words = is_known ? last->kernel_words : 0;
	head.user_words = is_known ? last->user_words : 0;
	head.managed_count = is_known ? last->managed_count : 0;

	size_t words = raw_stack_words(&head);

	vec_reserve(&stacks->completed,
		    sizeof(*wait) / sizeof(uint64_t) + words + wait->object_words);

	struct raw_event *whole = (void *)stacks->completed.items;
	uint64_t *payload = (uint64_t *)(whole + 1);

	*whole = head;
	if (is_known) {
		last->round = stacks->round;
		memcpy(payload, last->words, words * sizeof(uint64_t));
	}
	if (wait->object_words)
		memcpy(payload + words, raw_object_of(wait), wait->object_words * sizeof(uint64_t));
	return whole;
}

const struct raw_event *last_stacks_complete(struct last_stacks *stacks,
					     const struct raw_event *wait)
{
	if (wait->user_stack == RAW_USER_AS_BEFORE)
		return recall(stacks, wait);
	if (wait->user_stack == RAW_USER_FRAMES)
		remember(stacks, wait);
	return wait;
}

void last_stacks_tidy(struct last_stacks *stacks)
{
	/* A wait may be read a checkpoint or two after it was written. */
	enum {
		ROUNDS_KEPT = 3
	};

	stacks->round++;
	map_sweep(sweep, &stacks->by_serial) {
		struct last_stack *last = sweep.entry.pointer;

		if (last->round + ROUNDS_KEPT < stacks->round) {
			map_remove(&stacks->by_serial, sweep.entry.key);
			free(last);
		}
	}
}
