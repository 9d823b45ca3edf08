/* The registers of one frame over a copy of the stack, and the values that rules give on them. */
#pragma once

#include "stacks/unwind/arch.h"

struct frame_state {
	const struct stack_copy *copy;
	uint64_t registers[REGISTER_PC + 1];
	uint64_t known; /* a bit for each */
};

static inline bool frame_state_get(const struct frame_state *state, uint64_t number,
				   uint64_t *value)
{
	if (number > REGISTER_PC || !(state->known >> number & 1))
		return false;
	*value = state->registers[number];
	return true;
}

static inline void frame_state_set(struct frame_state *state, unsigned int number, uint64_t value)
{
	state->registers[number] = value;
	state->known |= 1ULL << number;
}

static inline bool stack_copy_read(const struct stack_copy *copy, uint64_t address, uint64_t *word)
{
	for (size_t i = 0; i < ARRAY_SIZE(copy->pieces); i++) {
		const struct stack_piece *piece = &copy->pieces[i];
		uint64_t offset = address - piece->address;

		if (piece->size >= 8 && offset <= piece->size - 8) {
			memcpy(word, piece->bytes + offset, 8);
			return true;
		}
	}
	if (copy->read_more)
		*word = copy->read_more(copy->memory, address);
	return copy->read_more;
}

/* False if it needs an unknown register, memory outside the copy, or an operation that CFI has no
 * use for. */
bool frame_state_evaluate(const struct frame_state *state, const Dwarf_Op *ops, size_t count,
			  uint64_t cfa, uint64_t *value);
