/* How long a machine instruction is, and where it leads. Debian's disassemblers either have no
 * static library or add megabytes to each start, and this little is all that we need of one. */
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
