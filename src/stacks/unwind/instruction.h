/* How long a machine instruction is, where it leads, and what it does to the stack. Of Debian's
 * disassemblers, Zydis has neither a static library nor arm64, and Capstone adds megabytes to each
 * start and lacks the newer instructions of both machines. */
#pragma once

#include "stacks/elf/bytes.h"

enum flow {
	FLOW_ONWARD, /* calls too, since they come back */
	FLOW_RETURN,
	FLOW_JUMP,
	FLOW_BRANCH, /* a jump that may not be taken */
	FLOW_INDIRECT_JUMP,
};

struct instruction {
	size_t size;
	enum flow flow;
	int64_t distance;       /* of a jump's or a branch's target, from the instruction's start */
	bool bears_no_probe;    /* the kernel would refuse one, or run the instruction wrongly */
	uint64_t slot_distance; /* for a jump through a pointer at a fixed place, else 0 */
};

/* False for an instruction that is unknown or cut off. */
bool instruction_decode(struct bytes code, struct instruction *instruction);

enum effect_kind {
	EFFECT_SET,        /* reg = base + offset */
	EFFECT_SET_NUMBER, /* reg = offset */
	EFFECT_ADD,        /* reg = base + the register that offset names */
	EFFECT_SUBTRACT,
	EFFECT_LOAD, /* reg = the word at base + offset */
	EFFECT_STORE,
};

/* Registers go by their DWARF numbers. */
struct effect {
	uint8_t kind, reg, base;
	int32_t offset;
};

/* What an instruction does that bears on its function's frame. */
struct operation {
	size_t size;
	enum flow flow;
	int64_t distance;
	bool calls, traps, is_padding;
	bool is_tail_call; /* an indirect jump that surely leaves the function */
	/* In order. A return or a tail call leaves its address in REGISTER_RETURN. */
	struct effect effects[3];
	uint8_t effect_count;
	uint32_t overwritten; /* in other ways; scratch registers may be missing */
};

bool operation_decode(struct bytes code, struct operation *operation);

static inline void operation_add(struct operation *operation, enum effect_kind kind, uint8_t reg,
				 uint8_t base, int32_t offset)
{
	operation->effects[operation->effect_count++] =
		(struct effect){ .kind = kind, .reg = reg, .base = base, .offset = offset };
}
