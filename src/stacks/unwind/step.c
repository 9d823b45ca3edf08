#include "stacks/unwind/step.h"

#include "stacks/elf/machine.h"

static bool fits_rule(int64_t offset)
{
	return offset == (int32_t)offset;
}

static bool take_saved(const struct value_rule *saved, struct unwind_rule *rule)
{
	if (saved->target != REGISTER_RETURN && saved->target != REGISTER_FP)
		return saved->target != REGISTER_SP;
	if (saved->kind != VALUE_AT_CFA || !saved->offset || !fits_rule(saved->offset))
		return false;
	if (saved->target == REGISTER_RETURN)
		rule->return_offset = (int32_t)saved->offset;
	else
		rule->fp_offset = (int32_t)saved->offset;
	return true;
}

struct unwind_rule step_simplify(const struct step *step)
{
	const struct unwind_rule complex = { .kind = UNWIND_RULE_COMPLEX };
	const struct value_rule *cfa = &step->cfa;

	if (step->provisional || step->interrupts || step->trampoline)
		return complex;
	if (step->kind == STEP_OUTERMOST)
		return (struct unwind_rule){ .kind = UNWIND_RULE_OUTERMOST };
	if ((step->kind != STEP_EXACT && step->kind != STEP_INFERRED &&
	     step->kind != STEP_FRAME_POINTER) ||
	    cfa->kind != VALUE_IS_REGISTER || !fits_rule(cfa->offset) ||
	    (cfa->base != REGISTER_SP && cfa->base != REGISTER_FP))
		return complex;

	struct unwind_rule rule = {
		.kind = cfa->base == REGISTER_SP ? UNWIND_RULE_FROM_SP : UNWIND_RULE_FROM_FP,
		.cfa_offset = (int32_t)cfa->offset,
	};

	for (size_t i = 0; i < step->saved_count; i++)
		if (!take_saved(&step->saved[i], &rule))
			return complex;
	return rule;
}
