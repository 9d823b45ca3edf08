#include "stacks/unwind/frame_state.h"

#include <dwarf.h>

enum {
	DEPTH_LIMIT = 32,
	OPERATION_LIMIT = 1024 /* branches can loop */
};

struct machine {
	const struct frame_state *state;
	uint64_t cfa;
	uint64_t stack[DEPTH_LIMIT];
	size_t depth;
	bool failed;
};

static void push(struct machine *machine, uint64_t value)
{
	if (machine->depth == DEPTH_LIMIT)
		machine->failed = true;
	else
		machine->stack[machine->depth++] = value;
}

static uint64_t peek(struct machine *machine, uint64_t below_top)
{
	if (below_top < machine->depth)
		return machine->stack[machine->depth - 1 - below_top];
	machine->failed = true;
	return 0;
}

static uint64_t pop(struct machine *machine)
{
	uint64_t value = peek(machine, 0);

	machine->depth -= machine->depth > 0;
	return value;
}

static void push_register(struct machine *machine, uint64_t number, uint64_t offset)
{
	uint64_t value = 0;

	machine->failed |= !frame_state_get(machine->state, number, &value);
	push(machine, value + offset);
}

static void dereference(struct machine *machine, uint64_t width)
{
	uint64_t value = 0;

	machine->failed |= !stack_copy_read(machine->state->copy, pop(machine), &value);
	push(machine, width < 8 ? value & ((1ULL << 8 * width) - 1) : value);
}

static uint64_t combine(struct machine *machine, uint8_t atom, uint64_t a, uint64_t b)
{
	switch (atom) {
	case DW_OP_plus:
		return a + b;
	case DW_OP_minus:
		return a - b;
	case DW_OP_mul:
		return a * b;
	case DW_OP_and:
		return a & b;
	case DW_OP_or:
		return a | b;
	case DW_OP_xor:
		return a ^ b;
	case DW_OP_shl:
		return b < 64 ? a << b : 0;
	case DW_OP_shr:
		return b < 64 ? a >> b : 0;
	case DW_OP_shra:
		return (int64_t)a >> (b < 64 ? b : 63);
	case DW_OP_eq:
		return a == b;
	case DW_OP_ne:
		return a != b;
	case DW_OP_lt:
		return (int64_t)a < (int64_t)b;
	case DW_OP_le:
		return (int64_t)a <= (int64_t)b;
	case DW_OP_gt:
		return (int64_t)a > (int64_t)b;
	case DW_OP_ge:
		return (int64_t)a >= (int64_t)b;
	default:
		machine->failed = true;
		return 0;
	}
}

static void operate_on_two(struct machine *machine, uint8_t atom)
{
	uint64_t b = pop(machine), a = pop(machine);

	if (atom == DW_OP_swap) {
		push(machine, b);
		push(machine, a);
	} else {
		push(machine, combine(machine, atom, a, b));
	}
}

static void operate(struct machine *machine, const Dwarf_Op *op)
{
	switch (op->atom) {
	case DW_OP_lit0 ... DW_OP_lit31:
		push(machine, op->atom - DW_OP_lit0);
		break;
	case DW_OP_const1u ... DW_OP_consts:
		push(machine, op->number);
		break;
	case DW_OP_breg0 ... DW_OP_breg31:
		push_register(machine, op->atom - DW_OP_breg0, op->number);
		break;
	case DW_OP_bregx:
		push_register(machine, op->number, op->number2);
		break;
	case DW_OP_call_frame_cfa:
		push(machine, machine->cfa);
		break;
	case DW_OP_deref:
	case DW_OP_deref_size:
		dereference(machine, op->atom == DW_OP_deref ? 8 : op->number);
		break;
	case DW_OP_dup:
	case DW_OP_over:
		push(machine, peek(machine, op->atom == DW_OP_over));
		break;
	case DW_OP_pick:
		push(machine, peek(machine, op->number));
		break;
	case DW_OP_drop:
		pop(machine);
		break;
	case DW_OP_plus_uconst:
		push(machine, pop(machine) + op->number);
		break;
	case DW_OP_neg:
		push(machine, -pop(machine));
		break;
	case DW_OP_not:
		push(machine, ~pop(machine));
		break;
	case DW_OP_nop:
		break;
	default:
		operate_on_two(machine, op->atom);
	}
}

/* The index of the operation that a branch leads to, or `count` for the end. */
static size_t branch_target(const Dwarf_Op *ops, size_t count, const Dwarf_Op *branch)
{
	uint64_t offset = branch->offset + 3 + (int16_t)branch->number;
	size_t index = 0;

	while (index < count && ops[index].offset != offset)
		index++;
	return index;
}

bool frame_state_evaluate(const struct frame_state *state, const Dwarf_Op *ops, size_t count,
			  uint64_t cfa, uint64_t *value)
{
	struct machine machine = { .state = state, .cfa = cfa };

	for (size_t next = 0, done = 0; next < count && !machine.failed; done++) {
		const Dwarf_Op *op = &ops[next++];

		if (done == OPERATION_LIMIT)
			return false;
		if (op->atom != DW_OP_skip && op->atom != DW_OP_bra)
			operate(&machine, op);
		else if (op->atom == DW_OP_skip || pop(&machine))
			next = branch_target(ops, count, op);
	}
	*value = pop(&machine);
	return !machine.failed;
}
