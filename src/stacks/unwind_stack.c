#include "stacks/unwind_stack.h"

#include <sys/param.h>

#include "stacks/binary_steps.h"
#include "stacks/process/managed.h"
#include "stacks/process/space_private.h"
#include "stacks/runtime_step.h"
#include "stacks/unwind/arch.h"
#include "stacks/unwind/go_stacks.h"

/* More would be a loop in damaged memory. */
enum {
	STACK_CHANGES_MOST = 64
};

_Static_assert((int)UNWIND_CODE_BYTES == SPACE_CODE_BYTES, "one buffer serves both");

struct walk {
	struct space *space;
	struct frame_state state;
	bool returns;     /* the pc is a return address */
	bool sp_is_vague; /* on arm64, after a frame pointer: the true sp may be higher */
	size_t returns_used, stack_changes;
	struct go_stacks go;
	const struct region *region, *callee_region;
	struct step file_step, jit_step;
};

static uint64_t pc_of(const struct walk *walk)
{
	return walk->state.registers[REGISTER_PC];
}

static struct code code_at_pc(const struct walk *walk, uint8_t *buffer)
{
	const struct stack_copy *copy = walk->state.copy;
	uint64_t pc = pc_of(walk), before = MIN(pc - walk->region->start, UNWIND_CODE_BYTES / 2);

	if (copy->code && pc == copy->pc)
		return (struct code){ { copy->code, UNWIND_CODE_BYTES },
				      UNWIND_CODE_BYTES / 2,
				      walk->returns };
	if (space_read_code(walk->space, pc - before, walk->returns, buffer))
		return (struct code){ { buffer, UNWIND_CODE_BYTES }, before, walk->returns };
	return (struct code){ .returns = walk->returns };
}

static bool is_python(const struct region *region)
{
	return region && region->module && region->module->runtime == RUNTIME_PYTHON;
}

/* A trampoline sits between two frames of the interpreter. */
static bool looks_like_python_trampoline(const struct walk *walk)
{
	uint64_t caller;

	return is_python(walk->callee_region) &&
	       stack_copy_read(walk->state.copy, walk->state.registers[REGISTER_SP] + 8, &caller) &&
	       is_python(space_region(walk->space, arch_plain_address(caller)));
}

/* Whether the address may be just past a call, and where that led: 0 if the call does not show it.
 */
static bool may_be_return_address(const struct walk *walk, uint64_t address, uint64_t *callee)
{
	uint8_t buffer[UNWIND_CODE_BYTES];
	struct code code = { { buffer, sizeof(buffer) }, sizeof(buffer) / 2, true };
	const struct region *region = space_region(walk->space, address);
	size_t target;

	if (!region)
		return false;
	code.pc = MIN(code.pc, address - region->start);
	*callee = 0;
	if (!space_read_code(walk->space, address - code.pc, true, buffer))
		return true;
	if (arch_call_target(code, &target))
		*callee = address - code.pc + target;
	return arch_follows_call(code);
}

/* The innermost function may have no frame yet, or none at all. The frame pointer would then skip
 * its caller. But a return address at hand may also be left over from a call that has ended. */
static void innermost_jit_step(const struct walk *walk, struct step *step)
{
	const struct frame_state *state = &walk->state;
	uint64_t address = arch_plain_address(state->registers[REGISTER_RETURN]), callee, saved;

	arch_frame_pointer_step(step);
	if (space_managed(walk->space) ||
	    (!ARCH_HAS_LINK_REGISTER &&
	     !stack_copy_read(state->copy, state->registers[REGISTER_SP], &address)) ||
	    (stack_copy_read(state->copy, state->registers[REGISTER_FP] + 8, &saved) &&
	     arch_plain_address(saved) == address) ||
	    !may_be_return_address(walk, address, &callee))
		return;

	const char *name = jit_name(walk->space->jit, pc_of(walk));
	AUTO_FREE char *own = name ? xstrdup(name) : NULL;
	const char *caller = own ? jit_name(walk->space->jit, address - 1) : NULL;

	if (caller && !strcmp(own, caller))
		return;
	name = own && callee ? jit_name(walk->space->jit, callee) : NULL;
	if (!name)
		*step = (struct step){ .kind = STEP_UNKNOWN };
	else if (!strcmp(own, name))
		arch_frameless_step(step);
	step->provisional = true;
}

/* JIT code keeps frame pointers, but for its first and last instructions and CPython's
 * trampolines. Those show in the code, as long as the process is there to be read. */
static const struct step *jit_step(struct walk *walk)
{
	struct step *step = &walk->jit_step;
	struct code code = { .returns = walk->returns };
	uint8_t buffer[UNWIND_CODE_BYTES];

	if (!walk->returns || is_python(walk->callee_region))
		code = code_at_pc(walk, buffer);
	if (arch_evident_step(code, step)) {
		step->provisional = !walk->returns; /* other code may take its place unannounced */
	} else if (!code.bytes.size && looks_like_python_trampoline(walk)) {
		arch_python_step(walk->state.registers[REGISTER_SP],
				 walk->state.registers[REGISTER_FP], step);
		step->provisional = true;
	} else if (!walk->returns) {
		innermost_jit_step(walk, step);
	} else {
		arch_frame_pointer_step(step);
	}
	step->rule = step_simplify(step);
	return step;
}

static const struct step *find_step(struct walk *walk)
{
	static const struct step unknown = { .kind = STEP_UNKNOWN };
	const struct region *region = walk->region;

	if (!region)
		return &unknown;
	if (!region->module)
		return runtime_step(walk->space, &walk->state, walk->returns, &walk->jit_step)
			       ? &walk->jit_step
			       : jit_step(walk);
	binary_step(region->module, walk->space->proc.root, pc_of(walk) - region->bias,
		    walk->returns, &walk->file_step);
	return &walk->file_step;
}

static inline bool evaluate(const struct frame_state *state, const struct value_rule *rule,
			    uint64_t cfa, uint64_t *value)
{
	switch (rule->kind) {
	case VALUE_AT_CFA:
		if (stack_copy_read(state->copy, cfa + rule->offset, value))
			return true;
		/* In an epilogue, CFI still points at slots that were popped already. */
		return rule->target != REGISTER_PC &&
		       cfa + rule->offset < state->registers[REGISTER_SP] &&
		       frame_state_get(state, rule->target, value);
	case VALUE_IS_CFA:
		*value = cfa + rule->offset;
		return true;
	case VALUE_IS_REGISTER:
		if (!frame_state_get(state, rule->base, value))
			return false;
		*value += rule->offset;
		return true;
	default:
		return frame_state_evaluate(state, rule->ops, rule->op_count, cfa, value) &&
		       (rule->kind == VALUE_IS_EXPRESSION ||
			stack_copy_read(state->copy, *value, value));
	}
}

static bool find_cfa(const struct walk *walk, const struct step *step, uint64_t *cfa)
{
	const struct frame_state *state = &walk->state;

	if (walk->sp_is_vague && step->rule.kind == UNWIND_RULE_FROM_SP) {
		/* The frame pointer points at where this frame saved its caller's. */
		if (!step->rule.fp_offset || !frame_state_get(state, REGISTER_FP, cfa))
			return false;
		*cfa -= step->rule.fp_offset;
		return true;
	}
	if (!evaluate(state, &step->cfa, 0, cfa))
		return false;
	return step->kind != STEP_FRAME_POINTER ||
	       (*cfa % 8 == 0 && state->registers[REGISTER_FP] >= state->registers[REGISTER_SP]);
}

/* Leaves the caller's pc in REGISTER_PC, as it was found. */
static bool restore_registers(struct walk *walk, const struct step *step)
{
	struct frame_state *state = &walk->state;
	uint64_t cfa, values[ARRAY_SIZE(step->saved)], restored = 0, lost = 0;

	if (!find_cfa(walk, step, &cfa))
		return false;
	for (size_t i = 0; i < step->saved_count; i++) {
		values[i] = 0;
		if (evaluate(state, &step->saved[i], cfa, &values[i]))
			restored |= 1ULL << step->saved[i].target;
		else
			lost |= 1ULL << step->saved[i].target;
	}

	/* Even scratch registers stay: only assembly whose callee spares them refers to them. */
	uint64_t kept = step->kind == STEP_FRAME_POINTER ? 0 : UINT64_MAX;

	if (!ARCH_HAS_LINK_REGISTER || walk->returns)
		kept &= ~(1ULL << REGISTER_RETURN);
	state->known &= kept & ~lost;
	frame_state_set(state, REGISTER_SP, cfa);
	for (size_t i = 0; i < step->saved_count; i++)
		if (restored >> step->saved[i].target & 1)
			frame_state_set(state, step->saved[i].target, values[i]);
	if (lost & (1ULL << REGISTER_SP | 1ULL << REGISTER_PC))
		return false;
	return (restored >> REGISTER_PC & 1) ||
	       frame_state_get(state, REGISTER_RETURN, &state->registers[REGISTER_PC]);
}

static void settle_pc(struct walk *walk)
{
	const struct stack_copy *copy = walk->state.copy;
	uint64_t pc = arch_plain_address(pc_of(walk));

	while (pc == copy->trampoline && walk->returns_used < copy->return_count) {
		pc = arch_plain_address(copy->returns[walk->returns_used++]);
		walk->returns = true;
	}
	frame_state_set(&walk->state, REGISTER_PC, pc);
	walk->callee_region = walk->region;
	pc -= walk->returns;
	if (!walk->region || pc < walk->region->start || pc >= walk->region->end)
		walk->region = space_region(walk->space, pc);
}

/* A wrong guess may well find some address of code. */
static bool guess_is_plausible(const struct walk *walk)
{
	struct binary *module = walk->region->module;

	if (!module || module->runtime != RUNTIME_NONE)
		return true; /* runtimes make up return addresses of their own */
	return binary_may_return_to(module, pc_of(walk) - walk->region->bias);
}

/* A caller's frame lies higher, and only a frame that made no call can be empty. But a signal, or a
 * function that keeps its caller's sp in another register, may have changed stacks. */
static bool leads_outward(struct walk *walk, const struct step *step, uint64_t sp,
			  bool may_be_empty)
{
	uint64_t caller_sp = walk->state.registers[REGISTER_SP];

	if (caller_sp > sp || (caller_sp == sp && may_be_empty))
		return true;
	if (!step->interrupts && (step->kind == STEP_FRAME_POINTER || caller_sp == sp ||
				  step->rule.kind == UNWIND_RULE_FROM_SP))
		return false;
	return ++walk->stack_changes <= STACK_CHANGES_MOST;
}

static bool move_to_caller(struct walk *walk, const struct step *step, bool *whole)
{
	uint64_t sp = walk->state.registers[REGISTER_SP], pc = pc_of(walk);
	bool was_calling = walk->returns;

	if (step->kind == STEP_UNKNOWN || !restore_registers(walk, step))
		return false;
	walk->returns = !step->interrupts;
	walk->sp_is_vague = ARCH_HAS_LINK_REGISTER && step->kind == STEP_FRAME_POINTER;
	settle_pc(walk);
	/* musl's _start clears the link register and jumps, so it has no frame. */
	*whole = ARCH_HAS_LINK_REGISTER && !pc_of(walk) && !walk->state.registers[REGISTER_FP] &&
		 step->kind != STEP_FRAME_POINTER;
	return leads_outward(walk, step, sp, !was_calling && pc_of(walk) != pc) && walk->region &&
	       ((step->kind != STEP_FRAME_POINTER && step->kind != STEP_INFERRED) ||
		guess_is_plausible(walk));
}

static bool cross_go_stacks(struct walk *walk, const struct step *step, bool *whole)
{
	enum go_move move = go_stacks_cross(&walk->go, &walk->state, step, walk->returns);

	*whole = move == GO_MOVE_OUTERMOST;
	if (++walk->stack_changes > STACK_CHANGES_MOST)
		return false;
	if (move != GO_MOVE_TO_CALLER)
		return move == GO_MOVE_TO_FRAME && move_to_caller(walk, step, whole);
	walk->returns = false;
	settle_pc(walk);
	return walk->region;
}

static bool is_outermost(const struct walk *walk, const struct step *step)
{
	uint64_t result;

	if (step->kind == STEP_AFTER_CLONE)
		return frame_state_get(&walk->state, REGISTER_RESULT, &result) && result == 0;
	return step->kind == STEP_OUTERMOST;
}

size_t space_unwind(struct space *space, const struct stack_copy *copy,
		    struct unwound_frame *frames, size_t capacity, bool *whole)
{
	struct walk walk = { .space = space, .state.copy = copy, .go = copy->go };
	size_t count = 0;

	for (unsigned int number = 0; number < REGISTER_PC; number++)
		frame_state_set(&walk.state, number, copy->registers[number]);
	frame_state_set(&walk.state, REGISTER_PC, copy->pc);
	settle_pc(&walk);
	*whole = false;
	while (count < capacity) {
		const struct step *step = find_step(&walk);

		frames[count].address = pc_of(&walk) - (walk.returns && !step->trampoline);
		frames[count].sp = walk.state.registers[REGISTER_SP];
		frames[count].fp = walk.state.registers[REGISTER_FP];
		frames[count++].rule = step->rule;
		*whole = is_outermost(&walk, step);
		if (*whole || !(step_crosses_go_stacks(step) ? cross_go_stacks(&walk, step, whole)
							     : move_to_caller(&walk, step, whole)))
			break;
	}
	return count;
}

struct unwind_rule space_rule(struct space *space, uint64_t address, bool is_return)
{
	struct stack_copy nothing = { 0 };
	struct walk walk = { .space = space, .state.copy = &nothing, .returns = is_return };

	frame_state_set(&walk.state, REGISTER_PC, address + is_return);
	settle_pc(&walk);
	return find_step(&walk)->rule;
}
