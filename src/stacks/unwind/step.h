/* How to get from the registers of a frame to those of its caller. */
#pragma once

#include <elfutils/libdw.h>

#include "stacks/unwind/stack_copy.h"

enum step_kind {
	STEP_UNKNOWN, /* the stack ends here, cut short */
	STEP_OUTERMOST,
	STEP_EXACT,
	STEP_INFERRED,      /* from the machine code: what it finds is checked */
	STEP_FRAME_POINTER, /* a guess: what it finds is checked, and other registers are lost */
	STEP_AFTER_CLONE,   /* outermost in the child, exact in the parent */
	/* Exact, once sp is on the stack where the frame was built; see go_stacks.h. */
	STEP_GO_SWITCH,   /* from a goroutine to the system stack, and back */
	STEP_GO_GROW,     /* the same without a frame, to grow or preempt the goroutine */
	STEP_GO_CALLBACK, /* from C on the system stack to a goroutine */
};

enum value_kind {
	VALUE_AT_CFA,        /* in memory, at CFA + offset */
	VALUE_IS_CFA,        /* CFA + offset */
	VALUE_IS_REGISTER,   /* base + offset */
	VALUE_AT_EXPRESSION, /* in memory, where the expression says */
	VALUE_IS_EXPRESSION,
};

struct value_rule {
	uint8_t target; /* the register that it restores */
	uint8_t kind;
	uint8_t base;
	uint8_t op_count;
	union {
		int64_t offset;
		const Dwarf_Op *ops; /* the module's */
	};
};

/* Registers without a rule keep their value. */
struct step {
	uint8_t kind;
	bool interrupts;  /* the caller did not call: its pc is exact, not a return address */
	bool trampoline;  /* "returned" to at its first instruction, so it is named by that */
	bool provisional; /* may not hold the next time that this address is seen */
	uint8_t saved_count;
	struct unwind_rule rule;
	struct value_rule cfa;
	struct value_rule saved[UNWIND_REGISTER_COUNT + 1]; /* last: copies omit the unused */
};

static inline bool step_crosses_go_stacks(const struct step *step)
{
	return step->kind >= STEP_GO_SWITCH && step->kind <= STEP_GO_CALLBACK;
}

static inline void step_begin(struct step *step, enum step_kind kind, uint8_t base, int64_t offset)
{
	*step = (struct step){
		.kind = kind, .cfa = { .kind = VALUE_IS_REGISTER, .base = base, .offset = offset }
	};
}

static inline void step_add_saved(struct step *step, uint8_t target, int64_t offset)
{
	step->saved[step->saved_count++] =
		(struct value_rule){ .target = target, .kind = VALUE_AT_CFA, .offset = offset };
}

/* What the kernel side may use in its place. */
struct unwind_rule step_simplify(const struct step *step);
