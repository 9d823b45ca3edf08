/* Runs machine code on symbols instead of numbers, along each path that it can take. Every value is
 * told in terms of the registers where the paths began. */
#pragma once

#include "base/map.h"
#include "base/vec.h"
#include "stacks/unwind/arch.h"
#include "stacks/unwind/instruction.h"

enum term_kind {
	TERM_UNKNOWN,
	TERM_SUM,    /* base + offset */
	TERM_LOADED, /* what memory held at base + offset */
	TERM_NUMBER,
};

struct term {
	uint8_t kind, base;
	int32_t offset;
};

struct code_path {
	size_t at; /* an index into the code */
	struct term registers[UNWIND_REGISTER_COUNT];
	/* Stores of the registers that a function must give back. */
	struct {
		struct term address, value;
	} slots[48];
	uint8_t slot_count;
	bool has_called;
	/* Of the first call after which the code may be another function's. */
	struct term sp_at_call;
};

/* Starts zeroed, but for the first two. Each instruction is run once, by the path that reaches it
 * with the fewest calls: a call may never return, and then what follows it means nothing. */
struct code_paths {
	struct bytes code;
	size_t *budget; /* of instructions */
	VEC(struct code_path) pending, after_calls;
	struct map visited;
};

void code_paths_deinit(struct code_paths *paths);
struct code_path code_path_begin(size_t at);

/* Each gives false at the end: of all paths, and of this one. */
bool code_paths_take(struct code_paths *paths, struct code_path *path);
bool code_paths_decode(struct code_paths *paths, const struct code_path *path,
		       struct operation *operation);
/* Leaves the path at the next instruction, or at a jump's target. A branch's is added to `pending`.
 */
void code_paths_run(struct code_paths *paths, struct code_path *path,
		    const struct operation *operation);
void code_path_forget_scratch(struct code_path *path);

static inline bool term_is_initial(struct term term, unsigned int number)
{
	return term.kind == TERM_SUM && term.base == number && !term.offset;
}

/* Where the path has stored the register's first value. */
struct term code_path_slot_of(const struct code_path *path, unsigned int number);
