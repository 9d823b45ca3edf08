#include "stacks/unwind/cfi.h"

#include <dwarf.h>
#include <stdlib.h>

#include "stacks/unwind/arch.h"

enum recovery {
	RECOVERY_UNDEFINED,
	RECOVERY_UNCHANGED,
	RECOVERY_BY_RULE,
	RECOVERY_DAMAGED
};

static bool set_register(struct value_rule *rule, uint64_t base, uint64_t offset)
{
	rule->kind = VALUE_IS_REGISTER;
	rule->base = base;
	rule->offset = (int64_t)offset;
	return base <= REGISTER_PC;
}

static bool set_expression(struct value_rule *rule, enum value_kind kind, const Dwarf_Op *ops,
			   size_t count)
{
	rule->kind = kind;
	rule->ops = ops;
	rule->op_count = count;
	return count && count <= UINT8_MAX;
}

/* GNU linkers describe a whole PLT as sp + 8 + ((pc & 15) >= N) * 8. For one address that is a
 * plain offset, which the kernel side can use. */
static bool fold_plt_expression(const Dwarf_Op *ops, size_t count, uint64_t address,
				struct value_rule *rule)
{
	static const uint8_t shape[] = { DW_OP_breg7, DW_OP_breg16, DW_OP_lit15, DW_OP_and, 0,
					 DW_OP_ge,    DW_OP_lit3,   DW_OP_shl,   DW_OP_plus };

	if (ARCH_MACHINE != EM_X86_64 || count != ARRAY_SIZE(shape))
		return false;
	for (size_t i = 0; i < count; i++)
		if (shape[i] && ops[i].atom != shape[i])
			return false;

	unsigned int pushed_from = ops[4].atom - DW_OP_lit0;

	return pushed_from < 16 && !ops[1].number &&
	       set_register(rule, REGISTER_SP,
			    ops[0].number + (address % 16 >= pushed_from ? 8 : 0));
}

static bool read_cfa(Dwarf_Frame *frame, uint64_t address, struct value_rule *rule)
{
	Dwarf_Op *ops;
	size_t count;

	if (dwarf_frame_cfa(frame, &ops, &count) || !count)
		return false;
	if (count == 1 && ops[0].atom == DW_OP_bregx)
		return set_register(rule, ops[0].number, ops[0].number2);
	return fold_plt_expression(ops, count, address, rule) ||
	       set_expression(rule, VALUE_IS_EXPRESSION, ops, count);
}

static enum recovery read_register(Dwarf_Frame *frame, int number, struct value_rule *rule)
{
	Dwarf_Op simple[3], *ops;
	size_t count;
	bool valid = true;

	if (dwarf_frame_register(frame, number, simple, &ops, &count))
		return RECOVERY_DAMAGED;
	if (!count)
		return ops ? RECOVERY_UNDEFINED : RECOVERY_UNCHANGED;

	bool is_value = ops[count - 1].atom == DW_OP_stack_value;

	count -= is_value;
	if (ops != simple) {
		valid = set_expression(rule, is_value ? VALUE_IS_EXPRESSION : VALUE_AT_EXPRESSION,
				       ops, count);
	} else if (ops[0].atom == DW_OP_regx) {
		valid = set_register(rule, ops[0].number, 0);
	} else {
		rule->kind = is_value ? VALUE_IS_CFA : VALUE_AT_CFA;
		rule->offset = count > 1 ? (int64_t)ops[1].number : 0;
	}
	return valid ? RECOVERY_BY_RULE : RECOVERY_DAMAGED;
}

/* "Undefined" counts as unchanged here: libdw reports it for an rbx that no rule mentions. */
static void read_other_registers(Dwarf_Frame *frame, struct step *step)
{
	uint64_t wanted = step->interrupts ? UINT64_MAX : REGISTERS_PRESERVED | 1ULL << REGISTER_SP;

	for (int number = 0; number < REGISTER_PC; number++) {
		struct value_rule rule = { .target = number };

		if (number == REGISTER_RETURN || !(wanted >> number & 1) ||
		    read_register(frame, number, &rule) != RECOVERY_BY_RULE)
			continue;
		if (number != REGISTER_SP || rule.kind != VALUE_IS_CFA || rule.offset)
			step->saved[step->saved_count++] = rule;
	}
}

static enum step_kind read_frame(Dwarf_Frame *frame, uint64_t address, struct step *step)
{
	int return_column = dwarf_frame_info(frame, NULL, NULL, &step->interrupts);
	struct value_rule rule = { .target = REGISTER_RETURN };

	if (return_column < 0 || return_column > REGISTER_PC)
		return STEP_UNKNOWN;
	switch (read_register(frame, return_column, &rule)) {
	case RECOVERY_UNDEFINED:
		if (return_column == REGISTER_RETURN)
			return STEP_OUTERMOST;
		/* Assembly that parks the address in a scratch register names that column. */
		__attribute__((fallthrough));
	case RECOVERY_UNCHANGED:
		if (return_column == REGISTER_PC)
			return STEP_UNKNOWN;
		if (return_column == REGISTER_RETURN)
			break;
		set_register(&rule, return_column, 0);
		__attribute__((fallthrough));
	case RECOVERY_BY_RULE:
		step->saved[step->saved_count++] = rule;
		break;
	case RECOVERY_DAMAGED:
		return STEP_UNKNOWN;
	}
	read_other_registers(frame, step);
	return read_cfa(frame, address, &step->cfa) ? STEP_EXACT : STEP_UNKNOWN;
}

/* On arm64 the PLT pushes the return address and one more word for glibc's _dl_runtime_resolve,
 * whose tables count the two as the caller's. They are the callee's to pop. */
static bool has_words_from_plt(const struct step *step)
{
	const struct value_rule *link = &step->saved[0];

	return ARCH_HAS_LINK_REGISTER && step->kind == STEP_EXACT && !step->interrupts &&
	       step->cfa.kind == VALUE_IS_REGISTER && step->cfa.base == REGISTER_SP &&
	       link->target == REGISTER_RETURN && link->kind == VALUE_AT_CFA && link->offset == 8;
}

static void include_words_from_plt(struct step *step)
{
	enum {
		PUSHED_BYTES = 16
	};

	step->cfa.offset += PUSHED_BYTES;
	for (size_t i = 0; i < step->saved_count; i++)
		if (step->saved[i].kind == VALUE_AT_CFA || step->saved[i].kind == VALUE_IS_CFA)
			step->saved[i].offset -= PUSHED_BYTES;
}

static bool read_step(Dwarf_CFI *cfi, uint64_t address, struct step *step)
{
	AUTO_FREE Dwarf_Frame *frame = NULL;
	Dwarf_Addr start, end;

	if (!cfi || dwarf_cfi_addrframe(cfi, address, &frame))
		return false;
	if (dwarf_frame_info(frame, &start, &end, NULL) < 0 || address >= end)
		return false;
	*step = (struct step){ 0 };
	step->kind = read_frame(frame, address, step);
	step->trampoline = step->interrupts;
	return true;
}

bool cfi_step(Dwarf_CFI *cfi, uint64_t address, struct step *step)
{
	struct step next;

	if (!read_step(cfi, address, step))
		return false;
	/* The tables tell of the PLT's words only after the first instruction, a landing pad. */
	if (ARCH_HAS_LINK_REGISTER && step->kind == STEP_EXACT && !step->saved_count &&
	    read_step(cfi, address + 4, &next) && has_words_from_plt(&next) && !next.cfa.offset)
		*step = next;
	if (has_words_from_plt(step))
		include_words_from_plt(step);
	return true;
}
