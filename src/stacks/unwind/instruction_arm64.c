#include "stacks/unwind/instruction.h"

#include "stacks/unwind/arch.h"

#ifdef __aarch64__

/* Counts instructions, with a sign. */
static int64_t distance_in(uint32_t word, unsigned lowest_bit, unsigned width)
{
	return 4L * ((int32_t)(word << (32 - lowest_bit - width)) >> (32 - width));
}

bool instruction_decode(struct bytes code, struct instruction *instruction)
{
	uint32_t word = bytes_number(code, 0, 4);

	*instruction = (struct instruction){ .size = 4 };
	if ((word & 0xfffffc1f) == 0xd65f0000)
		instruction->flow = FLOW_RETURN;
	else if ((word & 0xfffffc1f) == 0xd61f0000)
		instruction->flow = FLOW_INDIRECT_JUMP;
	else if ((word & 0xfebf0800) == 0xd61f0800) /* their signed forms, which take no probe */
		return false;
	else if ((word & 0xfc000000) == 0x14000000)
		*instruction = (struct instruction){ .size = 4,
						     .flow = FLOW_JUMP,
						     .distance = distance_in(word, 0, 26) };
	else if ((word & 0xff000000) == 0x54000000 || (word & 0x7e000000) == 0x34000000)
		*instruction = (struct instruction){ .size = 4,
						     .flow = FLOW_BRANCH,
						     .distance = distance_in(word, 5, 19) };
	else if ((word & 0x7e000000) == 0x36000000) /* on one bit */
		*instruction = (struct instruction){ .size = 4,
						     .flow = FLOW_BRANCH,
						     .distance = distance_in(word, 5, 14) };
	return code.size >= 4;
}

enum {
	ZERO_OR_SP = 31
};

static uint8_t register_at(uint32_t word, unsigned lowest_bit)
{
	return word >> lowest_bit & 31;
}

static void overwrite(struct operation *operation, uint8_t reg)
{
	operation->overwritten |= reg == ZERO_OR_SP ? 0 : 1U << reg;
}

struct transfer {
	bool is_load, is_general, is_whole_word;
	bool moves_base, moves_it_first;
	int32_t offset;
};

static void add_transfer(uint32_t word, struct transfer transfer, bool is_pair,
			 struct operation *operation)
{
	uint8_t base = register_at(word, 5);
	int32_t offset = transfer.moves_base && !transfer.moves_it_first ? 0 : transfer.offset;

	for (int i = 0; transfer.is_general && i <= is_pair; i++) {
		uint8_t reg = register_at(word, 10 * i);

		if (transfer.is_whole_word && reg != ZERO_OR_SP)
			operation_add(operation, transfer.is_load ? EFFECT_LOAD : EFFECT_STORE, reg,
				      base, offset + 8 * i);
		else if (transfer.is_load)
			overwrite(operation, reg);
	}
	if (transfer.moves_base)
		operation_add(operation, EFFECT_SET, base, base, transfer.offset);
}

static void add_memory_effects(uint32_t word, struct operation *operation)
{
	unsigned size = word >> 30, direction = word >> 22 & 3;
	bool is_general = !(word >> 26 & 1), is_pair = (word & 0x38000000) == 0x28000000;
	struct transfer transfer = { .is_load = direction,
				     .is_general = is_general,
				     .is_whole_word = size == 3 };

	if (is_pair) {
		unsigned width = !is_general ? 4U << size : size == 2 ? 8 : 4;

		transfer = (struct transfer){ .is_load = word >> 22 & 1,
					      .is_general = is_general,
					      .is_whole_word = size == 2,
					      .moves_base = word >> 23 & 1,
					      .moves_it_first = word >> 24 & 1,
					      .offset = (int32_t)(distance_in(word, 15, 7) / 4 *
								  width) };
	} else if (size == 3 && direction == 2) {
		return; /* a prefetch */
	} else if ((word & 0x3b000000) == 0x39000000) {
		transfer.offset = (int32_t)(word >> 10 & 0xfff) << size;
	} else if ((word & 0x3b200000) == 0x38000000) {
		transfer.offset = (int32_t)(distance_in(word, 12, 9) / 4);
		transfer.moves_base = word >> 10 & 1;
		transfer.moves_it_first = word >> 11 & 1;
	} else {
		transfer.is_whole_word = false;
		transfer.is_load = word >> 22 & 1;
	}
	add_transfer(word, transfer, is_pair, operation);
}

static void add_effects(uint32_t word, struct operation *operation)
{
	uint8_t reg = register_at(word, 0), base = register_at(word, 5);
	uint8_t other = register_at(word, 16);
	int32_t immediate = (int32_t)(word >> 10 & 0xfff) << (word >> 22 & 1 ? 12 : 0);
	bool subtracts = word >> 30 & 1;

	if ((word & 0xbf800000) == 0x91000000)
		operation_add(operation, EFFECT_SET, reg, base, subtracts ? -immediate : immediate);
	else if ((word & 0xbfe0fc00) == 0x8b206000 && other != ZERO_OR_SP)
		operation_add(operation, subtracts ? EFFECT_SUBTRACT : EFFECT_ADD, reg, base,
			      other);
	else if ((word & 0xffe0ffe0) == 0xaa0003e0 && reg != ZERO_OR_SP && other != ZERO_OR_SP)
		operation_add(operation, EFFECT_SET, reg, other, 0);
	else if ((word & 0x7fe00000) == 0x52800000 && reg != ZERO_OR_SP)
		operation_add(operation, EFFECT_SET_NUMBER, reg, 0, word >> 5 & 0xffff);
	else if ((word & 0x0a000000) == 0x08000000)
		add_memory_effects(word, operation);
	/* An "and", a sum with a register and one with the vector length can set sp. */
	else if ((word & 0xff800000) == 0x92000000 || (word & 0xbfe00000) == 0x8b200000 ||
		 (word & 0xffa0f800) == 0x04205000)
		operation->overwritten = 1U << reg;
	else if ((word & 0x1c000000) == 0x10000000 || (word & 0x0e000000) == 0x0a000000 ||
		 (word & 0xfff00000) == 0xd5300000)
		overwrite(operation, reg);
}

bool operation_decode(struct bytes code, struct operation *operation)
{
	uint32_t word = bytes_number(code, 0, 4);
	uint8_t target = register_at(word, 5);
	struct instruction instruction;

	if (!instruction_decode(code, &instruction)) {
		/* The signed forms of ret and br. */
		instruction.flow = word >> 22 & 1 ? FLOW_RETURN : FLOW_INDIRECT_JUMP;
		target = instruction.flow == FLOW_RETURN ? REGISTER_RETURN : target;
	}
	*operation = (struct operation){
		.size = 4,
		.flow = instruction.flow,
		.distance = instruction.distance,
		.calls = (word & 0xfc000000) == 0x94000000 || (word & 0xfefff000) == 0xd63f0000,
		.traps = !(word >> 16) || (word & 0xffe0001f) == 0xd4200000,
		.is_padding = word == 0xd503201f,
		/* Only these may jump to a function whose entry is guarded. */
		.is_tail_call = instruction.flow == FLOW_INDIRECT_JUMP && target / 2 == 16 / 2,
	};
	if (operation->flow == FLOW_RETURN)
		operation_add(operation, EFFECT_SET, REGISTER_RETURN, target, 0);
	add_effects(word, operation);
	return code.size >= 4;
}

#endif
