#include "stacks/unwind/instruction.h"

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
		*instruction =
			(struct instruction){ 4, FLOW_JUMP, .distance = distance_in(word, 0, 26) };
	else if ((word & 0xff000000) == 0x54000000 || (word & 0x7e000000) == 0x34000000)
		*instruction = (struct instruction){ 4, FLOW_BRANCH,
						     .distance = distance_in(word, 5, 19) };
	else if ((word & 0x7e000000) == 0x36000000) /* on one bit */
		*instruction = (struct instruction){ 4, FLOW_BRANCH,
						     .distance = distance_in(word, 5, 14) };
	return code.size >= 4;
}

#endif
