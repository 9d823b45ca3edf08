/* Unwinds made-up stacks through this process's real modules. Three bytes make each word: an
 * address of code, an address in the stack, or a number. */
#include <assert.h>
#include <unistd.h>

#include "stacks/process/space_private.h"
#include "stacks/unwind/arch.h"
#include "stacks/unwind_stack.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

#define STACK_ADDRESS 0x7ffc00000f00ULL

enum {
	CAPACITY = 64
};

static uint64_t word_from(const struct space *space, const uint8_t *data)
{
	uint64_t number = data[1] | data[2] << 8;
	const struct region *region =
		&space->layout->regions.items[data[0] % space->layout->regions.count];

	if (data[0] < 160)
		return region->start + (region->end - region->start) * number / 65536;
	return data[0] < 240 ? STACK_ADDRESS + number % 4096 : number - 256;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static struct space *space;
	struct unwound_frame frames[CAPACITY];
	size_t word_count = size / 3;
	bool whole;

	if (word_count < 4 || word_count > 4096)
		return 0;
	if (!space)
		space = spaces_attach(spaces_create(NULL), getpid());

	AUTO_FREE uint64_t *words = xcalloc(word_count, sizeof(*words));

	for (size_t i = 0; i < word_count; i++)
		words[i] = word_from(space, data + 3 * i);

	struct stack_copy copy = { .pc = words[0],
				   .pieces[0] = { STACK_ADDRESS, (const uint8_t *)words,
						  8 * word_count - size % 3 },
				   .trampoline = words[1],
				   .returns = words + 2,
				   .return_count = 2 };

	for (size_t i = 0; i < UNWIND_REGISTER_COUNT; i++)
		copy.registers[i] = words[(i + 1) % word_count];
	copy.registers[REGISTER_SP] = STACK_ADDRESS + 8;

	size_t count = space_unwind(space, &copy, frames, CAPACITY, &whole);

	assert(count >= 1 && count <= CAPACITY);
	for (size_t i = 1; i < count; i++) {
		assert(frames[i - 1].rule.kind != UNWIND_RULE_OUTERMOST);
		assert(space_region(space, frames[i].address) ||
		       space_region(space, frames[i].address - 1));
	}
	return 0;
}
